package kernel

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// table mirrors the service maps, and counts the users of what entries share.
type table struct {
	entries plan.Table
	uses    map[plan.Frontend]references
	sets    map[setID]*set
	// backends counts the rows of all sets.
	backends int
	groups   map[uint64]int
	// litter means that the maps may hold rows that nothing uses, and staleAffinity the same of preferences.
	litter, staleAffinity bool
}

var _ plan.Writer = (*Datapath)(nil)

// adoptTable learns what the maps hold, and removes what a killed agent left half written.
func (d *Datapath) adoptTable() error {
	d.table = table{entries: plan.Table{}, uses: map[plan.Frontend]references{}, sets: map[setID]*set{}, groups: map[uint64]int{}}
	cluster := &set{id: clusterRanges, ranges: plan.Only(d.config.ClusterCIDRs...).Ranges, users: 1}
	d.sets[clusterRanges] = cluster
	if err := cluster.store(d.gate, &d.maps); err != nil {
		return fmt.Errorf("store the cluster's CIDRs: %w", err)
	}
	if d.blank {
		d.blank = false
		return nil
	}
	entries, uses, err := d.readTable()
	if err != nil {
		return err
	}
	for f, entry := range entries {
		sets, stored := setsOf(entry), uses[f]
		sets[0].id, sets[1].id, sets[2].id = stored.inside, stored.outside, stored.ranges
		d.acquire(f, entry, sets)
	}
	d.litter, d.staleAffinity = true, true
	return d.tidy()
}

func setsOf(e plan.Entry) [3]*set {
	return [3]*set{backendSet(e.Owner, e.Inside), backendSet(e.Owner, e.Outside), rangeSet(e.Owner, e.Sources)}
}

// Entries returns the service table.
func (d *Datapath) Entries() plan.Table { return maps.Clone(d.entries) }

// Put stores the entry's new sets, switches to them in one update, and deletes the sets that it left.
func (d *Datapath) Put(put plan.Put) error {
	err := d.put(put)
	var full *plan.FullError
	if errors.As(err, &full) {
		return errors.Join(err, d.countFull(full.Map))
	}
	return err
}

func (d *Datapath) put(put plan.Put) error {
	if limit := len(bpfService{}.Owner); len(put.Entry.Owner.Name) > limit {
		return fmt.Errorf("the owner's name is longer than %d bytes", limit)
	}
	sets := setsOf(put.Entry)
	uses := references{sets[0].id, sets[1].id, sets[2].id}
	var fresh []*set
	for _, s := range sets {
		if s.id != noSet && d.sets[s.id] == nil && !slices.ContainsFunc(fresh, func(o *set) bool { return o.id == s.id }) {
			fresh = append(fresh, s)
		}
	}
	if err := d.admit(put, uses, fresh); err != nil {
		return err
	}
	if err := d.store(put, uses, fresh); err != nil {
		d.discard(fresh...)
		return err
	}
	old, oldUses := d.entries[put.Frontend], d.uses[put.Frontend]
	d.acquire(put.Frontend, put.Entry, sets)
	d.release(old, oldUses)
	return nil
}

// admit applies the limits. A write that adds nothing in the end always passes.
func (d *Datapath) admit(put plan.Put, uses references, fresh []*set) error {
	if len(put.Succeeds) > 0 {
		return nil
	}
	if _, exists := d.entries[put.Frontend]; !exists && len(d.entries) >= d.config.MaxServices {
		return &plan.FullError{Map: bpfMapServices, Limit: d.config.MaxServices}
	}
	growth, old := 0, d.uses[put.Frontend]
	for _, s := range fresh {
		growth += len(s.backends)
	}
	// The owner's other frontends leave the old sets in the writes that follow.
	for _, id := range slices.Compact([]setID{old.inside, old.outside}) {
		if id != noSet && id != uses.inside && id != uses.outside {
			growth -= len(d.sets[id].backends)
		}
	}
	if growth > 0 && d.backends+growth > d.config.MaxBackends {
		return &plan.FullError{Map: bpfMapBackends, Limit: d.config.MaxBackends}
	}
	return nil
}

func (d *Datapath) store(put plan.Put, uses references, fresh []*set) error {
	for _, s := range fresh {
		if err := s.store(d.gate, &d.maps); err != nil && len(s.ranges) > 0 {
			return writeError(bpfMapRanges, d.maps.Ranges, err)
		} else if err != nil {
			return writeError(bpfMapBackends, d.maps.Backends, err)
		}
	}
	key, value := encodeFrontend(put.Frontend), encodeService(put.Entry, uses)
	if err := d.gate.put(d.maps.Services, &key, &value); err != nil {
		return writeError(bpfMapServices, d.maps.Services, err)
	}
	return nil
}

func writeError(name string, m *ebpf.Map, err error) error {
	if errors.Is(err, syscall.E2BIG) || errors.Is(err, syscall.ENOSPC) {
		return &plan.FullError{Map: name, Limit: int(m.MaxEntries())}
	}
	return fmt.Errorf("write to the %s map: %w", name, err)
}

// Delete removes an entry, and then the sets that it alone used.
func (d *Datapath) Delete(f plan.Frontend) error {
	if err := remove(d.gate, d.maps.Services, encodeFrontend(f)); err != nil {
		return err
	}
	d.release(d.entries[f], d.uses[f])
	delete(d.entries, f)
	delete(d.uses, f)
	return nil
}

// Commit makes every UDP flow check its backend at its next packet.
func (d *Datapath) Commit() error {
	d.settings.Epoch++
	return errors.Join(d.storeSettings(), d.tidy())
}

func (d *Datapath) acquire(f plan.Frontend, entry plan.Entry, sets [3]*set) {
	d.entries[f], d.uses[f] = entry, references{sets[0].id, sets[1].id, sets[2].id}
	for _, s := range sets {
		if s.id == noSet {
			continue
		}
		if d.sets[s.id] == nil {
			d.sets[s.id] = s
			d.backends += len(s.backends)
		}
		d.sets[s.id].users++
	}
	if entry.Affinity.Timeout > 0 {
		d.groups[entry.Affinity.Group]++
	}
}

func (d *Datapath) release(entry plan.Entry, uses references) {
	for _, id := range []setID{uses.inside, uses.outside, uses.ranges} {
		if id == noSet {
			continue
		}
		s := d.sets[id]
		if s.users--; s.users == 0 {
			delete(d.sets, id)
			d.backends -= len(s.backends)
			d.discard(s)
		}
	}
	if group := entry.Affinity.Group; entry.Affinity.Timeout > 0 {
		if d.groups[group]--; d.groups[group] == 0 {
			delete(d.groups, group)
			d.staleAffinity = true
		}
	}
}

// discard leaves a failure to tidy, which tries again and reports it.
func (d *Datapath) discard(sets ...*set) {
	for _, s := range sets {
		d.litter = s.erase(d.gate, &d.maps) != nil || d.litter
	}
}

func (d *Datapath) tidy() (err error) {
	if d.litter {
		err = errors.Join(
			removeIf[bpfSlot, bpfBackend](d.gate, d.maps.Backends, func(k bpfSlot) bool { return d.sets[setID(k.Set)] == nil }),
			removeIf[bpfMember, bpfBackend](d.gate, d.maps.Members, func(k bpfMember) bool { return d.sets[setID(k.Set)] == nil }),
			removeIf[bpfRange, uint8](d.gate, d.maps.Ranges, func(k bpfRange) bool {
				return d.sets[k.set()] == nil || !slices.Contains(d.sets[k.set()].ranges, k.decode())
			}))
	}
	if d.staleAffinity && err == nil {
		err = removeIf[bpfClient, bpfPreference](d.gate, d.maps.Affinity, func(k bpfClient) bool { return d.groups[k.Group] == 0 })
	}
	if err == nil {
		d.litter, d.staleAffinity = false, false
	}
	return err
}
