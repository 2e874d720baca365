package cilium

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// hooks are the pinned links of a node.
type hooks struct {
	dir string
	// set names those that this process has made or updated.
	set []string
}

// point makes a link run the program. A link that exists changes over in one step.
func (h *hooks) point(name string, program *ebpf.Program, attach func() (link.Link, error)) error {
	path := filepath.Join(h.dir, name)
	l, err := link.LoadPinnedLink(path, nil)
	if err == nil {
		err = errors.Join(l.Update(program), l.Close())
	} else if errors.Is(err, fs.ErrNotExist) {
		if l, err = attach(); err == nil {
			err = errors.Join(l.Pin(path), l.Close())
		}
	}
	if err != nil {
		return fmt.Errorf("attach %s: %w", name, err)
	}
	h.set = append(h.set, name)
	return nil
}

// onDevice puts a new link before those that are there.
func (h *hooks) onDevice(name string, program *ebpf.Program, index int, side ebpf.AttachType) error {
	return h.point(name, program, func() (link.Link, error) {
		return link.AttachTCX(link.TCXOptions{Interface: index, Program: program, Attach: side, Anchor: link.Head()})
	})
}

func (h *hooks) onCgroup(name string, program *ebpf.Program, cgroup string, event ebpf.AttachType) error {
	return h.point(name, program, func() (link.Link, error) {
		return link.AttachCgroup(link.CgroupOptions{Path: cgroup, Program: program, Attach: event})
	})
}

// relay swaps the objects' source-NAT address for the node's routed one, outside of Cilium's programs.
func (h *hooks) relay(index int, builtIn, routed netip.Addr) error {
	spec, err := loadRelay()
	if err != nil {
		return err
	}
	var programs relayPrograms
	if err := errors.Join(spec.Variables["built_in"].Set(builtIn.As4()), spec.Variables["routed"].Set(routed.As4())); err != nil {
		return err
	}
	if err := spec.LoadAndAssign(&programs, nil); err != nil {
		return fmt.Errorf("load the relay: %w", err)
	}
	return errors.Join(h.onDevice("relay_arrive", programs.Arrive, index, ebpf.AttachTCXIngress),
		h.onDevice("relay_leave", programs.Leave, index, ebpf.AttachTCXEgress), programs.Close())
}

// dropOthers detaches what only an earlier version had.
func (h *hooks) dropOthers() error {
	pinned, err := os.ReadDir(h.dir)
	for _, pin := range pinned {
		if !slices.Contains(h.set, pin.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(h.dir, pin.Name())))
		}
	}
	return err
}

// pinCalls keeps a version's tail calls alive after its process. It returns a
// function that lets go of all others, once nothing runs their entries.
func pinCalls(dir string, calls *ebpf.Map) (release func() error, err error) {
	others, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var name string
	if calls != nil {
		info, err := calls.Info()
		if err != nil {
			return nil, err
		}
		id, _ := info.ID()
		name = fmt.Sprint(id)
		if err := calls.Pin(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return func() error {
		err := awaitPrograms()
		for _, other := range others {
			if err == nil && other.Name() != name {
				err = os.Remove(filepath.Join(dir, other.Name()))
			}
		}
		return err
	}, nil
}
