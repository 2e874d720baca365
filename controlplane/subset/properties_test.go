package subset_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/internal/seeded"
)

// forBoth checks a property of both strategies. The package subset states the numbered ones.
func forBoth(t *testing.T, property func(*rapid.T, subset.Strategy, input)) {
	t.Helper()
	for _, s := range []subset.Strategy{subset.GKE{}, subset.Steady{}} {
		t.Run(s.Name(), func(t *testing.T) {
			seeded.Check(t, func(t *rapid.T) { property(t, s, drawInput(t)) })
		})
	}
}

func TestS1SizeIsTheLimitOrAllCandidates(t *testing.T) {
	forBoth(t, func(t *rapid.T, s subset.Strategy, in input) {
		chosen := in.choose(s)
		if want := min(in.limit, in.nodes.Len()); chosen.Len() != want {
			t.Fatalf("%d members, want %d", chosen.Len(), want)
		}
		for zone, members := range chosen {
			if strangers := minus(members, in.nodes[zone]); len(strangers) > 0 {
				t.Fatalf("%v are no candidates in zone %s", strangers, zone)
			}
			if !slices.IsSorted(members) || len(slices.Compact(slices.Clone(members))) != len(members) {
				t.Fatalf("zone %s is not a sorted set: %v", zone, members)
			}
		}
	})
}

func TestS2ZonesAreEven(t *testing.T) {
	forBoth(t, func(t *rapid.T, s subset.Strategy, in input) {
		chosen := in.choose(s)
		for open := range chosen {
			for other := range chosen {
				if len(chosen[open]) < len(in.nodes[open]) && len(chosen[other]) > len(chosen[open])+1 {
					t.Fatalf("zone %s has %d members, while %s has %d and candidates left", other, len(chosen[other]), open, len(chosen[open]))
				}
			}
		}
	})
}

func TestS3OrderIsIrrelevantAndTheResultIsStable(t *testing.T) {
	forBoth(t, func(t *rapid.T, s subset.Strategy, in input) {
		chosen := in.choose(s)
		in.nodes, in.current = shuffled(t, in.nodes), shuffled(t, in.current)
		if again := in.choose(s); !same(again, chosen) {
			t.Fatalf("another order gave %v, not %v", again, chosen)
		}
		in.current = shuffled(t, chosen)
		if again := in.choose(s); !same(again, chosen) {
			t.Fatalf("feeding back %v gave %v", chosen, again)
		}
	})
}

func TestS4ASurvivorLeavesOnlyOverItsZonesQuota(t *testing.T) {
	forBoth(t, func(t *rapid.T, s subset.Strategy, in input) {
		for zone, members := range in.choose(s) {
			survivors := in.survivors(zone)
			if left, excess := minus(survivors, members), max(len(survivors)-len(members), 0); len(left) != excess {
				t.Fatalf("zone %s evicted %v, with an excess of %d", zone, left, excess)
			}
		}
	})
}

// oneEvent settles, then adds or removes one node, and returns both selections.
func oneEvent(t *rapid.T, s subset.Strategy, in input) (before, after subset.Zones, lost string) {
	if in.nodes.Len() == 0 {
		in.nodes = cluster(30, 30)
	}
	before = in.choose(s)
	in.current, in.nodes = before, maps.Clone(in.nodes)
	zone := rapid.SampledFrom(in.zones()).Draw(t, "zone")
	if len(before[zone]) > 0 && rapid.Bool().Draw(t, "lose") {
		lost = rapid.SampledFrom(before[zone]).Draw(t, "member")
		in.nodes[zone] = minus(in.nodes[zone], []string{lost})
	} else {
		in.nodes[zone] = append(slices.Clone(in.nodes[zone]), "newcomer")
	}
	return before, in.choose(s), lost
}

func TestS5ALossCausesOneReplacementAndAJoinNone(t *testing.T) {
	applied := map[bool]int{}
	forBoth(t, func(t *rapid.T, s subset.Strategy, in input) {
		before, after, lost := oneEvent(t, s, in)
		if !maps.EqualFunc(before, after, func(a, b []string) bool { return len(a) == len(b) }) {
			return // the quotas changed
		}
		applied[lost != ""]++
		var left, want []string
		for zone := range before {
			left = append(left, minus(before[zone], after[zone])...)
		}
		if lost != "" {
			want = []string{lost}
		}
		if !slices.Equal(left, want) {
			t.Fatalf("%v left, want %v", left, want)
		}
	})
	if applied[true] == 0 || applied[false] == 0 {
		t.Errorf("the quotas stayed through %d losses and %d joins", applied[true], applied[false])
	}
}

func TestT1SteadyEvictsTheMinimum(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		if got, least := in.evictions(in.choose(subset.Steady{})), in.leastEvictions(); got != least {
			t.Fatalf("%d evictions, where %d would do", got, least)
		}
	})
}

func TestT2SteadyEvictsNothingForALossAndAtMostOneForAJoin(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		before, after, lost := oneEvent(t, subset.Steady{}, drawInput(t))
		var evicted []string
		joined := 0
		for zone := range before {
			evicted = append(evicted, minus(before[zone], append(slices.Clone(after[zone]), lost))...)
			if slices.Contains(after[zone], "newcomer") {
				joined = 1
			}
		}
		if len(evicted) > joined {
			t.Fatalf("evicted %v after losing %q, and took in %d newcomers", evicted, lost, joined)
		}
	})
}

func TestASelectionLeavesItsRequestAlone(t *testing.T) {
	forBoth(t, func(t *rapid.T, s subset.Strategy, in input) {
		r := subset.Request{Salt: in.salt, Limit: in.limit, Nodes: subset.NewCandidates(in.nodes), Current: subset.Zones{}}
		for zone, members := range in.current {
			r.Current[zone] = slices.Clone(members)
		}
		for _, members := range s.Select(r) {
			clear(members) // the result is the caller's
		}
		for zone, nodes := range in.nodes {
			if !slices.Equal(r.Nodes.In(zone), nodes) || !same(r.Current, in.current) {
				t.Fatalf("the request changed in zone %s", zone)
			}
		}
	})
}

func TestAnIndexKeptByEventsEqualsAFreshOne(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var kept subset.Candidates
		nodes := subset.Zones{}
		for range 60 {
			zone := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "zone")
			node := nodeName(zone, rapid.IntRange(0, 8).Draw(t, "node"))
			nodes[zone] = minus(nodes[zone], []string{node})
			if rapid.Bool().Draw(t, "add") {
				kept.Add(zone, node)
				nodes[zone] = append(nodes[zone], node)
			} else {
				kept.Remove(zone, node)
			}
		}
		maps.DeleteFunc(nodes, func(_ string, names []string) bool { return len(names) == 0 })
		got, want := subset.Steady{}.Select(subset.Request{Limit: 5, Nodes: &kept}), input{limit: 5, nodes: nodes}.choose(subset.Steady{})
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestANodeUnderTwoAddressesTakesTwoPlacesInGKEAlone(t *testing.T) {
	in := input{salt: "web/default", limit: 24, nodes: cluster(40), current: subset.Zones{"a": {"a-00001", "a-00001"}}}
	if gke, steady := in.choose(subset.GKE{}).Len(), in.choose(subset.Steady{}).Len(); gke != 23 || steady != 24 {
		t.Errorf("gke chose %d and steady %d, want 23 and 24", gke, steady)
	}
}
