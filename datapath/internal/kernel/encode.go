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

func encodeService(e plan.Entry, uses references) bpfService {
	s := bpfService{Incarnation: e.Owner.Incarnation, Kind: uint8(e.Kind), Rules: bpfRules{
		Inside: encodePool(e.Inside, uses.inside), Outside: encodePool(e.Outside, uses.outside), Ranges: uint64(uses.ranges),
		AffinityGroup: e.Affinity.Group, AffinitySeconds: uint32(e.Affinity.Timeout / time.Second),
	}}
	copy(s.Owner[:], e.Owner.Name)
	return s
}

func (s *bpfService) references() references {
	return references{setID(s.Rules.Inside.Set), setID(s.Rules.Outside.Set), setID(s.Rules.Ranges)}
}

// decode leaves the backends and ranges to the caller.
func (s *bpfService) decode() plan.Entry {
	pool := func(p bpfPool) plan.Pool { return plan.Pool{Local: p.Local != 0, Silent: p.Silent != 0} }
	return plan.Entry{
		Owner: plan.Owner{Name: string(bytes.TrimRight(s.Owner[:], "\x00")), Incarnation: s.Incarnation},
		Kind:  plan.Kind(s.Kind), Inside: pool(s.Rules.Inside), Outside: pool(s.Rules.Outside),
		Affinity: plan.Affinity{Group: s.Rules.AffinityGroup, Timeout: time.Duration(s.Rules.AffinitySeconds) * time.Second},
	}
}
