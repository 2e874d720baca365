package kernel

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// readAttempts bounds how often Table starts again because an agent was writing.
const readAttempts = 20

// Table reads the service table.
func (s *State) Table() (plan.Table, error) {
	for range readAttempts {
		rows, stored, err := s.readTable()
		if err != nil {
			return nil, err
		}
		// A set that was caught half deleted does not have the digest that names it.
		entries, whole := plan.Table{}, true
		for f, r := range rows {
			entries[f] = r.decode(stored)
			sets := setsOf(entries[f])
			whole = whole && r.references() == references{sets[0].id, sets[1].id, sets[2].id}
		}
		if whole {
			return entries, nil
		}
	}
	return nil, errors.New("the service table keeps changing while it is read, or is damaged")
}

// readTable returns the entries, and each set as far as its slots follow one another.
func (s *State) readTable() (map[plan.Frontend]*row, setsByID, error) {
	rows, sets := map[plan.Frontend]*row{}, setsByID{}
	err1 := each(s.maps.Services, func(key bpfFrontend, service bpfService) { rows[key.decode()] = service.row() })
	slots, err2 := dump[bpfSlot, bpfBackend](s.maps.Backends)
	ranges, err3 := dump[bpfRange, uint8](s.maps.Ranges)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, nil, err
	}
	for key := range slots {
		if key.Index != 0 {
			continue
		}
		found := &set{id: setID(key.Set)}
		for backend, exists := slots[key]; exists; backend, exists = slots[key] {
			found.backends = append(found.backends, backend)
			key.Index++
		}
		sets[found.id] = found
	}
	for key := range ranges {
		found := sets.get(key.set())
		found.ranges, sets[found.id] = append(found.ranges, key.decode()), found
	}
	// A set's ranges are erased in this order, which must be the same every time.
	for _, found := range sets {
		slices.SortFunc(found.ranges, netip.Prefix.Compare)
	}
	return rows, sets, nil
}

// Flow is one tracked flow.
type Flow struct {
	Protocol         plan.Protocol
	Client, Frontend netip.AddrPort
	// Source is the client as Backend sees it.
	Source, Backend netip.AddrPort
	// Stage is "opening", "established", "closing" or "closed".
	Stage string
	Idle  time.Duration
}

// Flows lists the flows to Services, sorted. It includes those that have expired and await the sweep.
func (s *State) Flows() ([]Flow, error) {
	entries, err1 := dump[bpfTuple, bpfFlow](s.maps.Flows)
	now, err2 := s.now()
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	var flows []Flow
	for key, f := range entries {
		if f.Reply != 0 || bpfKind(f.Kind) != bpfKindKIND_SERVICE {
			continue
		}
		twin := entries[bpfTuple{Src: f.To.Dst, Dst: f.To.Src, Sport: f.To.Dport, Dport: f.To.Sport, Protocol: f.To.Protocol}]
		flows = append(flows, Flow{
			Protocol: plan.Protocol(key.Protocol), Client: key.Src.withPort(key.Sport), Frontend: key.Dst.withPort(key.Dport),
			Source: f.To.Src.withPort(f.To.Sport), Backend: f.To.Dst.withPort(f.To.Dport),
			Stage: f.Progress.stage(), Idle: now - time.Duration(max(f.Seen, twin.Seen)),
		})
	}
	slices.SortFunc(flows, func(a, b Flow) int {
		return cmp.Or(a.Frontend.Compare(b.Frontend), cmp.Compare(a.Protocol, b.Protocol), a.Client.Compare(b.Client))
	})
	return flows, nil
}

func (p bpfProgress) stage() string {
	const done = bpfProgressPROGRESS_CLIENT_DONE | bpfProgressPROGRESS_BACKEND_DONE
	switch {
	case p&bpfProgressPROGRESS_RESET != 0 || p&done == done:
		return "closed"
	case p&done != 0:
		return "closing"
	case p&bpfProgressPROGRESS_ESTABLISHED != 0:
		return "established"
	}
	return "opening"
}

func (s *State) now() (time.Duration, error) {
	var settings bpfSettings
	if err := s.maps.Settings.Lookup(uint32(0), &settings); err != nil || settings.ManualClock != 0 {
		return time.Duration(settings.Clock), err
	}
	return monotonicNow()
}

// Usage is the number of entries that one map has in the kernel.
type Usage struct {
	Name    string
	Entries int
}

// Usage counts the maps that grow with services and traffic, sorted by name.
// The flow table counts as three: "flows" has one entry for each flow to a Service, "replies" their others, and "direct" the flows that use none.
func (s *State) Usage() ([]Usage, error) {
	counts := map[string]int{bpfMapFlows: 0, "replies": 0, "direct": 0}
	err := each(s.maps.Flows, func(_ bpfTuple, f bpfFlow) {
		switch service := bpfKind(f.Kind) == bpfKindKIND_SERVICE; {
		case service && f.Reply != 0:
			counts["replies"]++
		case service:
			counts[bpfMapFlows]++
		case f.Reply == 0:
			counts["direct"]++
		}
	})
	err = errors.Join(err,
		tally[bpfFrontend, bpfService](counts, bpfMapServices, s.maps.Services),
		tally[bpfSlot, bpfBackend](counts, bpfMapBackends, s.maps.Backends),
		tally[bpfMember, bpfBackend](counts, bpfMapMembers, s.maps.Members),
		tally[bpfRange, uint8](counts, bpfMapRanges, s.maps.Ranges),
		tally[bpfClient, bpfPreference](counts, bpfMapAffinity, s.maps.Affinity),
		tally[bpfDatagram, bpfTrail](counts, bpfMapFragments, s.maps.Fragments))
	var usage []Usage
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		usage = append(usage, Usage{name, counts[name]})
	}
	return usage, err
}

func tally[K, V any](counts map[string]int, name string, m *ebpf.Map) error {
	counts[name] = 0
	return each(m, func(K, V) { counts[name]++ })
}
