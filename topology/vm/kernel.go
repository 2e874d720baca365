package vm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// kernel is an installed or unpacked kernel package.
type kernel struct {
	image, root, version string
}

func findKernel(image string) (kernel, error) {
	image, err := filepath.Abs(image)
	if err == nil {
		image, err = filepath.EvalSymlinks(image)
	}
	if err != nil {
		return kernel{}, fmt.Errorf("find the kernel: %w", err)
	}
	version, ok := strings.CutPrefix(filepath.Base(image), "vmlinuz-")
	if !ok {
		return kernel{}, fmt.Errorf("the kernel %s is not named vmlinuz-VERSION", image)
	}
	file, err := os.Open(image)
	if err != nil {
		return kernel{}, fmt.Errorf("read the kernel: %w", err)
	}
	k := kernel{image: image, version: version}
	above := filepath.Dir(filepath.Dir(image))
	for _, k.root = range []string{above, filepath.Join(above, "usr")} {
		if _, err := os.Stat(filepath.Join(k.root, "lib/modules", version)); err == nil {
			return k, file.Close()
		}
	}
	return k, errors.Join(fmt.Errorf("the kernel's modules are not in %s", filepath.Join(above, "lib/modules", version)), file.Close())
}

// index lists the modules' dependencies, which a package leaves to its installation.
func (k kernel) index() error {
	if _, err := os.Stat(filepath.Join(k.root, "lib/modules", k.version, "modules.dep.bin")); err == nil {
		return nil
	}
	depmod, err := findTool("depmod", "kmod")
	if err == nil {
		_, err = output(depmod, "--basedir", k.root, k.version)
	}
	return err
}

// modprobe returns a command line that knows this kernel's modules, and none of the machine's settings.
func (k kernel) modprobe() ([]string, error) {
	path, err := findTool("modprobe", "kmod")
	return []string{path, "--dirname", k.root, "--set-version", k.version, "--config", os.DevNull}, err
}

// bootModules lists, in the order of loading, the files that the guest needs before it can read any other.
func (k kernel) bootModules(modprobe []string) (paths []string, err error) {
	text, err := output(slices.Concat(modprobe, []string{"--show-depends", "--all", "virtio_pci", "9pnet_virtio", "9p", "overlay"})...)
	if err != nil {
		return nil, fmt.Errorf("the kernel needs virtio, 9p and overlayfs: %w", err)
	}
	for line := range strings.Lines(text) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "insmod "); ok && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// findTool also looks where an ordinary user's PATH does not.
func findTool(name, inPackage string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: install the package %s", name, inPackage)
}

func output(command ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &complaints
	text, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(command[0]), err, bytes.TrimSpace(complaints.Bytes()))
	}
	return string(text), nil
}
