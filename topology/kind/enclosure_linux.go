package kind

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// enclosed is the folder for the enclosure's own files, which are in memory.
const enclosed = "/run/throughline"

const enclosureFlags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS

// The engine's settings. Its name server is the network's own, or it would give the nodes a public one.
const (
	containersConf = `[containers]
log_driver = "k8s-file"
pids_limit = 0
default_ulimits = ["nofile=%[1]d:%[1]d", "nproc=%[2]d:%[2]d"]
dns_servers = ["%[3]s"]
[network]
network_backend = "netavark"
network_config_dir = "/run/throughline/networks"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
`
	storageConf = `[storage]
driver = "overlay"
graphroot = %q
runroot = %q
[storage.options]
additionalimagestores = [%s]
`
)

// enclosureEnvironment points Podman at those settings. Nothing in the enclosure can reach a proxy or another engine.
func enclosureEnvironment() []string {
	kept := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(pair), "=")
		return name == "HTTP_PROXY" || name == "HTTPS_PROXY" || name == "XDG_RUNTIME_DIR" || strings.HasPrefix(name, "CONTAINER")
	})
	return append(kept, "CONTAINERS_CONF="+enclosed+"/containers.conf", "CONTAINERS_STORAGE_CONF="+enclosed+"/storage.conf")
}

// enclose makes the supervisor's new namespaces a place for Podman. It must run on the main thread,
// whose namespaces others enter. The function that it returns ends all that runs there.
func enclose(store string) (end func() error, err error) {
	if os.Getpid() != 1 {
		return nil, errors.New("only the first process of new namespaces can enclose an engine")
	}
	if err := isolateMounts(); err != nil {
		return nil, err
	}
	if err := configureEngine(store); err != nil {
		return nil, err
	}
	if err := prepareNetwork(); err != nil {
		return nil, err
	}
	groups, err := claimCgroups()
	if err == nil {
		err = groups.mount()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot give the engine cgroups of its own: %w", err), groups.remove())
	}
	signal.Ignore(syscall.SIGCHLD) // the kernel then collects the orphans that the first process inherits
	return func() error {
		_ = unix.Kill(-1, unix.SIGKILL) // every other process of this PID namespace, if there is one
		return groups.remove()
	}, nil
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

func isolateMounts() error {
	if err := mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	err := errors.Join(
		mount("proc", "/proc", "proc", 0, ""),
		mount("/proc/sys", "/proc/sys", "", unix.MS_BIND, ""),
		mount("/proc/sys/net", "/proc/sys/net", "", unix.MS_BIND, ""),
		mount("none", "/proc/sys", "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""),
		mount("tmpfs", "/run", "tmpfs", 0, "mode=755,size=100%"),
	)
	if err != nil {
		return err
	}
	// With no modules in sight, neither the engine nor a node can load one.
	return errors.Join(os.Mkdir(enclosed, 0o755), cover("/dev/shm"), cover("/var/lib/containers"), cover("/lib/modules"))
}

// cover makes a folder empty and the enclosure's own. One that the machine lacks is made in an overlay of its parent.
func cover(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return mount("tmpfs", dir, "tmpfs", 0, "")
	}
	parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
	if err != nil {
		return err
	}
	layer := filepath.Join(enclosed, "overlays", filepath.Base(dir))
	if err := errors.Join(os.MkdirAll(filepath.Join(layer, "upper", filepath.Base(dir)), 0o755), os.Mkdir(layer+"/work", 0o755)); err != nil {
		return err
	}
	return mount("overlay", parent, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", parent, layer))
}

func configureEngine(store string) error {
	var files, processes unix.Rlimit
	err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &files), unix.Getrlimit(unix.RLIMIT_NPROC, &processes))
	const enough = 1 << 20
	return errors.Join(err,
		os.WriteFile(enclosed+"/containers.conf", fmt.Appendf(nil, containersConf, min(files.Max, enough), min(processes.Max, enough), gateway(0)), 0o644),
		os.WriteFile(enclosed+"/storage.conf", fmt.Appendf(nil, storageConf, enclosed+"/storage", "/run/containers", strconv.Quote(store)), 0o644))
}

// prepareNetwork keeps the engine's firewall rules away from what passes between the nodes.
func prepareNetwork() error {
	for _, table := range []string{"iptables", "ip6tables"} {
		if err := os.WriteFile("/proc/sys/net/bridge/bridge-nf-call-"+table, []byte("0"), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	const loopback = 1
	return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback}})
}
