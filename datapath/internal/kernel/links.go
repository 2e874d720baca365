package kernel

import (
	"errors"

	"github.com/throughline/throughline/datapath/internal/hook"
)

// UseClsact makes the state in bpffs attach with clsact filters until Cleanup, even if the kernel has tcx.
func UseClsact(bpffs string) error {
	p := pinsIn(bpffs)
	lock, err := p.lock()
	if err != nil {
		return err
	}
	if err = p.prepare(); err == nil {
		err = hook.UseClsact(p.path(linkPins))
	}
	return errors.Join(err, lock.Close())
}

// Hooks returns the attachments of one rank among the state pinned in bpffs, which Open must have
// prepared. Cleanup removes those of every rank.
func Hooks(bpffs string, rank hook.Rank) hook.Hooks { return pinsIn(bpffs).hooks(rank) }

func (p pins) hooks(rank hook.Rank) hook.Hooks {
	return hook.Hooks{Folder: p.path(linkPins), Rank: rank}
}

// attach makes both sides of a device run the programs. A device that has just vanished is no error.
func (p pins) attach(index int, programs *bpfPrograms) error {
	hooks := p.hooks(hook.Proxy)
	// What arrives on the loopback device was translated when it was sent.
	if err := hooks.Attach(index, hook.Egress, programs.Egress); err != nil || index == loopbackIndex {
		return err
	}
	return hooks.Attach(index, hook.Ingress, programs.Ingress)
}

func (p pins) detachAll() error { return hook.DetachAll(p.path(linkPins)) }

// detachIf removes the programs from the devices, by index, that are unwanted.
func (p pins) detachIf(unwanted func(index int) bool) error {
	return p.hooks(hook.Proxy).DetachIf(unwanted)
}
