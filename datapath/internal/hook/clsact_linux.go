package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A filter's priority and handle say whose it is, so they are part of the pinned state's format.
const (
	filterName    = "throughline"
	filterHandle  = 0x746c
	proxyPriority = 20
)

func (p point) filter() *netlink.BpfFilter {
	attrs := netlink.FilterAttrs{
		LinkIndex: p.index, Parent: netlink.HANDLE_MIN_INGRESS, Handle: filterHandle, Priority: proxyPriority, Protocol: unix.ETH_P_ALL,
	}
	if p.side == Egress {
		attrs.Parent = netlink.HANDLE_MIN_EGRESS
	}
	if p.rank == AfterProxy {
		attrs.Priority++
	}
	return &netlink.BpfFilter{FilterAttrs: attrs, Fd: -1, Name: filterName, DirectAction: true}
}

// attachFilter records the filter first, so that none is ever left unknown.
func (f folder) attachFilter(p point, program *ebpf.Program) error {
	if err := ensureClsact(p.index); err != nil {
		return err
	}
	if err := errors.Join(f.claimForClsact(), ensureSymlink(clsactMark, f.path(p.name()))); err != nil {
		return err
	}
	filter := p.filter()
	filter.Fd = program.FD()
	if err := netlink.FilterReplace(filter); err != nil {
		return fmt.Errorf("set the %s filter of priority %d, which needs the module cls_bpf and no other kind of filter there: %w", p.side, filter.Priority, err)
	}
	return nil
}

// ensureClsact leaves a qdisc that exists as it is, with its filters.
func ensureClsact(index int) error {
	qdisc := &netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: index, Handle: netlink.MakeHandle(0xffff, 0), Parent: netlink.HANDLE_CLSACT}}
	err := netlink.QdiscAdd(qdisc)
	if errors.Is(err, unix.EEXIST) {
		// Changing nothing fails only if the qdisc is of another kind, which would put egress filters on ingress.
		if err = netlink.QdiscChange(qdisc); errors.Is(err, unix.EINVAL) {
			return errors.New("the device has an ingress qdisc, which leaves no room for clsact")
		}
	}
	if err != nil {
		return fmt.Errorf("add a clsact qdisc, which needs CAP_NET_ADMIN and the module sch_ingress: %w", err)
	}
	return nil
}

// detachFilter leaves the qdisc, which others may share, and whose removal would stall the device.
func (f folder) detachFilter(p point) error {
	here, err := networkNamespace()
	if err != nil {
		return err
	}
	if there, _ := os.Readlink(f.path(clsactMark)); there != here {
		return fmt.Errorf("the filters in %s belong to the network namespace %s, and cannot be removed from %s", f, there, here)
	}
	// The device is gone, or another with no qdisc or no filter has taken its index.
	err = netlink.FilterDel(p.filter())
	if err != nil && !errors.Is(err, unix.ENODEV) && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("remove the %s filter of device %d: %w", p.side, p.index, err)
	}
	return os.Remove(f.path(p.name()))
}

func (f folder) claimForClsact() error {
	here, err := networkNamespace()
	if err != nil {
		return err
	}
	return ensureSymlink(here, f.path(clsactMark))
}

func networkNamespace() (string, error) { return os.Readlink("/proc/thread-self/ns/net") }

func ensureSymlink(target, path string) error {
	if err := os.Symlink(target, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
