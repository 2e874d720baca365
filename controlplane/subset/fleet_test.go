package subset_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/internal/seeded"
)

// fleet is many Services over the same nodes.
type fleet []subset.Request

func newFleet(services, limit int) fleet {
	f := make(fleet, services)
	for i := range f {
		f[i] = subset.Request{Salt: fmt.Sprintf("svc-%d/default", i), Limit: limit}
	}
	return f
}

func (f fleet) sync(s subset.Strategy, nodes subset.Zones) {
	index := subset.NewCandidates(nodes)
	for i := range f {
		f[i].Nodes = index
		f[i].Current = s.Select(f[i])
	}
}

func (f fleet) loads() map[string]int {
	loads := map[string]int{}
	for _, r := range f {
		for _, members := range r.Current {
			for _, node := range members {
				loads[node]++
			}
		}
	}
	return loads
}

// skew is the busiest node's load over the mean.
func (f fleet) skew(nodes int) float64 {
	return float64(slices.Max(slices.Collect(maps.Values(f.loads())))*nodes) / float64(len(f)*f[0].Current.Len())
}

func TestAThousandServicesSufferNoNeedlessEviction(t *testing.T) {
	for _, limit := range []int{24, 25, 250} {
		needless := map[string]int{}
		for _, s := range []subset.Strategy{subset.GKE{}, subset.Steady{}} {
			random := rand.New(rand.NewPCG(1, 1))
			draw := func() subset.Zones {
				return cluster(100+random.IntN(3), 100+random.IntN(3), 100+random.IntN(3))
			}
			nodes := draw()
			for _, r := range newFleet(1000, limit) {
				in := input{salt: r.Salt, limit: limit, nodes: nodes}
				nodes = draw()
				in.current, in.nodes = in.choose(s), nodes
				needless[s.Name()] += in.evictions(in.choose(s)) - in.leastEvictions()
			}
		}
		t.Logf("limit %d, needless evictions: %v", limit, needless)
		if needless["steady"] != 0 || limit != 24 && needless["gke"] == 0 {
			t.Errorf("limit %d: needless evictions are %v, want none of steady's and some of gke's", limit, needless)
		}
	}
}

func TestT3SteadyTrimsWithoutFavouringNames(t *testing.T) {
	idle, skew := map[string]int{}, map[string]float64{}
	for _, s := range []subset.Strategy{subset.GKE{}, subset.Steady{}} {
		f := newFleet(1000, 24)
		f.sync(s, cluster(100))
		f.sync(s, cluster(100, 100))
		idle[s.Name()], skew[s.Name()] = 200-len(f.loads()), f.skew(200)
	}
	t.Logf("after a second zone: idle nodes %v, busiest over mean %v", idle, skew)
	if idle["steady"] > 0 || skew["steady"] > 1.35 || skew["gke"] < 2 {
		t.Errorf("idle nodes %v, busiest over mean %v", idle, skew)
	}
}

func TestT4RebalancingKeepsItsBudgetAndComesToRest(t *testing.T) {
	total := 0
	seeded.Check(t, func(t *rapid.T) {
		f := newFleet(rapid.IntRange(1, 30).Draw(t, "services"), rapid.IntRange(1, 8).Draw(t, "limit"))
		sizes := rapid.SliceOfN(rapid.IntRange(1, 20), 1, 3)
		f.sync(subset.Steady{}, cluster(sizes.Draw(t, "before")...))
		f.sync(subset.Steady{}, cluster(sizes.Draw(t, "after")...))
		budget := rapid.IntRange(1, 10).Draw(t, "budget")
		for range len(f) * f[0].Limit * 2 {
			moves := subset.Steady{}.Rebalance(f, budget)
			if len(moves) == 0 {
				f.checkRest(t)
				return
			}
			total += len(moves)
			if len(moves) > budget {
				t.Fatalf("%d moves on a budget of %d", len(moves), budget)
			}
			f.apply(t, moves)
		}
		t.Fatal("the moves do not end")
	})
	if total == 0 {
		t.Error("nothing was moved")
	}
}

func (f fleet) apply(t *rapid.T, moves []subset.Move) {
	loads, moved := f.loads(), map[int]bool{}
	for _, m := range moves {
		r := &f[m.Service]
		if moved[m.Service] || loads[m.To]+1 >= loads[m.From] {
			t.Fatalf("%+v is the Service's second move, or narrows no gap: loads %v", m, loads)
		}
		moved[m.Service] = true
		loads[m.From]--
		loads[m.To]++
		r.Current[m.Zone] = append(minus(r.Current[m.Zone], []string{m.From}), m.To)
		slices.Sort(r.Current[m.Zone])
		if got := (subset.Steady{}).Select(*r); !same(got, r.Current) {
			t.Fatalf("selection undid %+v: %v", m, got)
		}
	}
}

// checkRest wants every node within 1.25 times its zone's mean, or within one Service of the idlest there.
func (f fleet) checkRest(t *rapid.T) {
	loads := f.loads()
	for _, zone := range f[0].Nodes.Zones() {
		var here []int
		sum := 0
		for _, node := range f[0].Nodes.In(zone) {
			here, sum = append(here, loads[node]), sum+loads[node]
		}
		if most := slices.Max(here); 4*most*len(here) > 5*sum && most > slices.Min(here)+1 {
			t.Fatalf("zone %s rests at loads %v", zone, here)
		}
	}
}

func TestAServiceWithoutCandidatesCountsAsLoadAndStays(t *testing.T) {
	f := newFleet(4, 1)
	f.sync(subset.Steady{}, cluster(1))
	f.sync(subset.Steady{}, cluster(4))
	f[0].Nodes, f[1].Nodes, f[2].Nodes = nil, nil, nil
	if moves := (subset.Steady{}).Rebalance(f, 10); len(moves) != 1 || moves[0].Service != 3 {
		t.Errorf("got %+v, want one move of the last Service", moves)
	}
}
