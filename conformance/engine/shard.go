package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// parseShard reads "I/N". Nothing means the whole.
func parseShard(text string) (shard, shards int, err error) {
	if text == "" {
		return 1, 1, nil
	}
	i, n, _ := strings.Cut(text, "/")
	shard, _ = strconv.Atoi(i) // what is no number is out of range
	shards, _ = strconv.Atoi(n)
	if shard < 1 || shard > shards {
		return 0, 0, fmt.Errorf("the shard %q is not I/N with I from 1 to N, such as 2/3", text)
	}
	return shard, shards, nil
}

// deal gives each case a shard, from 1. The dearest go first, each to the shard that has least so far.
// It depends on the cases alone, so that every machine deals alike.
func deal(cases []Case, shards int) map[string]int {
	costs := map[string]time.Duration{}
	for _, c := range cases {
		costs[c.Name] = c.cost()
	}
	dearestFirst := slices.SortedFunc(slices.Values(cases), func(a, b Case) int {
		return cmp.Or(cmp.Compare(costs[b.Name], costs[a.Name]), cmp.Compare(a.Name, b.Name))
	})
	dealt, loads := map[string]int{}, make([]time.Duration, min(shards, len(cases)))
	for _, c := range dearestFirst {
		lightest := slices.Index(loads, slices.Min(loads))
		dealt[c.Name] = lightest + 1
		loads[lightest] += costs[c.Name]
	}
	return dealt
}

// longFirst keeps the order, but for the cases that would leave the other workers idle if they began last.
func longFirst(cases []Case) []Case {
	var long, rest []Case
	for _, c := range cases {
		if c.cost() > longCost {
			long = append(long, c)
		} else {
			rest = append(rest, c)
		}
	}
	return append(long, rest...)
}

// digest tells one deal from another. Only shards of the same deal add up to a whole run.
func digest(dealt map[string]int) string {
	sum := sha256.Sum256(fmt.Append(nil, dealt)) // maps print in order
	return fmt.Sprintf("%x", sum[:6])
}

// What the parts of a timeline take, roughly, on the tier netns. Only their proportions matter.
const (
	worldCost   = 500 * time.Millisecond
	nodeCost    = 100 * time.Millisecond
	stepCost    = 100 * time.Millisecond
	flowCost    = 10 * time.Millisecond // for each step that it runs through
	restartCost = 150 * time.Millisecond
	faultCost   = time.Second // clients of the API pause before they try again
	actionCost  = 2 * time.Millisecond
	longCost    = 8 * time.Second
)

// cost estimates how long the case takes.
func (c Case) cost() time.Duration {
	if c.Scenario == nil {
		return time.Millisecond
	}
	t, err := c.Scenario.Timeline()
	if err != nil {
		return time.Millisecond
	}
	total := worldCost + nodeCost*time.Duration(len(t.Nodes)) + actionCost*time.Duration(len(t.Setup))
	flows := 0
	for _, step := range t.Steps {
		for _, a := range step.Do {
			flows += len(a.StartFlows) - len(a.StopFlows)
			total += costOf(a)
		}
		total += stepCost + flowCost*time.Duration(flows)
	}
	return total
}

func costOf(a timeline.Action) time.Duration {
	switch {
	case a.Start != nil, a.StartController, a.Failover:
		return restartCost
	case a.Relist != nil, a.Outage != nil && !a.Outage.On:
		return faultCost
	}
	return actionCost + time.Duration(a.Wait)
}
