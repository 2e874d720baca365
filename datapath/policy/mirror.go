package policy

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/datapath/policy/internal/filter"
)

// mirror knows what is in the maps, entry by entry, and so writes only differences. It goes on
// from any state that a crash leaves. Its writes come in the same order every time.
type mirror struct {
	*filter.Filter
	filter.State
	// used counts the subjects that have each table, and cited the rules of used tables that have each set.
	used, cited map[filter.ID]int
	// attached has the devices that run this agent's own programs.
	attached map[int]bool
}

func newMirror(f *filter.Filter) (*mirror, error) {
	state, err := f.Read()
	if err != nil {
		return nil, err
	}
	m := &mirror{Filter: f, State: state, used: map[filter.ID]int{}, cited: map[filter.ID]int{}, attached: map[int]bool{}}
	for _, subject := range m.Subjects {
		m.count(subject, +1)
	}
	return m, nil
}

func add(counts map[filter.ID]int, id filter.ID, more int) {
	if counts[id] += more; counts[id] == 0 {
		delete(counts, id)
	}
}

func (m *mirror) count(s filter.Subject, more int) {
	for _, table := range []filter.ID{s.Ingress.ID, s.Egress.ID} {
		before := m.used[table]
		add(m.used, table, more)
		if before == 0 || before+more == 0 {
			for _, rule := range m.Tables[table] {
				add(m.cited, rule.Set, more)
			}
		}
	}
}

func (m *mirror) attach(device int) error {
	if m.attached[device] {
		return nil
	}
	err := m.Attach(device)
	m.attached[device] = err == nil
	return err
}

func (m *mirror) guard(device int) error {
	if m.Guarded[device] {
		return nil
	}
	err := m.Guard(device)
	if err == nil {
		m.Guarded[device] = true
	}
	return err
}

// install writes the sets and the tables, and then moves the address to them.
func (m *mirror) install(addr netip.Addr, device int, rs ruleset) error {
	for _, name := range slices.Sorted(maps.Keys(rs.sets)) {
		// A set that is cited follows its own events. Another may hold anything.
		if id := filter.SetID(name); m.cited[id] == 0 && rs.cites(id) {
			if err := m.shrink(id, rs.sets[name]); err != nil {
				return err
			}
			if err := m.grow(id, rs.sets[name]); err != nil {
				return err
			}
		}
	}
	subject := filter.Subject{Device: uint32(device), Unclaimed: rs.unclaimed}
	var err error
	if subject.Ingress, err = m.putTable(rs.ingress); err != nil {
		return err
	}
	if subject.Egress, err = m.putTable(rs.egress); err != nil {
		return err
	}
	last, listed := m.Subjects[addr]
	if listed && last == subject {
		return nil
	}
	return m.Revise(func() error {
		err := m.PutSubject(addr, subject)
		if err == nil {
			m.Subjects[addr] = subject
			m.count(subject, +1)
			if listed {
				m.count(last, -1)
			}
		}
		return err
	})
}

func (rs ruleset) cites(set filter.ID) bool {
	has := func(r filter.Rule) bool { return r.Set == set }
	return slices.ContainsFunc(rs.ingress, has) || slices.ContainsFunc(rs.egress, has)
}

func (m *mirror) putTable(rules []filter.Rule) (filter.Table, error) {
	if rules == nil {
		return filter.Table{}, nil
	}
	if len(rules) > filter.MaxRules {
		return filter.Table{}, fmt.Errorf("%d rules apply to the pod in one direction, and the limit is %d", len(rules), filter.MaxRules)
	}
	table := filter.TableOf(rules)
	for i, rule := range rules {
		if _, written := m.Tables[table.ID][uint32(i)]; written {
			continue
		}
		if err := m.PutRule(table.ID, uint32(i), rule); err != nil {
			return table, err
		}
		filter.Put(m.Tables, table.ID, uint32(i), rule)
	}
	return table, nil
}

func (m *mirror) removeSubject(addr netip.Addr) error {
	last, listed := m.Subjects[addr]
	if !listed {
		return nil
	}
	err := m.RemoveSubject(addr)
	if err == nil {
		delete(m.Subjects, addr)
		m.count(last, -1)
	}
	return err
}

// grow adds the members that the set lacks.
func (m *mirror) grow(set filter.ID, members []policyapi.Member) error {
	lacking := slices.DeleteFunc(slices.Clone(members), func(member policyapi.Member) bool { return m.Sets[set][member] })
	return m.changeSet(set, lacking, func(member policyapi.Member) error {
		err := m.PutMember(set, member)
		if err == nil {
			filter.Put(m.Sets, set, member, true)
		}
		return err
	})
}

// shrink removes all but the members, which are sorted.
func (m *mirror) shrink(set filter.ID, members []policyapi.Member) error {
	var excess []policyapi.Member
	for member := range m.Sets[set] {
		if _, stays := slices.BinarySearchFunc(members, member, policyapi.Member.Compare); !stays {
			excess = append(excess, member)
		}
	}
	slices.SortFunc(excess, policyapi.Member.Compare)
	return m.changeSet(set, excess, func(member policyapi.Member) error {
		err := m.RemoveMember(set, member)
		if err == nil {
			forget(m.Sets, set, member)
		}
		return err
	})
}

func (m *mirror) changeSet(set filter.ID, members []policyapi.Member, change func(policyapi.Member) error) error {
	all := func() error {
		for _, member := range members {
			if err := change(member); err != nil {
				return err
			}
		}
		return nil
	}
	if len(members) == 0 || m.cited[set] == 0 {
		return all()
	}
	return m.Revise(all)
}

func forget[K comparable, V any](all map[filter.ID]map[K]V, id filter.ID, key K) {
	delete(all[id], key)
	if len(all[id]) == 0 {
		delete(all, id)
	}
}

// idle lists, in order, the keys that have no count.
func idle[V any](all map[filter.ID]V, counts map[filter.ID]int) (ids []filter.ID) {
	for id := range all {
		if counts[id] == 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// prune removes the tables and sets that no subject leads to.
func (m *mirror) prune() error {
	for _, table := range idle(m.Tables, m.used) {
		for _, index := range slices.Sorted(maps.Keys(m.Tables[table])) {
			if err := m.RemoveRule(table, index); err != nil {
				return err
			}
			forget(m.Tables, table, index)
		}
	}
	for _, set := range idle(m.Sets, m.cited) {
		if err := m.shrink(set, nil); err != nil {
			return err
		}
	}
	return nil
}

// releaseDevices lets go of those that have no subject.
func (m *mirror) releaseDevices() error {
	needed := map[int]bool{}
	for _, subject := range m.Subjects {
		needed[int(subject.Device)] = true
	}
	for _, device := range slices.Sorted(maps.Keys(m.Guarded)) {
		if !needed[device] {
			if err := m.Unguard(device); err != nil {
				return err
			}
			delete(m.Guarded, device)
		}
	}
	maps.DeleteFunc(m.attached, func(device int, _ bool) bool { return !needed[device] })
	return m.DetachIf(func(device int) bool { return !needed[device] })
}
