package filter

import (
	"errors"
	"fmt"
	"net/netip"
	"syscall"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
)

func (f *Filter) put(name string, key, value any) error {
	err := f.Gated(func() error { return f.all[name].Put(key, value) })
	if errors.Is(err, syscall.E2BIG) || errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("policy's %s map is full, with %d entries", name, f.all[name].MaxEntries())
	} else if err != nil {
		return fmt.Errorf("write policy's %s map: %w", name, err)
	}
	return nil
}

func (f *Filter) remove(name string, key any) error {
	if err := f.Gated(func() error { return f.all[name].Delete(key) }); err != nil && !absent(err) {
		return fmt.Errorf("delete from policy's %s map: %w", name, err)
	}
	return nil
}

// Revise makes a change that bears on open connections. While it lasts the programs judge each of their
// packets, and after it the next of each. So a crash at any point leaves no verdict that is out of date.
func (f *Filter) Revise(change func() error) error {
	var revision uint32
	if err := f.all[bpfMapRevision].Lookup(uint32(0), &revision); err != nil {
		return fmt.Errorf("read policy's revision: %w", err)
	}
	revision |= 1
	if err := f.put(bpfMapRevision, uint32(0), revision); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return f.put(bpfMapRevision, uint32(0), revision+1)
}

// Settle ends a Revise that a crash has cut short, so that the programs keep their verdicts again.
func (f *Filter) Settle() error {
	var revision uint32
	if err := f.all[bpfMapRevision].Lookup(uint32(0), &revision); err != nil || revision%2 == 0 {
		return err
	}
	return f.put(bpfMapRevision, uint32(0), revision+1)
}

// PutSubject lists a pod's address, or moves it to other tables, which must be whole. It needs Revise.
func (f *Filter) PutSubject(addr netip.Addr, s Subject) error {
	return f.put(bpfMapSubjects, addr.As16(), &s)
}

// RemoveSubject undoes PutSubject.
func (f *Filter) RemoveSubject(addr netip.Addr) error { return f.remove(bpfMapSubjects, addr.As16()) }

// Guard drops what a device sends from other addresses than its subjects'.
func (f *Filter) Guard(device int) error { return f.put(bpfMapGuarded, uint32(device), uint8(1)) }

// Unguard undoes Guard.
func (f *Filter) Unguard(device int) error { return f.remove(bpfMapGuarded, uint32(device)) }

// PutRule writes one row of a table.
func (f *Filter) PutRule(table ID, index uint32, rule Rule) error {
	return f.put(bpfMapPermits, &row{Table: table, Index: index}, &rule)
}

// RemoveRule undoes PutRule.
func (f *Filter) RemoveRule(table ID, index uint32) error {
	return f.remove(bpfMapPermits, &row{Table: table, Index: index})
}

// PutMember adds to a set.
func (f *Filter) PutMember(set ID, m policyapi.Member) error {
	return f.put(bpfMapPeers, new(peerOf(set, m)), uint8(1))
}

// RemoveMember undoes PutMember. It needs Revise if a subject's table cites the set.
func (f *Filter) RemoveMember(set ID, m policyapi.Member) error {
	return f.remove(bpfMapPeers, new(peerOf(set, m)))
}
