package realapi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// The programs that a server runs.
const (
	Etcd      = "etcd"
	APIServer = "kube-apiserver"
)

// assetsVariable names a folder with both programs, as it does for controller-runtime's envtest.
const assetsVariable = "KUBEBUILDER_ASSETS"

// Find returns the path of one of the programs.
func Find(program string) (string, error) {
	folder := os.Getenv(assetsVariable)
	path, err := exec.LookPath(filepath.Join(folder, program))
	if folder == "" && err != nil {
		return "", fmt.Errorf("not found on PATH: `make real-api` installs it in .tools/api/bin, and %s can name that folder", assetsVariable)
	} else if err != nil {
		return "", fmt.Errorf("not found in %s, which %s names", folder, assetsVariable)
	}
	return filepath.Abs(path)
}
