package engine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

// firstOf returns the catalog's first scenario whose name matches.
func firstOf(t testing.TB, pattern string) Case {
	t.Helper()
	for _, sc := range catalog.All() {
		if regexp.MustCompile(pattern).MatchString(sc.Name()) {
			return Case{Name: sc.Name(), Scenario: sc}
		}
	}
	t.Fatalf("no scenario matches %s", pattern)
	return Case{}
}

func TestShardsCostAlikeAndHoldEachCaseOnce(t *testing.T) {
	cases, err := Cases(catalog.All())
	if err != nil {
		t.Fatal(err)
	}
	cases = slices.DeleteFunc(cases, func(c Case) bool { return slices.Contains(c.Labels(), timeline.Long) }) // which run only on request
	for _, shards := range []int{1, 2, 7} {
		var loads []time.Duration
		seen, deals := map[string]int{}, map[string]bool{}
		for shard := 1; shard <= shards; shard++ {
			slices.Reverse(cases) // the order in which they come must not matter
			chosen, err := Selection{Shard: fmt.Sprint(shard, "/", shards)}.Choose(cases)
			if err != nil {
				t.Fatal(err)
			}
			loads, deals[chosen.Deal] = append(loads, 0), true
			for _, c := range chosen.Cases {
				seen[c.Name]++
				loads[shard-1] += c.cost()
			}
		}
		if len(seen) != len(cases) || slices.Max(slices.Collect(maps.Values(seen))) != 1 || len(deals) != 1 {
			t.Errorf("%d shards hold %d of %d cases, by the deals %v", shards, len(seen), len(cases), deals)
		}
		if least, most := slices.Min(loads), slices.Max(loads); most > least+least/50 {
			t.Errorf("%d shards cost %v", shards, loads)
		}
	}
}

func TestOtherCasesMakeAnotherDeal(t *testing.T) {
	cases := []Case{{Name: "a/x"}, {Name: "a/y"}, {Name: "b/z"}}
	all, _ := Selection{Shard: "1/2"}.Choose(cases)
	fewer, _ := Selection{Shard: "1/2"}.Choose(cases[1:])
	if all.Deal == fewer.Deal {
		t.Errorf("both deals are %q", all.Deal)
	}
	if beyond, err := (Selection{Shard: "2000000000/2000000000"}).Choose(cases); err != nil || len(beyond.Cases) > 0 {
		t.Errorf("got %v, %v", beyond.Cases, err)
	}
}

func TestLongScenariosBeginFirst(t *testing.T) {
	cases := []Case{firstOf(t, "^udp/"), firstOf(t, "^restart/"), firstOf(t, "^subset/sixty-nodes$")}
	for i, c := range longFirst(cases) {
		if want := cases[(i+2)%3].Name; c.Name != want {
			t.Errorf("place %d has %s, want %s", i, c.Name, want)
		}
	}
}
