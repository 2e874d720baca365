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

type mounting struct {
	source, target, kind string
	flags                uintptr
}

func mountAll(mountings ...mounting) error {
	for _, m := range mountings {
		if err := mount(m.source, m.target, m.kind, m.flags); err != nil {
			return err
		}
	}
	return nil
}

// unmount takes what is mounted below along.
func unmount(target string) error {
	return os.NewSyscallError("unmount "+target, unix.Unmount(target, unix.MNT_DETACH))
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
	if err := mountAll(
		mounting{"none", "/", "", unix.MS_REC | unix.MS_PRIVATE},
		mounting{"proc", "/proc", "proc", unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
		mounting{"/proc/sys", "/proc/sys", "", unix.MS_BIND},
		mounting{"/proc/sys/net", "/proc/sys/net", "", unix.MS_BIND},
		mounting{"none", "/proc/sys", "", unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY},
	); err != nil {
		return err
	}
	return privateRun()
}

// privateRun covers /run, to make room for the sandbox's own files. What was there stays in view of the
// sandbox itself, read-only, because some systems keep programs there.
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
		case entry.IsDir() && os.Mkdir(to, 0o755) == nil, entry.Type().IsRegular() && os.WriteFile(to, nil, 0o644) == nil:
			if mount(from, to, "", unix.MS_BIND|unix.MS_REC) == nil {
				_ = unix.MountSetattr(unix.AT_FDCWD, to, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
			}
		case entry.Type() == fs.ModeSymlink:
			if link, err := os.Readlink(from); err == nil {
				_ = os.Symlink(link, to)
			}
		}
	}
	return os.Mkdir(root, 0o755)
}
