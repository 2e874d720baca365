package neg_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/sim/cloud"
)

func TestALargeChangeGoesInBatchesOf500(t *testing.T) {
	for _, s := range strategies {
		all := nodes(1200)
		w := settled(t, s, externalLocal, all)
		for _, hosts := range [][]string{namesOf(all), nil} {
			w.put(slice("web", hosts...))
			var sizes []int
			for _, e := range w.settle() {
				if !e.Done && len(e.Endpoints) > 0 {
					sizes = append(sizes, len(e.Endpoints))
				}
			}
			if !slices.Equal(sizes, []int{500, 500, 200}) {
				t.Errorf("%s: batches of %v", s.Name(), sizes)
			}
		}
	}
}

func TestARestartDoesNotRepeatOperationsInFlight(t *testing.T) {
	for _, s := range strategies {
		w := settled(t, s, internalCluster, nodes(30, 30))
		w.put(nodes(30, 30, 30)...)
		for range 100 {
			w.run(time.Second)
			w.restart()
		}
		events := w.settle()
		if in, out := started(events, cloudapi.Attach), started(events, cloudapi.Detach); len(in) != 8 || len(out) != 8 {
			t.Errorf("%s attached %v and detached %v, want 8 of each", s.Name(), in, out)
		}
	}
}

func TestRetriesBackOffAndEnd(t *testing.T) {
	w := settled(t, subset.Steady{}, internalCluster, nodes(1))
	name := w.balancers()[0]
	w.cloud.Set(cloud.Conditions{Refuse: 1})
	w.remove(node("a", 0))
	jittered := false
	for retry := range 15 {
		again, err := w.syncer.Sync(context.Background(), name)
		least := min(5*time.Second<<retry, 600*time.Second)
		if err == nil || again < least || again > min(2*least, 600*time.Second) {
			t.Fatalf("retry %d comes after %s, with the error %v", retry+1, again, err)
		}
		jittered = jittered || again != least
	}
	if again, err := w.syncer.Sync(context.Background(), name); again != 0 || err == nil || !strings.Contains(err.Error(), "giving up") || !jittered {
		t.Fatalf("after 15 retries: again in %s, error %v, jitter %t", again, err, jittered)
	}
	if got := membersOf(w.cloud.Peek(name)); len(got) != 1 {
		t.Errorf("the outage changed the members to %v", got)
	}
	w.cloud.Set(cloud.Conditions{})
	w.resync()
	w.expectMembers()
}

func TestAGroupThatVanishedIsMadeAgain(t *testing.T) {
	w := settled(t, subset.GKE{}, internalCluster, nodes(1))
	w.put(node("a", 1))
	w.run(time.Second / 2) // the attach is under way
	w.cloud.Set(cloud.Conditions{})
	if _, err := w.cloud.Submit(context.Background(), cloudapi.Write{Verb: cloudapi.DeleteBalancer, Balancer: w.balancers()[0]}); err != nil {
		t.Fatal(err)
	}
	w.expectMembers("a-0000", "a-0001")
	if len(w.errors) != 1 {
		t.Errorf("the errors are %v, want that of the attach", w.errors)
	}
}

func TestAnAttachWaitsForAPendingDetachUnlessItMayCancelIt(t *testing.T) {
	for _, cancel := range []bool{false, true} {
		w := newWorld(t, subset.GKE{}, func(o *neg.Options) { o.CancelDetach = cancel })
		w.put(append(nodes(2), service("web", internalLocal), slice("web", "a-0000", "a-0001"))...)
		w.settle()
		w.cloud.Set(cloud.Conditions{Latency: 30 * time.Second})
		w.put(slice("web", "a-0001"))
		w.run(time.Second)
		w.put(slice("web", "a-0000", "a-0001"))
		left := false
		w.onTick = func() { left = left || len(w.members()) < 2 }
		w.expectMembers("a-0000", "a-0001")
		if left == cancel {
			t.Errorf("with cancelling %t, the node's leaving is %t", cancel, left)
		}
	}
}

// extremes runs a change to its end, and returns the least and the most members on the way.
func (w *world) extremes() (least, most int) {
	var sizes []int
	w.onTick = func() { sizes = append(sizes, len(w.members())) }
	w.settle()
	return slices.Min(sizes), slices.Max(sizes)
}

func TestT5SteadyAttachesFirstWhereThereIsRoom(t *testing.T) {
	for _, s := range strategies {
		w := settled(t, s, internalLocal, nodes(2, 2), "a-0000", "a-0001")
		least := 2
		for i := range 20 { // the operations finish in any order
			zone := []string{"b", "a"}[i%2]
			w.put(slice("web", zone+"-0000", zone+"-0001"))
			n, _ := w.extremes()
			least = min(least, n)
		}
		if least != map[string]int{"gke": 0, "steady": 2}[s.Name()] {
			t.Errorf("%s fell to %d members", s.Name(), least)
		}
	}
}

func TestT5SteadyReplacesAFullPoolAQuarterAtATime(t *testing.T) {
	w := settled(t, subset.Steady{}, internalCluster, nodes(30))
	for i := range 30 {
		w.put(node("a", 100+i))
		w.change(node("a", i).Name, drain)
	}
	if least, most := w.extremes(); least != 18 || most != 24 || len(w.members()) != 24 || w.members()[0] < "a-0100" {
		t.Errorf("between %d and %d members, ending with %v", least, most, w.members())
	}
}

func TestRebalancingIsMarkedAndOnlySteadysJob(t *testing.T) {
	for _, s := range strategies {
		w := settled(t, s, internalCluster, nodes(24))
		w.put(service("api", internalCluster), slice("api"))
		w.settle()
		w.put(nodes(48)...)
		if events := w.settle(); len(events) > 0 {
			t.Fatalf("%s: growth alone caused %+v", s.Name(), events)
		}
		w.queue(w.syncer.Rebalance(1))
		events := w.settle()
		want := map[string]int{"gke": 0, "steady": 1}[s.Name()]
		if len(started(events, cloudapi.Attach)) != want || len(started(events, cloudapi.Detach)) != want ||
			slices.ContainsFunc(events, func(e cloud.Event) bool { return !e.Rebalance }) {
			t.Errorf("%s: a budget of one caused %+v", s.Name(), events)
		}
	}
}

func TestFailuresBetweenSuccessesUseUpNoRetries(t *testing.T) {
	all := nodes(slices.Repeat([]int{1}, 12)...)
	w := settled(t, subset.Steady{}, internalCluster, nil)
	w.cloud.Set(cloud.Conditions{MaxPending: 1}) // each pass starts one operation, and is refused the rest
	w.put(all...)
	w.expectMembers(namesOf(all)...)
	if len(w.errors) <= 15 {
		t.Errorf("only %d passes failed", len(w.errors))
	}
	for _, err := range w.errors {
		if strings.Contains(err.Error(), "giving up") {
			t.Error(err)
		}
	}
}

func TestInLargeZonesANodeConcernsOnlyItsOwnServices(t *testing.T) {
	w := newWorld(t, subset.Steady{})
	w.put(nodes(40, 40, 40)...)
	w.put(service("web", internalCluster), slice("web"))
	w.settle()
	if names := w.syncer.Observe(node("a", 40), false); len(names) > 0 {
		t.Errorf("a node that joined a large zone calls for a sync of %v", names)
	}
	member := w.members()[0]
	w.change(member, drain)
	if len(w.due) != 1 {
		t.Errorf("a member drains, and %v are due", w.due)
	}
	w.settle()
	if names := w.syncer.Observe(node("d", 0), false); len(names) != 1 {
		t.Errorf("a new zone calls for a sync of %v", names)
	}
}
