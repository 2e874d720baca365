package subset_test

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/subset"
)

// input is a request in plain lists, which the tests can reason about without the index.
type input struct {
	salt           string
	limit          int
	nodes, current subset.Zones
}

func (in input) choose(s subset.Strategy) subset.Zones {
	return s.Select(subset.Request{Salt: in.salt, Limit: in.limit, Nodes: subset.NewCandidates(in.nodes), Current: in.current})
}

func (in input) zones() []string { return slices.Sorted(maps.Keys(in.nodes)) }

func (in input) survivors(zone string) []string {
	return slices.DeleteFunc(slices.Clone(in.current[zone]), func(node string) bool { return !slices.Contains(in.nodes[zone], node) })
}

// evictions counts the members that could have stayed, and did not.
func (in input) evictions(chosen subset.Zones) int {
	n := 0
	for zone := range in.nodes {
		n += len(minus(in.survivors(zone), chosen[zone]))
	}
	return n
}

// leastEvictions tries every even spread: each zone has some level of members,
// or one more, or all of its nodes if they are fewer.
func (in input) leastEvictions() int {
	zones, least := in.zones(), math.MaxInt
	kept := make([]int, len(zones))
	for i, zone := range zones {
		kept[i] = len(in.survivors(zone))
	}
	for level := range in.limit + 1 {
		for extra := range 1 << len(zones) {
			size, evicted := 0, 0
			for i, zone := range zones {
				quota := min(level+extra>>i&1, len(in.nodes[zone]))
				size, evicted = size+quota, evicted+max(kept[i]-quota, 0)
			}
			if size == min(in.limit, in.nodes.Len()) {
				least = min(least, evicted)
			}
		}
	}
	return least
}

func minus(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// same takes a missing zone for an empty one.
func same(a, b subset.Zones) bool {
	for zone := range a {
		if !slices.Equal(a[zone], b[zone]) {
			return false
		}
	}
	return a.Len() == b.Len()
}

func nodeName(zone string, i int) string { return fmt.Sprintf("%s-%05d", zone, i) }

// cluster makes zones a, b and so on, of the sizes given.
func cluster(sizes ...int) subset.Zones {
	zones := subset.Zones{}
	for z, size := range sizes {
		zone := string(rune('a' + z))
		zones[zone] = make([]string, size)
		for i := range size {
			zones[zone][i] = nodeName(zone, i)
		}
	}
	return zones
}

// drawInput draws members at random, some of them in no zone or no longer candidates.
func drawInput(t *rapid.T) input {
	in := input{
		salt:    rapid.StringMatching(`[a-z]{1,4}/default`).Draw(t, "salt"),
		limit:   rapid.OneOf(rapid.SampledFrom([]int{24, 25}), rapid.IntRange(0, 90)).Draw(t, "limit"),
		nodes:   cluster(rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 40), rapid.IntRange(20, 22)), 0, 5).Draw(t, "sizes")...),
		current: subset.Zones{},
	}
	for _, zone := range append(in.zones(), "lost") {
		for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, 45), 0, 30, rapid.ID).Draw(t, "members") {
			in.current[zone] = append(in.current[zone], nodeName(zone, i))
		}
	}
	return in
}

func shuffled(t *rapid.T, zones subset.Zones) subset.Zones {
	other := subset.Zones{}
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		other[zone] = rapid.Permutation(zones[zone]).Draw(t, "order")
	}
	return other
}
