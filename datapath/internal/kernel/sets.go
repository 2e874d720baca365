package kernel

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// setID names a set of backends or ranges by a digest of its owner and content.
// So there is nothing to allocate, and an ID never comes to mean something else.
type setID uint64

const (
	noSet setID = 0
	// clusterRanges is CLUSTER_RANGES in state.h.
	clusterRanges setID = 1
)

// references are the sets that one entry uses.
type references struct{ inside, outside, ranges setID }

// set is the rows of one set. Either backends or ranges is empty.
type set struct {
	id       setID
	backends []bpfBackend
	ranges   []netip.Prefix
	users    int
}

type setsByID map[setID]*set

// get takes a set of which it knows no row for an empty one.
func (all setsByID) get(id setID) *set {
	if s := all[id]; s != nil {
		return s
	}
	return &set{id: id}
}

func digestOf(owner plan.Owner, content []byte) setID {
	sum := sha256.Sum256(append(append(append(make([]byte, 0, 512), owner.Name...), 0), content...))
	return setID(binary.LittleEndian.Uint64(sum[:]) | 1<<63)
}

func backendSet(owner plan.Owner, pool plan.Pool) *set {
	s, content := &set{backends: make([]bpfBackend, 0, len(pool.Active)+len(pool.Draining))}, append(make([]byte, 0, 256), "backends"...)
	for i, list := range [][]plan.Backend{pool.Active, pool.Draining} {
		for _, b := range list {
			row := encodeBackend(b, i == 0)
			s.backends = append(s.backends, row)
			content = append(b.Addr.AppendTo(content), 0, row.Local, row.Active)
		}
	}
	if len(s.backends) > 0 {
		s.id = digestOf(owner, content)
	}
	return s
}

func rangeSet(owner plan.Owner, sources plan.Sources) *set {
	if !sources.Restricted {
		return &set{}
	}
	content := []byte("ranges")
	for _, r := range sources.Ranges {
		content = append(r.AppendTo(content), 0)
	}
	return &set{id: digestOf(owner, content), ranges: sources.Ranges}
}

func (s *set) keys() (slots []bpfSlot, members []bpfMember) {
	slots, members = make([]bpfSlot, 0, len(s.backends)), make([]bpfMember, 0, len(s.backends))
	for i, b := range s.backends {
		slots = append(slots, bpfSlot{Set: uint64(s.id), Index: uint32(i)})
		members = append(members, bpfMember{Set: uint64(s.id), Endpoint: b.Endpoint})
	}
	return slots, members
}

func (s *set) store(g gate, m *bpfMaps) error {
	if slots, members := s.keys(); len(slots) > 0 {
		if err := g.putAll(m.Backends, slots, s.backends); err != nil {
			return err
		}
		if err := g.putAll(m.Members, members, s.backends); err != nil {
			return err
		}
	}
	for _, r := range s.ranges {
		if err := g.put(m.Ranges, encodeRange(s.id, r), uint8(1)); err != nil {
			return err
		}
	}
	return nil
}

// erase also clears a set that was stored only in part.
func (s *set) erase(g gate, m *bpfMaps) (err error) {
	slots, members := s.keys()
	for i := range slots {
		err = errors.Join(err, remove(g, m.Backends, slots[i]), remove(g, m.Members, members[i]))
	}
	for _, r := range s.ranges {
		err = errors.Join(err, remove(g, m.Ranges, encodeRange(s.id, r)))
	}
	return err
}
