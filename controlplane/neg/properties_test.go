package neg_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/internal/seeded"
	"github.com/throughline/throughline/sim/cloud"
)

// churn is a world with the Service "web", to which random things happen.
type churn struct {
	*world
	draw  *rapid.T
	kind  kind
	hosts []string
}

// forBoth checks a property of both strategies. The package subset states the numbered ones.
func forBoth(t *testing.T, kinds []kind, property func(*rapid.T, *churn)) {
	t.Helper()
	for _, s := range strategies {
		t.Run(s.Name(), func(t *testing.T) {
			seeded.Check(t, func(t *rapid.T) {
				c := &churn{draw: t, kind: rapid.SampledFrom(kinds).Draw(t, "kind")}
				all := nodes(rapid.SliceOfN(rapid.IntRange(1, 20), 1, 5).Draw(t, "zones")...)
				c.hosts = namesOf(all)
				c.world = settled(t, s, c.kind, all, c.hosts...)
				property(t, c)
			})
		})
	}
}

var allKinds = []kind{internalCluster, internalLocal, externalCluster, externalLocal}

func (c *churn) someNodes() []*corev1.Node {
	zone := rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(c.draw, "zone")
	some := make([]*corev1.Node, rapid.IntRange(1, 20).Draw(c.draw, "count"))
	first := rapid.IntRange(0, 10).Draw(c.draw, "first")
	for i := range some {
		some[i] = node(zone, first+i)
	}
	return some
}

// storm changes the cluster, the cloud and the controller while operations are in flight, then lets all settle.
func (c *churn) storm() []cloud.Event {
	for range rapid.IntRange(1, 12).Draw(c.draw, "steps") {
		switch what := rapid.SampledFrom([]string{"join", "delete", "drain", "pods", "restart", "faults", "rebalance"}).Draw(c.draw, "what"); what {
		case "restart":
			c.restart()
		case "rebalance":
			c.queue(c.syncer.Rebalance(5))
		case "faults":
			share := rapid.SampledFrom([]float64{0, 0.3})
			c.cloud.Set(cloud.Conditions{
				Jitter: 10 * time.Second, MaxPending: rapid.IntRange(0, 3).Draw(c.draw, "quota"),
				Refuse: share.Draw(c.draw, "refuse"), LoseReply: share.Draw(c.draw, "lose"), Fail: share.Draw(c.draw, "fail"),
			})
		case "pods":
			c.hosts = nil
			for _, n := range c.someNodes() {
				c.hosts = append(c.hosts, n.Name)
			}
			c.put(slice("web", c.hosts...))
		default:
			for _, n := range c.someNodes() {
				if what == "drain" {
					drain(n)
				}
				c.put(n)
				if what == "delete" {
					c.remove(n)
				}
			}
		}
		c.run(time.Duration(rapid.IntRange(0, 12).Draw(c.draw, "seconds")) * time.Second)
	}
	c.cloud.Set(cloud.Conditions{Latency: time.Second})
	return c.settle()
}

func (c *churn) candidates() subset.Zones {
	zones := subset.Zones{}
	for _, o := range c.objects {
		if n, ok := o.(*corev1.Node); ok && len(n.Labels) == 0 && (c.kind == internalCluster || slices.Contains(c.hosts, n.Name)) {
			zones[n.Name[:1]] = append(zones[n.Name[:1]], n.Name)
		}
	}
	return zones
}

func TestTheCloudEndsWithAFullSubsetWhateverFailed(t *testing.T) {
	forBoth(t, []kind{internalCluster, internalLocal}, func(t *rapid.T, c *churn) {
		c.storm()
		candidates, limit := c.candidates(), 250
		if c.kind == internalCluster {
			limit = 24 + len(candidates)/5
		}
		members := c.members()
		if len(members) != min(limit, candidates.Len()) {
			t.Fatalf("%d members of %d candidates, at a limit of %d", len(members), candidates.Len(), limit)
		}
		for _, m := range members {
			if !slices.Contains(candidates[m[:1]], m) {
				t.Fatalf("%s is a member, and no candidate", m)
			}
		}
	})
}

func TestS6NotReadyChangesNothingAndDrainingEvicts(t *testing.T) {
	forBoth(t, allKinds, func(t *rapid.T, c *churn) {
		member := rapid.SampledFrom(c.members()).Draw(t, "member")
		c.change(member, func(n *corev1.Node) {
			n.Status.Conditions[0].Status, n.Spec.Unschedulable = corev1.ConditionFalse, true
		})
		c.resync()
		if events := c.settle(); len(events) > 0 {
			t.Fatalf("NotReady caused %+v", events)
		}
		c.change(member, drain)
		c.settle()
		if slices.Contains(c.members(), member) {
			t.Fatalf("%s is draining, and still a member", member)
		}
	})
}

func TestS7NoEndpointHasTwoOperationsPending(t *testing.T) {
	forBoth(t, allKinds, func(t *rapid.T, c *churn) {
		pending := map[cloudapi.Endpoint]uint64{}
		for _, e := range c.storm() {
			if len(e.Endpoints) > 500 {
				t.Fatalf("a batch of %d", len(e.Endpoints))
			}
			if e.Done {
				maps.DeleteFunc(pending, func(_ cloudapi.Endpoint, id uint64) bool { return id == e.ID })
				continue
			}
			for _, endpoint := range e.Endpoints {
				if other := pending[endpoint]; other != 0 {
					t.Fatalf("%s is in operations %d and %d at once", endpoint.Node, other, e.ID)
				}
				pending[endpoint] = e.ID
			}
		}
	})
}

func TestS8AConvergedRestartStartsNoOperation(t *testing.T) {
	forBoth(t, allKinds, func(t *rapid.T, c *churn) {
		c.storm()
		c.restart()
		if events := c.settle(); len(events) > 0 {
			t.Fatalf("the restart caused %+v", events)
		}
	})
}

func TestT5SteadyNeverExceedsTheLimit(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		c := &churn{draw: t, kind: internalCluster, world: settled(t, subset.Steady{}, internalCluster, nodes(20, 20))}
		name := c.balancers()[0]
		c.onTick = func() {
			if n := len(membersOf(c.cloud.Peek(name))); n > 25 {
				t.Fatalf("%d members", n)
			}
		}
		c.storm()
	})
}
