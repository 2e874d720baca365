package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// attach makes both of a device's links run the programs. A device that has just vanished is no error.
func (p pins) attach(index int, programs *bpfPrograms) error {
	err := p.link(bpfProgEgress, link.TCXOptions{Interface: index, Attach: ebpf.AttachTCXEgress, Program: programs.Egress})
	// What arrives on the loopback device was translated when it was sent.
	if err == nil && index != loopbackIndex {
		err = p.link(bpfProgIngress, link.TCXOptions{Interface: index, Attach: ebpf.AttachTCXIngress, Program: programs.Ingress})
	}
	if errors.Is(err, syscall.ENODEV) {
		return nil
	}
	return err
}

func (p pins) link(hook string, options link.TCXOptions) error {
	path := p.path(linkPins, fmt.Sprintf("%d-%s", options.Interface, hook))
	old, err := link.LoadPinnedLink(path, nil)
	if err == nil {
		err = errors.Join(old.Update(options.Program), old.Close())
		if !errors.Is(err, syscall.ENOLINK) {
			return err
		}
		// The link's device is gone, and another has taken its index.
		err = os.Remove(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fresh, err := link.AttachTCX(options)
	if err != nil {
		return err
	}
	return errors.Join(fresh.Pin(path), fresh.Close())
}

func (p pins) detachAll() error { return p.detachIf(func(int) bool { return true }) }

// detachIf removes the links of the devices, by index, that are unwanted.
func (p pins) detachIf(unwanted func(index int) bool) error {
	names, err := os.ReadDir(p.path(linkPins))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		number, _, _ := strings.Cut(name.Name(), "-")
		if index, _ := strconv.Atoi(number); unwanted(index) {
			err = errors.Join(err, detach(p.path(linkPins, name.Name())))
		}
	}
	return err
}

// detach takes effect at once, which removing the pin alone would not.
func detach(path string) error {
	l, err := link.LoadPinnedLink(path, nil)
	if err != nil {
		return fmt.Errorf("open the link %s: %w", path, err)
	}
	return errors.Join(l.Detach(), os.Remove(path), l.Close())
}
