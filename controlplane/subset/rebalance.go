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
		for zone := range r.Current {
			if most := l.busiest(indexedMembers{i, zone}); l.over(zone, most) {
				peak[i] = max(peak[i], most)
			}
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
		for _, from := range l.overloaded(i, services[i]) {
			if l.least(from.zone)+1 >= *from.load {
				continue
			}
			if to, ok := l.idlest(services[i], from.zone); ok && *l.of[to]+1 < *from.load {
				l.shift(from.zone, from.load, -1)
				l.shift(from.zone, l.of[to], 1)
				moves = append(moves, Move{Service: i, Zone: from.zone, From: from.node, To: to})
				break
			}
		}
	}
	return moves
}

// loads holds each node's load, and each zone's highest tolerated one.
type loads struct {
	of      map[string]*int
	ceiling map[string]float64
	// in has the same loads in the order of an index's zone, which spares a search the lookups by name.
	in map[indexedZone][]*int
	// held has them for each Service's members in a zone.
	held map[indexedMembers][]*int
	// census counts each zone's candidates by their load.
	census map[string]map[int]int
}

type indexedZone struct {
	index *Candidates
	zone  string
}

type indexedMembers struct {
	service int
	zone    string
}

type member struct {
	zone, node string
	load       *int
}

func measure(services []Request) loads {
	most := 0
	for _, r := range services {
		if r.Nodes != nil {
			most = max(most, r.Nodes.size())
		}
	}
	l := loads{
		of: make(map[string]*int, most), ceiling: map[string]float64{}, census: map[string]map[int]int{},
		in: map[indexedZone][]*int{}, held: map[indexedMembers][]*int{},
	}
	nodes, places := map[string][]*int{}, map[string]int{}
	seen := map[*Candidates]bool{} // most Services share one index
	for _, r := range services {
		if seen[r.Nodes] {
			continue
		}
		seen[r.Nodes] = true
		for _, zone := range r.Nodes.Zones() {
			names := r.Nodes.In(zone)
			counts, in := make([]int, len(names)), make([]*int, len(names))
			for i, node := range names {
				if in[i] = l.of[node]; in[i] == nil {
					in[i], l.of[node], nodes[zone] = &counts[i], &counts[i], append(nodes[zone], &counts[i])
				}
			}
			l.in[indexedZone{r.Nodes, zone}] = in
		}
	}
	for service, r := range services {
		for zone, members := range r.Current {
			held := make([]*int, len(members))
			for i, node := range members {
				if held[i] = l.of[node]; held[i] == nil {
					held[i] = new(int)
					l.of[node] = held[i]
				}
				*held[i]++
			}
			places[zone], l.held[indexedMembers{service, zone}] = places[zone]+len(members), held
		}
	}
	for zone, candidates := range nodes {
		l.ceiling[zone], l.census[zone] = tolerance*float64(places[zone])/float64(len(candidates)), map[int]int{}
		for _, load := range candidates {
			l.census[zone][*load]++
		}
	}
	return l
}

// least returns the lowest load among the zone's candidates, or zero if it has none.
func (l loads) least(zone string) int {
	least := -1
	for load, nodes := range l.census[zone] {
		if nodes > 0 && (least < 0 || load < least) {
			least = load
		}
	}
	return max(least, 0)
}

func (l loads) shift(zone string, load *int, by int) {
	if census := l.census[zone]; census != nil {
		census[*load]--
		census[*load+by]++
	}
	*load += by
}

func (l loads) over(zone string, load int) bool { return load > 1 && float64(load) > l.ceiling[zone] }

func (l loads) busiest(members indexedMembers) (most int) {
	for _, load := range l.held[members] {
		most = max(most, *load)
	}
	return most
}

// overloaded returns the Service's members that are above their ceiling, busiest first.
func (l loads) overloaded(service int, r Request) []member {
	var busy []member
	for zone, members := range r.Current {
		for i, load := range l.held[indexedMembers{service, zone}] {
			if l.over(zone, *load) {
				busy = append(busy, member{zone, members[i], load})
			}
		}
	}
	slices.SortFunc(busy, func(a, b member) int { return cmp.Or(*b.load-*a.load, cmp.Compare(a.node, b.node)) })
	return busy
}

// idlest returns the zone's least loaded candidate that is not yet a member.
func (l loads) idlest(r Request, zone string) (node string, ok bool) {
	salt, members, names := hashName(r.Salt), sortedSet(r.Current[zone]), r.Nodes.In(zone)
	var least int
	var best uint64
	for i, load := range l.in[indexedZone{r.Nodes, zone}] {
		if ok && *load > least {
			continue
		}
		if score := mix(r.Nodes.zones[zone].hashes[i] ^ salt); (!ok || *load < least || score < best) && !contains(members, names[i]) {
			node, least, best, ok = names[i], *load, score, true
		}
	}
	return node, ok
}
