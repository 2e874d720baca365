package kernel

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// table mirrors the service maps, and counts the users of what entries share.
type table struct {
	entries map[plan.Frontend]*row
	sets    setsByID
	// backends counts the rows of all sets.
	backends int
	groups   map[uint64]int
	// litter means that the maps may hold rows that nothing uses, and staleAffinity the same of preferences.
	litter, staleAffinity bool
}

// row is an entry as the services map has it, without the room for the longest name.
type row struct {
	owner plan.Owner
	kind  plan.Kind
	rules bpfRules
}

// references are none for a nil row.
func (r *row) references() references {
	if r == nil {
		return references{}
	}
	return references{setID(r.rules.Inside.Set), setID(r.rules.Outside.Set), setID(r.rules.Ranges)}
}

var _ plan.Writer = (*Datapath)(nil)

// adoptTable learns what the maps hold, and removes what a killed agent left half written.
func (d *Datapath) adoptTable() error {
	d.table = table{entries: map[plan.Frontend]*row{}, sets: setsByID{}, groups: map[uint64]int{}}
	cluster := &set{id: clusterRanges, ranges: plan.Only(d.config.ClusterCIDRs...).Ranges, users: 1}
	d.sets[clusterRanges] = cluster
	if err := cluster.store(d.gate, &d.maps); err != nil {
		return fmt.Errorf("store the cluster's CIDRs: %w", err)
	}
	if d.blank {
		d.blank = false
		return nil
	}
	rows, sets, err := d.readTable()
	if err != nil {
		return err
	}
	if len(d.config.ClusterCIDRs) == 0 { // the last agent's serve until the Nodes are listed
		cluster.ranges = sets.get(clusterRanges).ranges
	}
	for f, r := range rows {
		uses := r.references()
		d.acquire(f, r, [3]*set{sets.get(uses.inside), sets.get(uses.outside), sets.get(uses.ranges)})
	}
	d.litter, d.staleAffinity = true, true
	return d.tidy()
}

func setsOf(e plan.Entry) [3]*set {
	inside := backendSet(e.Owner, e.Inside)
	outside := inside
	if !slices.Equal(e.Inside.Active, e.Outside.Active) || !slices.Equal(e.Inside.Draining, e.Outside.Draining) {
		outside = backendSet(e.Owner, e.Outside)
	}
	return [3]*set{inside, outside, rangeSet(e.Owner, e.Sources)}
}

// Entries returns the service table.
func (d *Datapath) Entries() plan.Table {
	entries := make(plan.Table, len(d.entries))
	for f, r := range d.entries {
		entries[f] = r.decode(d.sets)
	}
	return entries
}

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
	old := d.entries[put.Frontend]
	d.acquire(put.Frontend, new(rowOf(put.Entry, uses)), sets)
	d.release(old)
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
	growth, old := 0, d.entries[put.Frontend].references()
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
	d.release(d.entries[f])
	delete(d.entries, f)
	return nil
}

// Commit makes every UDP flow check its backend at its next packet.
func (d *Datapath) Commit() error {
	d.settings.Epoch++
	return errors.Join(d.storeSettings(), d.tidy())
}

func (d *Datapath) acquire(f plan.Frontend, r *row, sets [3]*set) {
	d.entries[f] = r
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
	if r.rules.AffinitySeconds > 0 {
		d.groups[r.rules.AffinityGroup]++
	}
}

func (d *Datapath) release(r *row) {
	if r == nil {
		return
	}
	uses := r.references()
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
	if group := r.rules.AffinityGroup; r.rules.AffinitySeconds > 0 {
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
