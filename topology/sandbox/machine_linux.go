package sandbox

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Machine is what a node has beside its network: a host name, a sysfs, and
// state that outlives the processes started in it.
type Machine struct {
	// Dir is for the testbed's files. State, BPFFS and Cgroup are for the processes.
	Dir, State, BPFFS, Cgroup string
	// Sockets is a thread in Cgroup. Socket hooks attached there see what it opens, and nothing else.
	Sockets *Thread

	box      *Box
	launcher *Thread
}

// NewMachine makes a machine. Enter must move the calling thread into its network namespace.
func (b *Box) NewMachine(name string, enter func() error) (*Machine, error) {
	dir := filepath.Join(root, "machines", name)
	m := &Machine{Dir: dir, State: filepath.Join(dir, "state"), BPFFS: filepath.Join(dir, "bpf"), box: b}
	err := os.MkdirAll(m.State, 0o755)
	if err == nil {
		err = mountNew("bpf", m.BPFFS)
	}
	if err == nil {
		m.Cgroup, err = b.cgroups.add(func(int) string { return "self/machine-" + name })
	}
	if err == nil {
		err = control(m.Cgroup, "cgroup.type", "threaded")
	}
	if err == nil {
		m.Sockets, err = NewThread(func() error { return control(m.Cgroup, "cgroup.threads", "0") })
	}
	if err == nil {
		m.launcher, err = NewThread(func() error { return m.moveIn(name, enter) })
	}
	return m, err
}

// moveIn prepares the calling thread, whose children inherit all of this.
func (m *Machine) moveIn(name string, enter func() error) error {
	if err := enter(); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWUTS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := unix.Sethostname([]byte(name)); err != nil {
		return os.NewSyscallError("sethostname", err)
	}
	if err := mount("sysfs", "/sys", "sysfs", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC); err != nil {
		return err
	}
	if err := mount(m.BPFFS, "/sys/fs/bpf", "", unix.MS_BIND); err != nil {
		return err
	}
	schedule(0, childNiceness, 0)
	return nil
}
