package subset

import (
	"cmp"
	"slices"
)

// tolerance is how far above its zone's mean load a node may be and keep all
// its Services. Each move cuts the flows that outlast the drain, so a perfect
// balance is not worth its price.
const tolerance = 1.25

// Rebalance implements Rebalancer. It moves Services off nodes that carry more
// than 1.25 times the mean of their zone, busiest first, each to the idlest
// candidate of that zone. Every move narrows a gap in load, so repeated rounds
// come to rest; and none changes a zone's size, so Select keeps the result.
func (Steady) Rebalance(services []Request, budget int) []Move {
	l := measure(services)
	order := make([]int, len(services))
	peak := make([]int, len(services))
	for i, r := range services {
		order[i] = i
		if busy := l.overloaded(r); len(busy) > 0 {
			peak[i] = l.of[busy[0].node]
		}
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(peak[b]-peak[a], cmp.Compare(services[a].Salt, services[b].Salt), a-b)
	})

	var moves []Move
	for _, i := range order {
		if len(moves) >= budget {
			break
		}
		for _, from := range l.overloaded(services[i]) {
			if to, ok := l.idlest(services[i], from.zone); ok && l.of[to]+1 < l.of[from.node] {
				l.of[from.node]--
				l.of[to]++
				moves = append(moves, Move{Service: i, Zone: from.zone, From: from.node, To: to})
				break
			}
		}
	}
	return moves
}

// loads holds each node's load, and each zone's highest tolerated one.
type loads struct {
	of      map[string]int
	ceiling map[string]float64
}

type member struct{ zone, node string }

func measure(services []Request) loads {
	l := loads{of: map[string]int{}, ceiling: map[string]float64{}}
	nodes, places := map[string]int{}, map[string]int{}
	seen := map[*Candidates]bool{} // most Services share one index
	for _, r := range services {
		if seen[r.Nodes] {
			continue
		}
		seen[r.Nodes] = true
		for _, zone := range r.Nodes.Zones() {
			for _, node := range r.Nodes.In(zone) {
				if _, counted := l.of[node]; !counted {
					l.of[node] = 0
					nodes[zone]++
				}
			}
		}
	}
	for _, r := range services {
		for zone, members := range r.Current {
			places[zone] += len(members)
			for _, node := range members {
				l.of[node]++
			}
		}
	}
	for zone, n := range nodes {
		l.ceiling[zone] = tolerance * float64(places[zone]) / float64(n)
	}
	return l
}

// overloaded returns the Service's members that are above their ceiling, busiest first.
func (l loads) overloaded(r Request) []member {
	var busy []member
	for zone, members := range r.Current {
		for _, node := range members {
			if n := l.of[node]; n > 1 && float64(n) > l.ceiling[zone] {
				busy = append(busy, member{zone, node})
			}
		}
	}
	slices.SortFunc(busy, func(a, b member) int { return cmp.Or(l.of[b.node]-l.of[a.node], cmp.Compare(a.node, b.node)) })
	return busy
}

// idlest returns the zone's least loaded candidate that is not yet a member.
func (l loads) idlest(r Request, zone string) (node string, ok bool) {
	salt, members := hashName(r.Salt), sortedSet(r.Current[zone])
	var least int
	var best uint64
	for i, name := range r.Nodes.In(zone) {
		load, score := l.of[name], mix(r.Nodes.zones[zone].hashes[i]^salt)
		if (!ok || load < least || load == least && score < best) && !contains(members, name) {
			node, least, best, ok = name, load, score, true
		}
	}
	return node, ok
}
