package filter

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/datapath/internal/kernel"
)

// The types of this file have the layouts of maps.h, on a little-endian machine.

// ID names a table or a set. Zero is none.
type ID uint64

func digest(data []byte) ID {
	sum := sha256.Sum256(data)
	return max(ID(binary.LittleEndian.Uint64(sum[:])), 1)
}

// SetID returns the ID of the AddressSet of that name.
func SetID(name string) ID { return digest([]byte(name)) }

// Rule allows the connections of a protocol, or with zero of all, between the pod and the members of a set, or with zero anyone.
type Rule struct {
	Set                 ID
	FirstPort, LastPort uint16
	Protocol            uint8
	// ByPort means that each member has a port of its own.
	ByPort bool
	_      [2]byte
}

// Compare orders rules. Those that need no set come first.
func (r Rule) Compare(o Rule) int {
	return cmp.Or(cmp.Compare(r.Set, o.Set), cmp.Compare(r.Protocol, o.Protocol), cmp.Compare(r.FirstPort, o.FirstPort), cmp.Compare(r.LastPort, o.LastPort))
}

// MaxRules is the longest table that the programs read.
const MaxRules = 128 * 128

// Table names a list of rules by its content. The zero value allows everything.
type Table struct {
	ID     ID
	Length uint32
	_      [4]byte
}

// TableOf returns the name of the rules.
func TableOf(rules []Rule) Table {
	data, _ := binary.Append(nil, binary.LittleEndian, rules) // their size is fixed
	return Table{ID: digest(data), Length: uint32(len(rules))}
}

// Subject is one address of a pod.
type Subject struct {
	Ingress, Egress Table
	Device          uint32
	// Unclaimed means that no pod has reported the address yet.
	Unclaimed bool
	_         [3]byte
}

type row struct {
	Table ID
	Index uint32
	_     [4]byte
}

type peer struct {
	Bits    uint32
	Set     [8]byte
	Port    uint16
	IPv4    bool
	_       byte
	Address [16]byte
}

// peerBits is the length of a whole peer, as a prefix.
const peerBits = 8 * (8 + 2 + 1 + 1 + 16)

func peerOf(set ID, m policyapi.Member) peer {
	addr := m.Prefix.Addr()
	p := peer{Bits: uint32(peerBits - addr.BitLen() + m.Prefix.Bits()), Port: m.Port, IPv4: addr.Is4(), Address: addr.As16()}
	binary.LittleEndian.PutUint64(p.Set[:], uint64(set))
	return p
}

func (p peer) decode() (ID, policyapi.Member) {
	addr := netip.AddrFrom16(p.Address).Unmap()
	return ID(binary.LittleEndian.Uint64(p.Set[:])), policyapi.Member{Prefix: netip.PrefixFrom(addr, addr.BitLen()+int(p.Bits)-peerBits), Port: p.Port}
}

// State is what the agent has written. A table that no subject has may lack some of its rules.
type State struct {
	Subjects map[netip.Addr]Subject
	Guarded  map[int]bool
	Tables   map[ID]map[uint32]Rule
	Sets     map[ID]map[policyapi.Member]bool
}

// Read returns the state.
func (m Maps) Read() (State, error) {
	s := State{map[netip.Addr]Subject{}, map[int]bool{}, map[ID]map[uint32]Rule{}, map[ID]map[policyapi.Member]bool{}}
	err := errors.Join(
		kernel.Each(m.all[bpfMapSubjects], func(addr [16]byte, subject Subject) { s.Subjects[netip.AddrFrom16(addr).Unmap()] = subject }),
		kernel.Each(m.all[bpfMapGuarded], func(device uint32, _ uint8) { s.Guarded[int(device)] = true }),
		kernel.Each(m.all[bpfMapPermits], func(r row, rule Rule) { Put(s.Tables, r.Table, r.Index, rule) }),
		kernel.Each(m.all[bpfMapPeers], func(p peer, _ uint8) {
			set, member := p.decode()
			Put(s.Sets, set, member, true)
		}))
	return s, err
}

// Put notes an entry of a table or a set in a State.
func Put[K comparable, V any](all map[ID]map[K]V, id ID, key K, value V) {
	if all[id] == nil {
		all[id] = map[K]V{}
	}
	all[id][key] = value
}

// Counters are what the programs have counted, and the connections that they know now.
type Counters struct {
	// Ingress and Egress count the packets denied, and Spoofed those that a pod sent from another address than its own.
	Ingress, Egress, Spoofed uint64
	// Full counts the packets whose connection or datagram found no room.
	Full        uint64
	Connections int
}

const tallySlots = 8

// ends and connection stand for entries that only the programs read.
type (
	ends       [48]byte
	connection [16]byte
)

// Counters reads the counters.
func (m Maps) Counters() (c Counters, err error) {
	for slot, sum := range []*uint64{&c.Ingress, &c.Egress, &c.Spoofed, &c.Full} {
		var perCPU []uint64
		if err := m.all[bpfMapTallies].Lookup(uint32(slot), &perCPU); err != nil {
			return c, fmt.Errorf("read policy's counters: %w", err)
		}
		for _, n := range perCPU {
			*sum += n
		}
	}
	err = kernel.Each(m.all[bpfMapConnections], func(ends, connection) { c.Connections++ })
	return c, err
}

func absent(err error) bool { return errors.Is(err, ebpf.ErrKeyNotExist) }
