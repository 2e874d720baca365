package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// linking is held from the look at another rank's pin until the new link has its own, which keeps the ranks in order.
// Other processes are kept out by the lock on the state.
var linking sync.Mutex

// attachLink wraps ebpf.ErrNotSupported if the kernel has no tcx.
func (f folder) attachLink(p point, program *ebpf.Program) error {
	linking.Lock()
	defer linking.Unlock()
	path := f.path(p.name())
	old, err := link.LoadPinnedLink(path, nil)
	if err == nil {
		err = errors.Join(old.Update(program), old.Close())
		if !errors.Is(err, syscall.ENOLINK) {
			return err
		}
		// The link's device is gone, and another has taken its index.
		err = os.Remove(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fresh, err := f.newLink(p, program)
	if err != nil {
		return err
	}
	return errors.Join(fresh.Pin(path), fresh.Close())
}

func (f folder) newLink(p point, program *ebpf.Program) (link.Link, error) {
	options := link.TCXOptions{Interface: p.index, Attach: ebpf.AttachTCXIngress, Program: program}
	if p.side == Egress {
		options.Attach = ebpf.AttachTCXEgress
	}
	if p.rank == Proxy {
		if next, err := link.LoadPinnedLink(f.path(point{p.index, p.side, AfterProxy}.name()), nil); err == nil {
			defer func() { _ = next.Close() }()
			// A link whose device is gone has the index 0.
			if info, err := next.Info(); err == nil && info.TCX() != nil && info.TCX().Ifindex != 0 {
				options.Anchor = link.BeforeLink(next)
			}
		}
	}
	return link.AttachTCX(options)
}

// detachLink takes effect at once, which removing the pin alone would not.
func (f folder) detachLink(p point) error {
	path := f.path(p.name())
	l, err := link.LoadPinnedLink(path, nil)
	if err != nil {
		return fmt.Errorf("open the link %s: %w", path, err)
	}
	return errors.Join(l.Detach(), os.Remove(path), l.Close())
}
