package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// root holds the sandbox's own files, in memory.
const root = "/run/throughline"

func mount(source, target, kind string, flags uintptr) error {
	if err := unix.Mount(source, target, kind, flags, ""); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

func mountNew(kind, target string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return mount(kind, target, kind, unix.MS_NOSUID|unix.MS_NODEV)
}

// isolateMounts gives the sandbox its own /proc and /run, and leaves writable
// only those sysctls that belong to a network namespace.
func isolateMounts() error {
	for _, m := range []struct {
		source, target, kind string
		flags                uintptr
	}{
		{"none", "/", "", unix.MS_REC | unix.MS_PRIVATE},
		{"proc", "/proc", "proc", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
		{"/proc/sys", "/proc/sys", "", unix.MS_BIND},
		{"/proc/sys/net", "/proc/sys/net", "", unix.MS_BIND},
		{"none", "/proc/sys", "", unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY},
	} {
		if err := mount(m.source, m.target, m.kind, m.flags); err != nil {
			return err
		}
	}
	return privateRun()
}

// privateRun covers /run, where proxies keep locks and sockets. Its folders and
// links stay in view, because some systems keep programs there.
func privateRun() error {
	old, err := os.Open("/run")
	if err != nil {
		return err
	}
	defer func() { _ = old.Close() }()
	entries, err := old.ReadDir(-1)
	if err != nil {
		return err
	}
	if err := mountNew("tmpfs", "/run"); err != nil {
		return err
	}
	for _, entry := range entries {
		from, to := fmt.Sprintf("/proc/self/fd/%d/%s", old.Fd(), entry.Name()), filepath.Join("/run", entry.Name())
		// An entry may vanish meanwhile, and none is needed by the sandbox itself.
		switch {
		case to == root || entry.Name() == "netns":
		case entry.IsDir() && os.Mkdir(to, 0o755) == nil:
			_ = mount(from, to, "", unix.MS_BIND|unix.MS_REC)
		case entry.Type() == fs.ModeSymlink:
			if link, err := os.Readlink(from); err == nil {
				_ = os.Symlink(link, to)
			}
		}
	}
	return os.Mkdir(root, 0o755)
}
