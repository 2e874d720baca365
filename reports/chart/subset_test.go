package chart

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// version is a balancer at a moment, with members that are each "zone/node".
func version(name string, at time.Duration, members ...string) history.Object {
	groups := make([]string, len(members))
	for i, member := range members {
		zone, node, _ := strings.Cut(member, "/")
		groups[i] = fmt.Sprintf(`{"zone": %q, "endpoints": [{"node": %q}]}`, zone, node)
	}
	return history.Object{
		ObjectRef: timeline.ObjectRef{APIVersion: history.BalancerVersion, Kind: history.BalancerKind, Name: name},
		At:        at, Body: []byte(`{"groups": [` + strings.Join(groups, ",") + `]}`),
	}
}

func TestMembershipOverSeveralBalancers(t *testing.T) {
	deleted := version("two", 4*time.Millisecond)
	deleted.Deleted, deleted.Body = true, nil
	s := draw(t, &history.History{Steps: []history.Step{{End: 9 * time.Millisecond}}, Objects: []history.Object{
		version("one", 1*time.Millisecond, "east/a", "west/b"),
		version("two", 2*time.Millisecond, "west/b"),
		version("one", 3*time.Millisecond, "east/a"),
		deleted,
		version("one", 5*time.Millisecond, "west/b", "east/a"),
	}}).Subset
	want(t, s.Zones, []string{"east", "west"})
	want(t, s.Sizes, []Size{{1000, []int{1, 1}}, {4000, []int{1, 0}}, {5000, []int{1, 1}}})
	want(t, s.Nodes[0].Member, [][2]int64{{1000, 9000}})
	want(t, s.Nodes[1].Member, [][2]int64{{1000, 4000}, {5000, 9000}})
}

// loaded has a pod on node b. Of 120 probes from outside, the first 90 come by way of node a.
func loaded() *history.History {
	a := netip.MustParseAddr("198.18.0.1")
	probes := make([]history.Probe, 120)
	for i := range probes {
		probes[i] = answered("web")
		if i < 90 {
			probes[i].Arrivals[0].Source = netip.AddrPortFrom(a, 1)
		}
	}
	outside, inside := flow("outside", timeline.New, probes...), flow("inside", timeline.New, answered("web"))
	outside.From, inside.From = "client", "web"
	return &history.History{Flows: []history.Flow{outside, inside}, Hosts: []history.Host{
		{Name: "a", Kind: history.Node, Addrs: []netip.Addr{a}}, {Name: "web", Kind: history.Pod, Node: "b"}, {Name: "client", Kind: history.Outside},
	}}
}

func TestLoadIsCountedWhereTrafficComesIn(t *testing.T) {
	h := loaded()
	h.Objects = []history.Object{version("one", 0, "east/a", "east/b", "east/idle")}
	s := draw(t, h).Subset
	want(t, [][]int{s.Nodes[0].Load, s.Nodes[1].Load, s.Nodes[2].Load}, [][]int{{60, 30}, {0, 30}, {0, 0}})
	want(t, s.Busiest, []int{60, 30})
	want(t, s.Mean, []float64{20, 20})
}

func TestOnlySubsetScenariosArePlotted(t *testing.T) {
	h := loaded()
	want(t, draw(t, h).Subset, (*Subset)(nil))
	h.Timeline.Name = "subset/join"
	want(t, draw(t, h).Subset.Nodes[0].Total, 90)
}

func TestALargeSubsetKeepsItsBusiestNodes(t *testing.T) {
	members := make([]string, 1000)
	for i := range members {
		members[i] = fmt.Sprint("east/a", i)
	}
	h := loaded()
	h.Objects = []history.Object{version("one", 0, append(members, "west/b")...)}
	s := draw(t, h).Subset
	want(t, s.Sizes[0].ByZone, []int{1000, 1})
	want(t, []any{len(s.Nodes), s.Omitted, s.Nodes[0].Name, s.Nodes[mostNodes-1].Name}, []any{mostNodes, 1002 - mostNodes, "a", "b"})
}

func TestABrokenBalancerIsNamed(t *testing.T) {
	o := version("one", time.Second)
	o.Body = []byte(`{"groups": 7}`)
	if _, err := newDrawing(&history.History{Objects: []history.Object{o}}); err == nil || !strings.Contains(err.Error(), `the balancer "one" at 1s`) {
		t.Errorf("got the error %v", err)
	}
}
