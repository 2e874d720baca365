package sandbox

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Machine is what a node has beside its network: a host name, a sysfs, a cgroup, its own
// /run, /var/lib and /var/log, and state that outlives the processes started in it.
type Machine struct {
	// Dir is for the testbed's files. State, BPFFS and Cgroup are for the processes, and only they find a cgroup at that path.
	Dir, State, BPFFS, Cgroup string
	// Sockets is a thread in the machine's cgroup. Socket hooks attached there see what it and the machine's processes open, and nothing else.
	Sockets *Thread

	// Container has the machine's own view of the files.
	Container

	box  *Box
	name string
	// cgroup is where the sandbox finds the machine's, and launcherID is the thread that starts its processes.
	cgroup     string
	launcherID int
}

// NewMachine makes a machine. Enter must move the calling thread into its network namespace. The texts are what its
// processes will be started with: any path in them that leads into one of the machine's own folders stays in view.
func (b *Box) NewMachine(name string, enter func() error, texts ...string) (*Machine, error) {
	dir := filepath.Join(root, "machines", name)
	m := &Machine{Dir: dir, State: filepath.Join(dir, "state"), BPFFS: filepath.Join(dir, "bpf"), Cgroup: filepath.Join(dir, "cgroup"), box: b, name: name}
	if err := errors.Join(os.MkdirAll(m.State, 0o755), mountNew("bpf", m.BPFFS)); err != nil {
		return nil, err
	}
	var err error
	if m.cgroup, err = b.cgroups.add(func(int) string { return m.cgroupName() }); err != nil {
		return nil, err
	}
	if m.Sockets, err = NewThread(m.joinCgroup); err != nil {
		return nil, err
	}
	m.machine = m
	m.launcher, err = NewThread(func() error {
		m.launcherID = unix.Gettid()
		if err := errors.Join(m.joinCgroup(), enter()); err != nil {
			return err
		}
		return m.moveIn(namedPaths(texts))
	})
	return m, err
}

func (m *Machine) joinCgroup() error { return control(m.cgroup, "cgroup.threads", "0") }

func (m *Machine) cgroupName() string { return "self/machine-" + m.name }

// moveIn prepares the calling thread, whose children inherit all of this. The machine's cgroup becomes the
// root of their cgroup namespace, so that it is all that they get if they mount cgroup2 for themselves.
func (m *Machine) moveIn(named []string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := unix.Sethostname([]byte(m.name)); err != nil {
		return os.NewSyscallError("sethostname", err)
	}
	if err := errors.Join(unmount(cgroupMount), mountNew("cgroup2", m.Cgroup)); err != nil {
		return err
	}
	_ = unmount("/sys") // where a container's runtime has locked it, covering it is enough
	if err := mountAll(
		mounting{"sysfs", "/sys", "sysfs", unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC},
		mounting{m.BPFFS, "/sys/fs/bpf", "", unix.MS_BIND},
		mounting{m.Cgroup, "/sys/fs/cgroup", "", unix.MS_BIND},
	); err != nil {
		return err
	}
	schedule(0, childNiceness, 0)
	return coverSharedFolders(filepath.Join(root, "private", m.name), m.Dir, named)
}
