package cilium

import (
	"errors"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// service is one entry as the maps hold it.
//
// It has backend rows of its own. A tracked flow stays on a backend while its
// row exists, so a shared row would keep flows on a backend that has left.
type service struct {
	reverseNAT be16
	// slots has the active backends, then the draining ones.
	slots   []backendID
	matches []matchKey
	ranges  []rangeKey
	locals  []localKey
}

// lastIDs is the row of the writer's own map, by which no later process hands out an ID again.
type lastIDs struct {
	Backend    backendID
	ReverseNAT uint32
}

const idsMap role = "last_ids"

// table writes entries. What they no longer need stays in the maps until sweep.
type table struct {
	services   mirror[serviceKey, serviceRow]
	backends   mirror[backendID, backendRow]
	reverseNAT mirror[be16, endpoint]
	matches    mirror[matchKey, uint8]
	ranges     mirror[rangeKey, uint8]
	locals     mirror[localKey, localRow]
	ids        mirror[uint32, lastIDs]

	// entries is by master key.
	entries map[serviceKey]service
	// strays are the rows in no slot at the start. A writer that died may have been moving them between slots.
	strays []backendID
	// own are the node's addresses.
	own []netip.Addr
	// migrates means that an ANY entry hands its IDs on.
	migrates bool
}

func openTable(maps *mapSet, migrates bool) (*table, error) {
	if _, err := maps.get(&ebpf.MapSpec{Name: string(idsMap), Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1}); err != nil {
		return nil, err
	}
	t := &table{entries: map[serviceKey]service{}, migrates: migrates}
	err := errors.Join(t.services.adopt(maps, servicesMap), t.backends.adopt(maps, backendsMap), t.reverseNAT.adopt(maps, reverseNATMap),
		t.matches.adopt(maps, matchesMap), t.ranges.adopt(maps, rangesMap), t.locals.adopt(maps, localsMap), t.ids.adopt(maps, idsMap))
	held := map[backendID]bool{}
	for key, master := range t.services.rows {
		if key.Slot != 0 {
			continue
		}
		s := service{reverseNAT: master.ReverseNAT}
		for n := 1; n <= math.MaxUint16; n++ {
			slot, exists := t.services.rows[key.slot(n)]
			if !exists {
				break
			}
			s.slots, held[backendID(slot.Value)] = append(s.slots, backendID(slot.Value)), true
		}
		t.entries[key] = s
	}
	t.strays = t.backends.unwanted(func(id backendID) bool { return held[id] })
	return t, err
}

// predecessors lists the keys from which an entry takes its IDs, best first.
func (t *table) predecessors(key serviceKey) []serviceKey {
	if t.migrates {
		return []serviceKey{key, key.anyProtocol()}
	}
	return []serviceKey{key}
}

// put writes all that is new before anything that packets can reach, so a full map leaves the entry as it was.
func (t *table) put(key serviceKey, entry plan.Entry) (err error) {
	pool := entry.Outside
	if key.Scope == internal {
		pool = entry.Inside
	}
	if len(pool.Active)+len(pool.Draining) >= math.MaxUint16 {
		return &plan.FullError{Map: string(servicesMap), Limit: t.services.limit}
	}
	var s service
	if s.reverseNAT, err = t.reverseNATFor(key); err != nil {
		return err
	}
	if err := t.putBackends(key, &s, pool); err != nil {
		return err
	}
	if err := t.putRestrictions(&s, entry, len(pool.Active)); err != nil {
		return err
	}
	putSlots := func(due func(n int) bool) error {
		for i, id := range s.slots {
			if !due(i + 1) {
				continue
			}
			if err := t.services.put(key.slot(i+1), serviceRow{Value: uint32(id), ReverseNAT: s.reverseNAT}); err != nil {
				return err
			}
		}
		return nil
	}
	if err := putSlots(func(n int) bool { _, exists := t.services.rows[key.slot(n)]; return !exists }); err != nil {
		return err
	}
	if err := putSlots(func(n int) bool { return n <= len(pool.Active) }); err != nil {
		return err
	}
	if err := t.services.put(key, master(entry, len(pool.Active), s.reverseNAT)); err != nil {
		return err
	}
	t.entries[key] = s
	return putSlots(func(int) bool { return true })
}

// reverseNATFor keeps an entry's index. Both scopes have the same, so that a change of policy does not disown open sockets.
func (t *table) reverseNATFor(key serviceKey) (be16, error) {
	related := t.predecessors(key)
	if key.Scope == internal {
		related = append(related, key.anyProtocol())
	}
	for _, k := range related {
		for _, s := range []scope{k.Scope, external, internal} {
			if old, exists := t.entries[k.in(s)]; exists {
				return old.reverseNAT, t.reverseNAT.put(old.reverseNAT, key.At)
			}
		}
	}
	last := t.ids.rows[0]
	for range math.MaxUint16 {
		last.ReverseNAT = last.ReverseNAT%math.MaxUint16 + 1
		index := toBE16(uint16(last.ReverseNAT))
		if _, taken := t.reverseNAT.rows[index]; taken {
			continue
		}
		if err := t.ids.put(0, last); err != nil {
			return index, err
		}
		return index, t.reverseNAT.put(index, key.At)
	}
	return be16{}, &plan.FullError{Map: string(reverseNATMap), Limit: math.MaxUint16}
}

func (t *table) putBackends(key serviceKey, s *service, pool plan.Pool) error {
	known := map[endpoint]backendID{}
	for _, k := range t.predecessors(key) {
		for _, id := range t.entries[k].slots {
			if at := t.backends.rows[id].At; known[at] == 0 {
				known[at] = id
			}
		}
	}
	for i, b := range slices.Concat(pool.Active, pool.Draining) {
		row := backendRow{At: toEndpoint(b.Addr), Protocol: key.Protocol, Terminating: i >= len(pool.Active)}
		id, err := known[row.At], error(nil)
		if id == 0 {
			id, err = t.newBackendID(row)
		}
		if addr := b.Addr.Addr(); err == nil && b.Local && !slices.Contains(t.own, addr) {
			s.locals, err = append(s.locals, toLocalKey(addr)), t.locals.put(toLocalKey(addr), localRow{})
		}
		if err == nil {
			err = t.backends.put(id, row)
		}
		if err != nil {
			return err
		}
		s.slots = append(s.slots, id)
	}
	return nil
}

func (t *table) newBackendID(row backendRow) (backendID, error) {
	for i, id := range t.strays {
		if stray := t.backends.rows[id]; stray.At == row.At && stray.Protocol == row.Protocol {
			t.strays = slices.Delete(t.strays, i, i+1)
			return id, nil
		}
	}
	last := t.ids.rows[0]
	last.Backend++
	return last.Backend, t.ids.put(0, last)
}

// putRestrictions writes the source ranges, and the backends that affinity may keep a client on.
func (t *table) putRestrictions(s *service, entry plan.Entry, active int) (err error) {
	for _, r := range entry.Sources.Ranges {
		key := rangeKey{Bits: uint32(32 + r.Bits()), ReverseNAT: s.reverseNAT, Address: r.Addr().As4()}
		s.ranges, err = append(s.ranges, key), errors.Join(err, t.ranges.put(key, 0))
	}
	if entry.Affinity.Timeout == 0 {
		return err
	}
	for _, id := range s.slots[:active] {
		key := matchKey{Backend: id, ReverseNAT: s.reverseNAT}
		s.matches, err = append(s.matches, key), errors.Join(err, t.matches.put(key, 0))
	}
	return err
}

var kindFlags = map[plan.Kind]uint8{
	plan.NodePort: flagRoutable | flagNodePort, plan.LoadBalancer: flagRoutable | flagLoadBalancer,
	plan.ExternalIP: flagRoutable | flagExternalIP, plan.HostPort: flagRoutable | flagHostPort,
}

// twoScopes reports whether the cluster's own clients get other backends than the rest.
func twoScopes(entry plan.Entry) bool { return entry.Inside.Local != entry.Outside.Local }

func master(entry plan.Entry, active int, reverseNAT be16) serviceRow {
	when := func(condition bool, flag uint8) uint8 {
		if condition {
			return flag
		}
		return 0
	}
	return serviceRow{
		Value: uint32(entry.Affinity.Timeout / time.Second), Count: uint16(active), ReverseNAT: reverseNAT,
		Flags: kindFlags[entry.Kind] | when(entry.Outside.Local, flagExternalLocal) |
			when(entry.Affinity.Timeout > 0, flagAffinity) | when(entry.Sources.Restricted, flagSourceRange),
		Flags2: when(entry.Inside.Local, flag2InternalLocal) | when(twoScopes(entry), flag2TwoScopes),
	}
}

// serves reports whether a UDP socket may stay on its backend. Under another index, its answers would not be translated.
func (t *table) serves(origin socketRow, backend endpoint) bool {
	key, exists := t.udpEntry(origin.Frontend, external)
	if exists && t.services.rows[key].Flags2&flag2TwoScopes != 0 {
		key, exists = t.udpEntry(origin.Frontend, internal)
	}
	return exists && t.entries[key].reverseNAT == origin.ReverseNAT &&
		slices.ContainsFunc(t.entries[key].slots, func(id backendID) bool { return t.backends.rows[id].At == backend })
}

func (t *table) udpEntry(at endpoint, s scope) (serviceKey, bool) {
	key := serviceKey{At: at, Protocol: plan.UDP, Scope: s}
	if _, exists := t.entries[key]; !exists {
		key = key.anyProtocol()
	}
	_, exists := t.entries[key]
	return key, exists
}
