package sandbox

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Container starts processes in a machine, with one view of the files. What they write outlives them.
type Container struct {
	machine  *Machine
	launcher *Thread
}

// NewContainer makes a place for processes that share all of the machine but its mount namespace.
func (m *Machine) NewContainer(view View) (*Container, error) {
	if view.Root == "" && len(view.Mounts) == 0 {
		return &m.Container, nil
	}
	dir, err := os.MkdirTemp(m.Dir, "container-")
	if err != nil {
		return nil, err
	}
	launcher, err := NewThread(func() error {
		if err := m.join(); err != nil {
			return err
		}
		return enterView(view, dir)
	})
	return &Container{m, launcher}, err
}

// join gives the calling thread the launcher's namespaces, but a copy of its mounts.
func (m *Machine) join() error {
	if err := errors.Join(m.joinCgroup(), unix.Unshare(unix.CLONE_FS)); err != nil {
		return err
	}
	for _, kind := range []string{"net", "uts", "cgroup", "mnt"} {
		namespace, err := os.Open(fmt.Sprintf("/proc/self/task/%d/ns/%s", m.launcherID, kind))
		if err != nil {
			return err
		}
		if err := errors.Join(os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), 0)), namespace.Close()); err != nil {
			return err
		}
	}
	schedule(0, childNiceness, 0)
	return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNS))
}

// Do runs a function where the container's processes run, and with their view of the files.
func (c *Container) Do(f func() error) error { return c.launcher.Do(f) }
