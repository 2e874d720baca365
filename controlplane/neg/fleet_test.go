package neg_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/datapath/balancer/balancertest"
	"github.com/throughline/throughline/sim/cloud"
)

const fleetSize = 1000

func addressOf(service int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18, byte(128 + service>>8), byte(service)})
}

// numberOf reads the number of the Service "svc<number>" from its balancer's name.
func numberOf(balancerName string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(strings.Split(balancerName, "-")[3], "svc"))
	return n
}

func machineOf(e cloudapi.Endpoint) (balancer.MAC, bool) {
	a := e.IPv4.As4()
	return balancer.MAC{2, 0, a[0], a[1], a[2], a[3]}, true
}

// grownFleet settles 1,000 Services on 30 nodes, and then on 1,000.
func grownFleet(t *testing.T, s subset.Strategy) *world {
	w := newWorld(t, s, func(o *neg.Options) { o.NodeHealth.Port = 0 })
	w.cloud.Set(cloud.Conditions{Jitter: time.Second})
	w.put(nodes(10, 10, 10)...)
	grown := nodes(334, 333, 333)
	for i := range fleetSize {
		svc := service(fmt.Sprintf("svc%d", i), internalCluster)
		svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: addressOf(i).String()}}
		w.put(svc, slice(svc.Name))
	}
	w.settle()
	w.put(grown...)
	if events := w.settle(); len(events) > 0 {
		t.Fatalf("growth alone caused %d events, the first %+v", len(events), events[0])
	}
	return w
}

// skew is the busiest of the 1,000 nodes' load over the mean.
func (w *world) skew() float64 {
	loads, sum := map[string]int{}, 0
	for _, name := range w.balancers() {
		for _, node := range membersOf(w.cloud.Peek(name)) {
			loads[node]++
			sum++
		}
	}
	if sum != 24*fleetSize {
		w.t.Fatalf("%d members in all", sum)
	}
	return float64(slices.Max(slices.Collect(maps.Values(loads)))) * 1000 / float64(sum)
}

// sampled programs every tenth Service into the real balancer, since filling tables would take most of the test's time.
type sampled struct{ *balancer.Balancer }

func (s sampled) Put(svc balancer.Service) error {
	if numberOf(svc.Name)%10 != 0 {
		return nil
	}
	return s.Balancer.Put(svc)
}

// traffic opens TCP flows through the balancer as time passes, and sends each one's last packet at its end.
type traffic struct {
	t        *testing.T
	balancer *balancer.Balancer
	random   *rand.Rand
	open     []flow
	detached map[place]time.Duration
	// ended and broken count flows by whether they outlasted their node's drain.
	ended, broken map[bool]int
}

type place struct {
	service int
	node    balancer.MAC
}

type flow struct {
	balancertest.Packet
	place
	end time.Duration
}

func (tr *traffic) note(e cloud.Event) {
	for _, endpoint := range e.Applied {
		if node, _ := machineOf(endpoint); e.Verb == cloudapi.Detach {
			tr.detached[place{numberOf(e.Balancer), node}] = e.At
		}
	}
}

func (tr *traffic) tick(now, drain time.Duration) {
	if err := tr.balancer.SetClock(now); err != nil {
		tr.t.Fatal(err)
	}
	tr.open = slices.DeleteFunc(tr.open, func(f flow) bool {
		if now < f.end {
			return false
		}
		at, detached := tr.detached[f.place]
		long := detached && now-at >= drain
		tr.ended[long]++
		if f.Through(tr.t, tr.balancer) != f.node {
			tr.broken[long]++
		}
		return true
	})
	for range 100 {
		service := 10 * tr.random.IntN(fleetSize/10)
		p := balancertest.Packet{
			Protocol: balancer.TCP, SYN: true,
			From: netip.AddrPortFrom(netip.MustParseAddr("198.18.255.1"), uint16(1+len(tr.open)+tr.ended[false]+tr.ended[true])),
			To:   netip.AddrPortFrom(addressOf(service), 80),
		}
		f := flow{Packet: p, place: place{service, p.Through(tr.t, tr.balancer)}, end: now + time.Duration(tr.random.Int64N(int64(2*drain)))}
		f.SYN = false
		tr.open = append(tr.open, f)
	}
}

func TestSteadyEvensOutAGrownClusterAndDrains(t *testing.T) {
	w := grownFleet(t, subset.Steady{})
	tr := &traffic{
		t: t, balancer: balancertest.Load(t, balancer.Config{ManualClock: true}), random: rand.New(rand.NewPCG(1, 1)),
		detached: map[place]time.Duration{}, ended: map[bool]int{}, broken: map[bool]int{},
	}
	if err := w.cloud.Connect(sampled{tr.balancer}, machineOf); err != nil {
		t.Fatal(err)
	}
	w.onEvent = tr.note
	w.onTick = func() { tr.tick(w.now, w.options.TCPDrain) }

	const budget = 800
	before, moves, rounds := w.skew(), 0, 0
	for ; rounds < 100; rounds++ {
		w.queue(w.syncer.Rebalance(budget))
		events := w.settle()
		moved := len(started(events, cloudapi.Detach))
		if moved > budget || slices.ContainsFunc(events, func(e cloud.Event) bool { return !e.Rebalance }) {
			t.Fatalf("round %d moved %d members on a budget of %d, or did not mark them", rounds, moved, budget)
		}
		moves += moved
		if moved == 0 {
			break
		}
	}
	t.Logf("busiest over mean: %.2f, then %.2f after %d moves in %d rounds", before, w.skew(), moves, rounds)
	t.Logf("broken: %d of %d flows within the drain time, %d of %d that outlasted it", tr.broken[false], tr.ended[false], tr.broken[true], tr.ended[true])
	if rounds == 100 || w.skew() > 1.6 || len(w.errors) > 0 {
		t.Errorf("after %d rounds the busiest node has %.2f times the mean; errors: %v", rounds, w.skew(), w.errors)
	}
	if tr.broken[false] > 0 || tr.broken[true] == 0 {
		t.Errorf("%d flows broke within the drain time, want none; and %d after it, want some", tr.broken[false], tr.broken[true])
	}
}

func TestGKELeavesAGrownClusterOnItsFirstNodes(t *testing.T) {
	skew := grownFleet(t, subset.GKE{}).skew()
	t.Logf("busiest over mean: %.2f", skew)
	if skew < 30 {
		t.Errorf("the busiest node has only %.2f times the mean", skew)
	}
}
