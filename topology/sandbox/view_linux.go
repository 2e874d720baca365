package sandbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/rootfs"
)

// kernelFolders are the same in every view.
var kernelFolders = []string{"/proc", "/sys", "/dev"}

func inAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path+"/", folder) })
}

// mounter builds a view below root, in the calling thread's mount namespace.
type mounter struct {
	// dir keeps the layers. It is below /run.
	dir, root string
	// writable has the folders of the view in which a new entry reaches nothing real, and covered those in which that holds at any depth.
	writable, covered []string
}

func enterView(view View, dir string) error {
	m := &mounter{dir: dir, root: "/", covered: sharedFolders}
	mounts := view.Mounts
	if view.Root != "" {
		m.root, m.covered = filepath.Join(dir, "root"), []string{""}
		if err := errors.Join(os.Mkdir(m.root, 0o755), overlay(view.Root, dir, m.root), os.MkdirAll(rootfs.Within(m.root, "/tmp"), 0o777)); err != nil {
			return err
		}
		shared := []Mount{{"/proc", "/proc"}, {"/sys", "/sys"}, {"/dev", "/dev"}, {"/run", "/run"}}
		if rootfs.Within(m.root, "/var/run") != rootfs.Within(m.root, "/run") {
			shared = append(shared, Mount{"/run", "/var/run"})
		}
		mounts = append(shared, mounts...)
	}
	for _, one := range mounts {
		if err := m.add(one); err != nil {
			return fmt.Errorf("mount %s at %s: %w", one.Source, one.Target, err)
		}
	}
	return errors.Join(os.NewSyscallError("chroot", unix.Chroot(m.root)), unix.Chdir("/"))
}

func (m *mounter) add(one Mount) error {
	info, err := os.Stat(one.Source)
	if err != nil {
		return err
	}
	if err := m.makePoint(one.Target, info.IsDir()); err != nil {
		return err
	}
	target := rootfs.Within(m.root, one.Target)
	switch {
	case inAny(one.Source, slices.Concat(kernelFolders, sharedFolders)):
		return mount(one.Source, target, "", unix.MS_BIND|unix.MS_REC)
	case info.IsDir():
		return overlay(one.Source, m.dir, target)
	}
	data, err := os.ReadFile(one.Source)
	if err != nil {
		return err
	}
	copied := filepath.Join(m.dir, rand.Text())
	return errors.Join(os.WriteFile(copied, data, info.Mode().Perm()), mount(copied, target, "", unix.MS_BIND))
}

// makePoint makes a mount point that is missing.
func (m *mounter) makePoint(name string, isDir bool) error {
	resolved, _ := filepath.Rel(m.root, rootfs.Within(m.root, name)) // the one is within the other
	name = filepath.Join("/", resolved)
	parent := name
	for ; parent != "/"; parent = filepath.Dir(parent) {
		if _, err := os.Lstat(filepath.Join(m.root, parent)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if parent == name {
		return nil
	}
	if err := m.makeWritable(parent); err != nil {
		return err
	}
	target := filepath.Join(m.root, name)
	if isDir {
		return os.MkdirAll(target, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
}

func (m *mounter) makeWritable(dir string) error {
	switch {
	case slices.Contains(m.writable, dir):
		return nil
	case dir == "/proc":
		m.writable = append(m.writable, dir)
		return m.replaceProc()
	case inAny(dir, kernelFolders):
		return fmt.Errorf("nothing can be added to %s", dir)
	case inAny(dir, m.covered):
		return nil
	case dir == "/":
		m.writable = append(m.writable, dir)
		return m.replaceRoot()
	}
	m.covered = append(slices.Clip(m.covered), dir)
	return overlay(filepath.Join(m.root, dir), m.dir, filepath.Join(m.root, dir))
}

// replaceRoot goes on in a folder in which each entry of the real root is mounted.
func (m *mounter) replaceRoot() error {
	m.root = filepath.Join(m.dir, "root")
	entries, err := os.ReadDir("/")
	if err = errors.Join(err, os.Mkdir(m.root, 0o755)); err != nil {
		return err
	}
	for _, entry := range entries {
		from, to := "/"+entry.Name(), filepath.Join(m.root, entry.Name())
		if link, notLink := os.Readlink(from); notLink == nil {
			err = errors.Join(err, os.Symlink(link, to))
		} else if entry.IsDir() {
			err = errors.Join(err, os.Mkdir(to, 0o755), mount(from, to, "", unix.MS_BIND|unix.MS_REC))
		}
	}
	return err
}

// linkedProcesses is how many process IDs the replacement of /proc has links for. A sandbox counts its own from 1.
const linkedProcesses = 1 << 13

// replaceProc puts a folder of links in the place of /proc, over which no layer can be laid.
func (m *mounter) replaceProc() error {
	second, links := filepath.Join(m.dir, "proc"), filepath.Join(m.dir, "links")
	entries, err := os.ReadDir("/proc")
	if err = errors.Join(err, os.Mkdir(second, 0o755), os.Mkdir(links, 0o755)); err != nil {
		return err
	}
	names := map[string]bool{}
	for _, entry := range entries {
		names[entry.Name()] = true
	}
	for id := range linkedProcesses {
		names[strconv.Itoa(id+1)] = true
	}
	for name := range names {
		if err := os.Symlink(filepath.Join(second, name), filepath.Join(links, name)); err != nil {
			return err
		}
	}
	if m.root != "/" { // this thread's own /proc stays, and the view has its own copy of the mounts below /run
		return mountAll(mounting{"/proc", m.root + second, "", unix.MS_BIND | unix.MS_REC}, mounting{links, m.root + "/proc", "", unix.MS_BIND})
	}
	return mountAll(mounting{"/proc", second, "", unix.MS_BIND | unix.MS_REC}, mounting{links, "/proc", "", unix.MS_BIND})
}
