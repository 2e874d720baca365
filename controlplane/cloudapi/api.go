// Package cloudapi is what the subset controller knows of a cloud: load
// balancers, their groups of nodes, and the operations that change them.
//
// Its Go API is not promised.
package cloudapi

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"
)

// MaxBatch is the most endpoints that one operation may attach or detach.
const MaxBatch = 500

// API is a cloud. Reads show finished operations; a write only starts one.
type API interface {
	// List returns the names of all balancers, sorted.
	List(ctx context.Context) ([]string, error)
	// Describe returns a balancer. One that does not exist is empty.
	Describe(ctx context.Context, name string) (Balancer, error)
	// Submit starts an operation. After an error it may have started all the same.
	Submit(ctx context.Context, w Write) (Operation, error)
	// Operation returns the present state of an operation.
	Operation(ctx context.Context, id uint64) (Operation, error)
}

// The errors of an API.
var (
	ErrInvalid     = errors.New("invalid request")
	ErrNotFound    = errors.New("not found")
	ErrQuota       = errors.New("quota exceeded")
	ErrUnavailable = errors.New("cloud unavailable")
)

// Balancer is one Service's load balancer.
type Balancer struct {
	Frontend *Frontend `json:"frontend,omitempty"`
	Groups   []Group   `json:"groups,omitempty"`
	// Pending are the unfinished operations, oldest first, whoever started them.
	Pending []Operation `json:"pending,omitempty"`
}

// Frontend says which traffic a balancer takes, and how it treats its members.
type Frontend struct {
	// Service is "<namespace>/<name>".
	Service   string       `json:"service"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	TCP       []uint16     `json:"tcp,omitempty"`
	UDP       []uint16     `json:"udp,omitempty"`
	Health    HealthCheck  `json:"health"`
	// TCPDrain and UDPDrain are how long a detached member keeps its flows.
	TCPDrain time.Duration `json:"tcpDrain"`
	UDPDrain time.Duration `json:"udpDrain"`
}

// Equal reports whether two frontends, either of which may be nil, are the same.
func (f *Frontend) Equal(g *Frontend) bool {
	if f == nil || g == nil {
		return f == g
	}
	return f.Service == g.Service && f.Health == g.Health && f.TCPDrain == g.TCPDrain && f.UDPDrain == g.UDPDrain &&
		slices.Equal(f.Addresses, g.Addresses) && slices.Equal(f.TCP, g.TCP) && slices.Equal(f.UDP, g.UDP)
}

// HealthCheck is an HTTP GET of Path on each member or, without a path, a TCP
// connection. Without a port, every member counts as healthy.
type HealthCheck struct {
	Port uint16 `json:"port,omitempty"`
	Path string `json:"path,omitempty"`
}

// GroupID names a network endpoint group. A balancer has one for each zone and subnet.
type GroupID struct {
	Zone string `json:"zone"`
	Name string `json:"name"`
}

// Compare orders groups by zone, then name.
func (g GroupID) Compare(h GroupID) int {
	return cmp.Or(cmp.Compare(g.Zone, h.Zone), cmp.Compare(g.Name, h.Name))
}

// Group is a network endpoint group.
type Group struct {
	GroupID
	Endpoints []Endpoint `json:"endpoints,omitempty"`
}

// Endpoint is a node under its addresses, of which it has at least one.
type Endpoint struct {
	Node string     `json:"node"`
	IPv4 netip.Addr `json:"ipv4,omitzero"`
	IPv6 netip.Addr `json:"ipv6,omitzero"`
}

// Addr returns the IPv4 address if there is one, or else the IPv6 address.
func (e Endpoint) Addr() netip.Addr { return cmp.Or(e.IPv4, e.IPv6) }

// Compare orders endpoints by node, then address.
func (e Endpoint) Compare(f Endpoint) int {
	return cmp.Or(cmp.Compare(e.Node, f.Node), e.IPv4.Compare(f.IPv4), e.IPv6.Compare(f.IPv6))
}

// Verb is a kind of write.
type Verb string

// The verbs.
const (
	PutFrontend Verb = "put-frontend"
	CreateGroup Verb = "create-group"
	DeleteGroup Verb = "delete-group"
	// Attach also withdraws its endpoints from any detach that is still pending.
	Attach Verb = "attach"
	Detach Verb = "detach"
	// DeleteBalancer deletes the frontend and the groups.
	DeleteBalancer Verb = "delete-balancer"
)

// Write is one change to a balancer.
type Write struct {
	Verb      Verb       `json:"verb"`
	Balancer  string     `json:"balancer"`
	Frontend  *Frontend  `json:"frontend,omitempty"`
	Group     GroupID    `json:"group,omitzero"`
	Endpoints []Endpoint `json:"endpoints,omitempty"`
	// Rebalance marks a write that evens out load, and that no change in the cluster called for.
	Rebalance bool `json:"rebalance,omitempty"`
}

// Operation is a write under way, or finished. One that failed may have been applied in part.
type Operation struct {
	ID uint64 `json:"id"`
	Write
	Done  bool   `json:"done,omitempty"`
	Error string `json:"error,omitempty"`
}
