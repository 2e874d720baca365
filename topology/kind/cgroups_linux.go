package kind

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/sandbox"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// leaf is for the processes beside the containers. In version 2, none may be where controllers are handed down.
	leaf = "engine"
)

// hierarchy is one line of /proc/self/cgroup.
type hierarchy struct {
	// controllers is empty for version 2.
	controllers string
	// own is the caller's cgroup.
	own string

	subtree *sandbox.Subtree
}

type hierarchies []hierarchy

func parseHierarchies(text string) (all hierarchies) {
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			all = append(all, hierarchy{controllers: fields[1], own: fields[2]})
		}
	}
	return all
}

func (all hierarchies) unified() bool { return len(all) == 1 && all[0].controllers == "" }

// folder is the hierarchy's usual name below cgroupRoot.
func (h hierarchy) folder() string {
	return cmp.Or(strings.TrimPrefix(h.controllers, "name="), "unified")
}

func (h hierarchy) mount(at string) error {
	kind, options := "cgroup", h.controllers
	switch {
	case options == "":
		kind = "cgroup2"
	case strings.HasPrefix(options, "name="):
		options = "none," + options
	}
	if err := os.MkdirAll(at, 0o755); err != nil {
		return err
	}
	return mount(kind, at, kind, 0, options)
}

// outer is where the enclosure keeps the machine's view of the hierarchy.
func (h hierarchy) outer() string { return filepath.Join(enclosed, "cgroups", h.folder()) }

// claimCgroups makes a cgroup in each hierarchy, below the caller's own. With version 2 alone that
// one has processes and can hand no controller down, so the new one is below the root.
func claimCgroups() (hierarchies, error) {
	text, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	all := parseHierarchies(string(text))
	for i, h := range all {
		// A new mount would set the options of the machine's hierarchy.
		from, parent := filepath.Join(cgroupRoot, h.folder()), filepath.Join(h.outer(), h.own)
		if all.unified() {
			from, parent = cgroupRoot, h.outer()
		}
		if _, err := os.Stat(filepath.Join(from, "cgroup.procs")); err != nil && h.controllers == "" {
			continue // some program once mounted it, but the machine does not use it
		}
		if err := errors.Join(os.MkdirAll(h.outer(), 0o755), mount(from, h.outer(), "", unix.MS_BIND, "")); err != nil {
			return all, err
		}
		if all.unified() {
			handDown(parent)
		}
		if all[i].subtree, err = sandbox.NewSubtree(parent); err != nil {
			return all, err
		}
		if err := all[i].tune(parent); err != nil {
			return all, err
		}
	}
	return slices.DeleteFunc(all, func(h hierarchy) bool { return h.subtree == nil }), nil
}

// handDown offers a cgroup's controllers to its children. The kubelet names any that it then misses.
func handDown(dir string) {
	for _, controller := range []string{"cpu", "cpuset", "memory", "pids", "io", "hugetlb"} {
		_ = os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+controller), 0)
	}
}

func (h hierarchy) tune(parent string) (err error) {
	if slices.Contains(strings.Split(h.controllers, ","), "cpuset") {
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, readErr := os.ReadFile(filepath.Join(parent, file))
			err = errors.Join(err, readErr, os.WriteFile(filepath.Join(h.subtree.Dir, file), value, 0))
		}
	}
	return err
}

// mount makes the subtrees the roots of the calling thread's cgroup namespace, and mounts them in a new /sys.
func (all hierarchies) mount() error {
	// The caller returns through files that it opened outside the namespace.
	var homes []*os.File
	for _, h := range all {
		home, err := os.OpenFile(filepath.Join(h.outer(), h.own, "cgroup.procs"), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		homes = append(homes, home)
	}
	var err error
	for _, h := range all {
		err = errors.Join(err, os.WriteFile(filepath.Join(h.subtree.Dir, "cgroup.procs"), []byte("0"), 0))
	}
	err = errors.Join(err, os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWCGROUP)))
	for _, home := range homes {
		_, writeErr := home.WriteString("0")
		err = errors.Join(err, writeErr, home.Close())
	}
	if err = errors.Join(err, mount("sysfs", "/sys", "sysfs", 0, "")); err != nil {
		return err
	}
	if all.unified() {
		handDown(all[0].subtree.Dir)
		return errors.Join(all[0].mount(cgroupRoot), os.Mkdir(filepath.Join(cgroupRoot, leaf), 0o755))
	}
	err = mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755")
	for _, h := range all {
		err = errors.Join(err, h.mount(filepath.Join(cgroupRoot, h.folder())))
		for controller := range strings.SplitSeq(h.folder(), ",") {
			if controller != h.folder() {
				err = errors.Join(err, os.Symlink(h.folder(), filepath.Join(cgroupRoot, controller)))
			}
		}
	}
	return err
}

func (all hierarchies) remove() (err error) {
	for _, h := range all {
		if h.subtree != nil {
			err = errors.Join(err, h.subtree.Remove())
		}
	}
	return err
}

// joinCgroups moves a process into the cgroups of the supervisor's enclosure.
func joinCgroups(supervisor Process, pid int) error {
	files, err := filepath.Glob(supervisor.Path(cgroupRoot + "/*/cgroup.procs"))
	if own := supervisor.Path(filepath.Join(cgroupRoot, leaf, "cgroup.procs")); slices.Contains(files, own) {
		files = []string{own}
	}
	for _, file := range files {
		err = errors.Join(err, os.WriteFile(file, fmt.Append(nil, pid), 0))
	}
	return err
}
