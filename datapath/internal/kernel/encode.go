package kernel

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"net/netip"
	"time"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// The objects are built for little-endian machines only.

func encodeAddr(addr netip.Addr) (a bpfAddress) {
	raw := addr.As16()
	for i := range a.Words {
		a.Words[i] = binary.LittleEndian.Uint32(raw[4*i:])
	}
	return a
}

func (a bpfAddress) decode() netip.Addr {
	var raw [16]byte
	for i, word := range a.Words {
		binary.LittleEndian.PutUint32(raw[4*i:], word)
	}
	return netip.AddrFrom16(raw).Unmap()
}

func (a bpfAddress) withPort(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(a.decode(), bits.ReverseBytes16(port))
}

func encodeBool(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func encodeFrontend(f plan.Frontend) bpfFrontend {
	return bpfFrontend{Address: encodeAddr(f.Addr.Addr()), Port: bits.ReverseBytes16(f.Addr.Port()), Protocol: uint8(f.Protocol)}
}

func (f bpfFrontend) decode() plan.Frontend {
	return plan.Frontend{Addr: f.Address.withPort(f.Port), Protocol: plan.Protocol(f.Protocol)}
}

func encodeBackend(b plan.Backend, active bool) bpfBackend {
	endpoint := bpfEndpoint{Address: encodeAddr(b.Addr.Addr()), Port: bits.ReverseBytes16(b.Addr.Port())}
	return bpfBackend{Endpoint: endpoint, Local: encodeBool(b.Local), Active: encodeBool(active)}
}

func (b bpfBackend) decode() plan.Backend {
	return plan.Backend{Addr: b.Endpoint.Address.withPort(b.Endpoint.Port), Local: b.Local != 0}
}

// A range's key is its set's ID followed by a 128-bit address.
const rangeKeyBits = 64 + 128

func encodeRange(set setID, prefix netip.Prefix) bpfRange {
	hostBits := prefix.Addr().BitLen() - prefix.Bits()
	return bpfRange{Bits: uint32(rangeKeyBits - hostBits), Set: [2]uint32{uint32(set), uint32(set >> 32)}, Address: encodeAddr(prefix.Addr())}
}

func (r bpfRange) set() setID { return setID(r.Set[0]) | setID(r.Set[1])<<32 }

func (r bpfRange) decode() netip.Prefix {
	addr := r.Address.decode()
	return netip.PrefixFrom(addr, addr.BitLen()-int(rangeKeyBits-r.Bits))
}

func encodePool(p plan.Pool, set setID) bpfPool {
	return bpfPool{Set: uint64(set), Active: uint32(len(p.Active)), Local: encodeBool(p.Local), Silent: encodeBool(p.Silent)}
}

func rowOf(e plan.Entry, uses references) row {
	return row{e.Owner, e.Kind, bpfRules{
		Inside: encodePool(e.Inside, uses.inside), Outside: encodePool(e.Outside, uses.outside), Ranges: uint64(uses.ranges),
		AffinityGroup: e.Affinity.Group, AffinitySeconds: uint32(e.Affinity.Timeout / time.Second),
	}}
}

func encodeService(e plan.Entry, uses references) bpfService {
	s := bpfService{Incarnation: e.Owner.Incarnation, Kind: uint8(e.Kind), Rules: rowOf(e, uses).rules}
	copy(s.Owner[:], e.Owner.Name)
	return s
}

func (s *bpfService) row() *row {
	return &row{plan.Owner{Name: string(bytes.TrimRight(s.Owner[:], "\x00")), Incarnation: s.Incarnation}, plan.Kind(s.Kind), s.Rules}
}

func (r *row) decode(sets setsByID) plan.Entry {
	pool := func(p bpfPool) plan.Pool {
		pool := plan.Pool{Local: p.Local != 0, Silent: p.Silent != 0}
		for _, b := range sets.get(setID(p.Set)).backends {
			if b.Active != 0 {
				pool.Active = append(pool.Active, b.decode())
			} else {
				pool.Draining = append(pool.Draining, b.decode())
			}
		}
		return pool
	}
	e := plan.Entry{
		Owner: r.owner, Kind: r.kind, Inside: pool(r.rules.Inside), Outside: pool(r.rules.Outside),
		Affinity: plan.Affinity{Group: r.rules.AffinityGroup, Timeout: time.Duration(r.rules.AffinitySeconds) * time.Second},
	}
	if id := setID(r.rules.Ranges); id != noSet {
		e.Sources = plan.Only(sets.get(id).ranges...)
	}
	return e
}
