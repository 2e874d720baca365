package cilium

import (
	"encoding/binary"
	"net/netip"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// be16 is a number in network byte order.
type be16 [2]byte

func toBE16(n uint16) be16   { return be16{byte(n >> 8), byte(n)} }
func (n be16) value() uint16 { return binary.BigEndian.Uint16(n[:]) }

// endpoint is an address with a port. It is also the row of the reverse-NAT map.
type endpoint struct {
	Address [4]byte
	Port    be16
}

func toEndpoint(a netip.AddrPort) endpoint { return endpoint{a.Addr().As4(), toBE16(a.Port())} }

func (e endpoint) addr() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4(e.Address), e.Port.value())
}

// scope says whom an entry serves.
type scope uint8

const (
	// external serves everyone, unless its flags send sockets on to internal.
	external scope = iota
	internal
)

// serviceKey names an entry's master in slot 0, and its backends from slot 1 on.
type serviceKey struct {
	At       endpoint
	Slot     uint16
	Protocol plan.Protocol
	Scope    scope
	_        [2]byte
}

func masterKey(f plan.Frontend, s scope) serviceKey {
	return serviceKey{At: toEndpoint(f.Addr), Protocol: f.Protocol, Scope: s}
}

func (k serviceKey) frontend() plan.Frontend {
	return plan.Frontend{Addr: k.At.addr(), Protocol: k.Protocol}
}

func (k serviceKey) slot(n int) serviceKey   { k.Slot = uint16(n); return k }
func (k serviceKey) in(s scope) serviceKey   { k.Scope = s; return k }
func (k serviceKey) anyProtocol() serviceKey { k.Protocol = plan.Any; return k }

type serviceRow struct {
	// Value is a master's affinity timeout in seconds, or a slot's backend.
	Value         uint32
	Count         uint16
	ReverseNAT    be16
	Flags, Flags2 uint8
	_             [2]byte
}

// The bits of Flags.
const (
	flagExternalIP = 1 << iota
	flagNodePort
	flagExternalLocal
	flagHostPort
	flagAffinity
	flagLoadBalancer
	flagRoutable
	flagSourceRange
)

// The bits of Flags2.
const (
	flag2InternalLocal = 1 << 4
	flag2TwoScopes     = 1 << 5
)

// backendID keys the backends. Tracked flows hold it, so it is never used twice.
type backendID uint32

type backendRow struct {
	At          endpoint
	Protocol    plan.Protocol
	Terminating bool
	_           [4]byte
}

// matchKey allows affinity to a backend.
type matchKey struct {
	Backend    backendID
	ReverseNAT be16
	_          [2]byte
}

// rangeKey allows a range of clients. Bits counts from the field after it.
type rangeKey struct {
	Bits       uint32
	ReverseNAT be16
	_          [2]byte
	Address    [4]byte
}

const familyIPv4 = 1

// localKey names an address on this node. A backend there is reached without source NAT.
type localKey struct {
	Address [4]byte
	_       [12]byte
	Family  uint8
	_       [3]byte
}

func toLocalKey(a netip.Addr) localKey { return localKey{Address: a.As4(), Family: familyIPv4} }

type localRow struct {
	_     [8]byte
	Flags uint32
	_     [36]byte
}

// localHost marks the node's own addresses.
const localHost = 1

type identityKey struct {
	Bits    uint32
	_       [3]byte
	Family  uint8
	Address [4]byte
	_       [12]byte
}

// hostIdentity starts the identity map's row for one of the node's own addresses.
const hostIdentity = 1

// socketKey finds the frontend that a socket named before it was sent to a backend.
type socketKey struct {
	Cookie  uint64
	Backend endpoint
	_       [2]byte
}

type socketRow struct {
	Frontend   endpoint
	ReverseNAT be16
}
