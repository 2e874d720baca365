// Package plan decides which writes bring a node's service table to what its
// Services and pods claim. It knows no kernel, no API and no clock, so it can
// drive any table and be stopped between any two writes.
package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// Protocol is an IP protocol number.
type Protocol uint8

// The protocols. An entry keyed by Any serves all three.
const (
	Any  Protocol = 0
	TCP  Protocol = 6
	UDP  Protocol = 17
	SCTP Protocol = 132
)

// String returns the name that Kubernetes uses, or "ANY".
func (p Protocol) String() string {
	switch p {
	case Any:
		return "ANY"
	case TCP:
		return "TCP"
	case UDP:
		return "UDP"
	case SCTP:
		return "SCTP"
	}
	return fmt.Sprint(uint8(p))
}

// Frontend keys an entry. An unspecified address stands for all the node's addresses of its family.
type Frontend struct {
	Addr     netip.AddrPort
	Protocol Protocol
}

// String returns "ADDR:PORT/PROTO".
func (f Frontend) String() string { return f.Addr.String() + "/" + f.Protocol.String() }

// Compare orders frontends by address, port and protocol.
func (f Frontend) Compare(other Frontend) int {
	return cmp.Or(f.Addr.Compare(other.Addr), cmp.Compare(f.Protocol, other.Protocol))
}

// Kind is how a frontend is published. Where two claims meet, the lower kind wins.
type Kind uint8

// The kinds.
const (
	ClusterIP Kind = iota
	NodePort
	LoadBalancer
	ExternalIP
	HostPort
)

// String returns the kind's name.
func (k Kind) String() string {
	if k > HostPort {
		return fmt.Sprint(uint8(k))
	}
	return [...]string{"ClusterIP", "NodePort", "LoadBalancer", "ExternalIP", "HostPort"}[k]
}

// Owner is the Service or pod behind an entry.
type Owner struct {
	// Name is "namespace/name".
	Name string
	// Incarnation tells an object from an earlier one of the same name.
	Incarnation uint64
}

// Backend is somewhere to send flows.
type Backend struct {
	Addr netip.AddrPort
	// Local means on this node.
	Local bool
}

// Pool is the backends for one class of clients. Its lists are sorted, and share no address.
type Pool struct {
	// Active take new flows, each as often as it is listed. Draining only keep the ones that they have.
	Active, Draining []Backend
	// Local means that a traffic policy narrowed the pool to this node.
	Local bool
	// Silent drops packets while none is active, instead of refusing them.
	Silent bool
}

// Normalized returns the pool with sorted lists of its own, in which each address appears once.
func (p Pool) Normalized() Pool {
	p.Active = distinct(slices.Clone(p.Active))
	p.Draining = distinct(slices.DeleteFunc(slices.Clone(p.Draining), func(b Backend) bool {
		_, active := slices.BinarySearchFunc(p.Active, b, byAddr)
		return active
	}))
	return p
}

func byAddr(a, b Backend) int { return a.Addr.Compare(b.Addr) }

// distinct takes a backend for remote if its copies disagree, as source NAT works for both.
func distinct(backends []Backend) []Backend {
	if len(backends) == 0 {
		return nil
	}
	slices.SortFunc(backends, byAddr)
	kept := backends[:0]
	for _, b := range backends {
		if last := len(kept) - 1; last >= 0 && kept[last].Addr == b.Addr {
			kept[last].Local = kept[last].Local && b.Local
		} else {
			kept = append(kept, b)
		}
	}
	return kept
}

func (p Pool) equal(other Pool) bool {
	return p.Local == other.Local && p.Silent == other.Silent &&
		slices.Equal(p.Active, other.Active) && slices.Equal(p.Draining, other.Draining)
}

// Sources limits who may use a frontend. The zero value allows everyone.
type Sources struct {
	Restricted bool
	// Ranges are masked, sorted and distinct.
	Ranges []netip.Prefix
}

// Only returns the sources that allow nothing but the ranges.
func Only(ranges ...netip.Prefix) Sources {
	s := Sources{Restricted: true}
	for _, r := range ranges {
		s.Ranges = append(s.Ranges, r.Masked())
	}
	slices.SortFunc(s.Ranges, netip.Prefix.Compare)
	s.Ranges = slices.Compact(s.Ranges)
	return s
}

// Affinity keeps a client on one backend. The zero value means none.
type Affinity struct {
	// Group is the same for all frontends of one Service port.
	Group   uint64
	Timeout time.Duration
}

// Entry is all that a node knows of one frontend. Its slices are never modified.
type Entry struct {
	Owner Owner
	Kind  Kind
	// Inside serves the cluster's pods and the node itself, and Outside everyone else.
	Inside, Outside Pool
	Sources         Sources
	Affinity        Affinity
}

// Equal reports whether writing one entry over the other would change nothing.
func (e Entry) Equal(other Entry) bool {
	return e.Owner == other.Owner && e.Kind == other.Kind && e.Affinity == other.Affinity && e.behavesAs(other)
}

func (e Entry) behavesAs(other Entry) bool {
	return e.Inside.equal(other.Inside) && e.Outside.equal(other.Outside) && e.Affinity.Timeout == other.Affinity.Timeout &&
		e.Sources.Restricted == other.Sources.Restricted && slices.Equal(e.Sources.Ranges, other.Sources.Ranges)
}

// Table is a node's entries, or some of them.
type Table map[Frontend]Entry

// Claim is an entry that an object asks for. Its protocol is never Any.
type Claim struct {
	Frontend Frontend
	Entry    Entry
	// Created is the owner's age. Among claims of one kind, the oldest wins.
	Created time.Time
	// Idle are listed but do not serve. No entry has them, yet their connections must not be cut.
	Idle []Backend
}
