package subset

import (
	"fmt"
	"slices"
	"strings"
)

// Zones lists node names by zone.
type Zones map[string][]string

// Len returns the number of names in all zones.
func (z Zones) Len() int {
	n := 0
	for _, names := range z {
		n += len(names)
	}
	return n
}

// Request is the input of one selection.
type Request struct {
	// Salt makes Services choose differently. It is "<name>/<namespace>".
	Salt string
	// Limit is the most members that the Service may have, over all zones.
	Limit int
	// Nodes are the candidates. Nil means none.
	Nodes *Candidates
	// Current are the present members, in any order. They need not be
	// candidates. A node that is present under two addresses is listed twice.
	Current Zones
}

// Strategy is an algorithm that chooses members.
type Strategy interface {
	// Name is what the flag --strategy calls it.
	Name() string
	// Select returns the members: a sorted list, possibly empty, for each zone
	// of the candidates. It depends on the request alone, and does not change it.
	Select(Request) Zones
	// Handover tells how to get from the present members to the selected ones.
	Handover() Handover
}

// Handover is an order of attaching new members and detaching old ones.
type Handover int

const (
	// AttachFirst detaches a working member only once the newcomers are attached,
	// or to make room for them under the limit, a quarter of the limit at a time.
	AttachFirst Handover = iota
	// Simultaneous starts all attaches and detaches at once. Until they finish,
	// the Service may be over its limit, or have no member.
	Simultaneous
)

// Rebalancer is a Strategy that can also even out the load across Services. A
// node's load is the number of Services that have it as a member.
type Rebalancer interface {
	Strategy
	// Rebalance returns at most budget moves, and at most one for each Service.
	// Each request's Current must be what Select returned for it. A request
	// without Nodes counts as load, and does not move.
	Rebalance(services []Request, budget int) []Move
}

// Move replaces one member of a Service with another candidate of its zone.
type Move struct {
	// Service is an index into the requests.
	Service        int
	Zone, From, To string
}

// Named returns the strategy of that name: one of own, or "gke" or "steady".
func Named(name string, own ...Strategy) (Strategy, error) {
	var names []string
	for _, s := range slices.Concat(own, []Strategy{GKE{}, Steady{}}) {
		if s.Name() == name {
			return s, nil
		}
		names = append(names, s.Name())
	}
	return nil, fmt.Errorf("unknown subset strategy %q: choose %s", name, strings.Join(names, " or "))
}
