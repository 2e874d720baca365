package kernel

import (
	"cmp"
	"fmt"
)

// Counters are totals since the state was created. They outlive the agent.
type Counters struct {
	// Translated, Rejected and Malformed count packets. A malformed one goes on untouched.
	Translated, Rejected, Malformed uint64
	// Opened counts flows, and Left the UDP flows that lost their backend.
	Opened, Left uint64
	// Evicted counts the flows that were given up to make room.
	Evicted uint64
	// Dropped counts packets by reason, apart from those that met a full map.
	Dropped map[string]uint64
	// Full counts, by map, the writes that found no room.
	Full map[string]uint64
}

func fullCounters() map[string]bpfCounter {
	return map[string]bpfCounter{
		bpfMapFlows: bpfCounterCOUNTER_FULL_FLOWS, bpfMapAffinity: bpfCounterCOUNTER_FULL_AFFINITY,
		bpfMapFragments: bpfCounterCOUNTER_FULL_FRAGMENTS, bpfMapServices: bpfCounterCOUNTER_FULL_SERVICES,
		bpfMapBackends: bpfCounterCOUNTER_FULL_BACKENDS, bpfMapRanges: bpfCounterCOUNTER_FULL_RANGES,
	}
}

// Counters reads the counters.
func (s *State) Counters() (Counters, error) {
	var err error
	read := func(which bpfCounter) uint64 {
		total, failed := s.counter(which)
		err = cmp.Or(err, failed)
		return total
	}
	c := Counters{
		Translated: read(bpfCounterCOUNTER_TRANSLATED), Rejected: read(bpfCounterCOUNTER_REJECTED), Malformed: read(bpfCounterCOUNTER_MALFORMED),
		Opened: read(bpfCounterCOUNTER_OPENED), Left: read(bpfCounterCOUNTER_MOVED), Evicted: read(bpfCounterCOUNTER_EVICTED),
		Dropped: map[string]uint64{
			"source_range": read(bpfCounterCOUNTER_FORBIDDEN), "no_local_backend": read(bpfCounterCOUNTER_NO_LOCAL_BACKEND),
			"no_source": read(bpfCounterCOUNTER_NO_SOURCE), "untranslatable": read(bpfCounterCOUNTER_UNTRANSLATABLE),
			"contended": read(bpfCounterCOUNTER_CONTENDED),
		},
		Full: map[string]uint64{},
	}
	for name, which := range fullCounters() {
		c.Full[name] = read(which)
	}
	return c, err
}

func (s *State) counter(which bpfCounter) (total uint64, err error) {
	var perCPU []uint64
	if err := s.maps.Counters.Lookup(which, &perCPU); err != nil {
		return 0, fmt.Errorf("read the counters: %w", err)
	}
	for _, n := range perCPU {
		total += n
	}
	return total, nil
}

// countFull advances a counter that no program writes.
func (d *Datapath) countFull(name string) error {
	var perCPU []uint64
	which := fullCounters()[name]
	if err := d.maps.Counters.Lookup(which, &perCPU); err != nil {
		return fmt.Errorf("read the counters: %w", err)
	}
	perCPU[0]++
	return d.maps.Counters.Put(which, perCPU)
}
