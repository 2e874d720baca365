package runner

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// RolePrefix starts the name of a command that is a role of the running executable, and no file.
const RolePrefix = "throughline:"

// The commands of the native agent, and of the controllers.
const (
	AgentRole      = RolePrefix + "agent"
	ControllerRole = RolePrefix + "controller"
	// CiliumRole drives Cilium's programs.
	CiliumRole = RolePrefix + "cilium"
)

// IsRole reports whether the command's name is a role's.
func IsRole(name string) bool { return strings.HasPrefix(name, RolePrefix) }

// Path is the PATH that targets get: the caller's, and the folders of administrators' programs.
func Path() string {
	return strings.TrimPrefix(os.Getenv("PATH")+":/usr/local/sbin:/usr/sbin:/sbin", ":")
}

// LookPath finds a program as a shell would, on the given path.
func LookPath(name, path string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(found) {
			return found, nil
		}
	}
	return "", errors.New("not found on PATH")
}
