package cloud_test

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/datapath/balancer/balancertest"
	"github.com/throughline/throughline/sim/cloud"
)

var group = cloudapi.GroupID{Zone: "a", Name: "web"}

// rig is a cloud that has the balancer "web" with one empty group.
type rig struct {
	*cloud.Cloud
	t      *testing.T
	now    time.Duration
	events []cloud.Event
}

func newRig(t *testing.T, seed uint64, c cloud.Conditions) *rig {
	r := &rig{t: t}
	r.Cloud = cloud.New(cloud.Options{Seed: seed, Now: func() time.Duration { return r.now }, Observe: func(e cloud.Event) { r.events = append(r.events, e) }})
	r.submit(cloudapi.Write{Verb: cloudapi.CreateGroup, Balancer: "web", Group: group})
	r.pass(0)
	r.events = nil
	r.Set(c)
	return r
}

func (r *rig) submit(w cloudapi.Write) uint64 {
	r.t.Helper()
	op, err := r.Submit(r.t.Context(), w)
	if err != nil {
		r.t.Fatal(err)
	}
	return op.ID
}

func (r *rig) pass(d time.Duration) {
	r.now += d
	r.Advance(r.now)
}

func (r *rig) operation(id uint64) cloudapi.Operation {
	r.t.Helper()
	op, err := r.Operation(r.t.Context(), id)
	if err != nil {
		r.t.Fatal(err)
	}
	return op
}

func (r *rig) members() []cloudapi.Endpoint { return r.Peek("web").Groups[0].Endpoints }

// batch is a write of the nodes from first, up to but without end.
func batch(verb cloudapi.Verb, first, end int) cloudapi.Write {
	w := cloudapi.Write{Verb: verb, Balancer: "web", Group: group}
	for i := first; i < end; i++ {
		w.Endpoints = append(w.Endpoints, cloudapi.Endpoint{Node: fmt.Sprintf("n%03d", i), IPv4: netip.AddrFrom4([4]byte{198, 18, byte(i >> 8), byte(i)})})
	}
	return w
}

func frontend(name string) cloudapi.Write {
	return cloudapi.Write{Verb: cloudapi.PutFrontend, Balancer: name, Frontend: &cloudapi.Frontend{Addresses: []netip.Addr{netip.MustParseAddr("198.18.16.1")}, UDP: []uint16{53}}}
}

func TestAnOperationShowsOnlyOnceItHasFinished(t *testing.T) {
	r := newRig(t, 1, cloud.Conditions{Latency: time.Second})
	id := r.submit(batch(cloudapi.Attach, 0, 3))
	r.pass(time.Second - 1)
	if r.operation(id).Done || len(r.members()) > 0 || len(r.Peek("web").Pending) != 1 {
		t.Fatalf("before its time: %+v", r.Peek("web"))
	}
	r.Set(cloud.Conditions{Stalled: true})
	r.pass(time.Hour)
	if r.operation(id).Done {
		t.Fatal("a stalled cloud finished it")
	}
	r.Set(cloud.Conditions{})
	r.pass(0)
	if !r.operation(id).Done || len(r.members()) != 3 || len(r.Peek("web").Pending) > 0 {
		t.Fatalf("afterwards: %+v", r.Peek("web"))
	}
}

func TestOperationsFinishOutOfOrderAndASeedRepeatsThem(t *testing.T) {
	run := func(seed uint64) (order []uint64, events []cloud.Event) {
		r := newRig(t, seed, cloud.Conditions{Jitter: time.Second, Fail: 0.5})
		for i := range 20 {
			r.submit(batch(cloudapi.Attach, 5*i, 5*i+5))
		}
		r.pass(time.Second)
		for _, e := range r.events[20:] {
			order = append(order, e.ID)
		}
		return order, r.events
	}
	order, events := run(1)
	_, again := run(1)
	if other, _ := run(2); len(order) != 20 || slices.IsSorted(order) || slices.Equal(order, other) || !reflect.DeepEqual(events, again) {
		t.Errorf("seed 1 finished %v and seed 2 %v; seed 1 repeats: %t", order, other, reflect.DeepEqual(events, again))
	}
}

func TestAFailedBatchIsDoneInPart(t *testing.T) {
	r := newRig(t, 1, cloud.Conditions{Fail: 1})
	id := r.submit(batch(cloudapi.Attach, 0, 100))
	r.pass(0)
	if n := len(r.members()); r.operation(id).Error == "" || n == 0 || n == 100 || !slices.Equal(r.events[1].Applied, r.members()) {
		t.Errorf("%d of 100 attached, %d reported, error %q", n, len(r.events[1].Applied), r.operation(id).Error)
	}
}

func TestARefusedWriteDoesNothingButALostReplyDoes(t *testing.T) {
	for want, c := range []cloud.Conditions{{Refuse: 1}, {LoseReply: 1}} {
		r := newRig(t, 1, c)
		_, err := r.Submit(t.Context(), batch(cloudapi.Attach, 0, 1))
		r.pass(0)
		if !errors.Is(err, cloudapi.ErrUnavailable) || len(r.members()) != want {
			t.Errorf("%+v: error %v, and the members %v", c, err, r.members())
		}
	}
}

func TestQuotas(t *testing.T) {
	r := newRig(t, 1, cloud.Conditions{MaxPending: 2, MaxMembers: 4})
	r.submit(batch(cloudapi.Attach, 0, 3))
	over := r.submit(batch(cloudapi.Attach, 2, 5))
	if _, err := r.Submit(t.Context(), batch(cloudapi.Detach, 0, 1)); !errors.Is(err, cloudapi.ErrQuota) {
		t.Errorf("a third operation: %v", err)
	}
	r.pass(0)
	if !strings.Contains(r.operation(over).Error, "at most 4 members") || len(r.members()) != 3 {
		t.Errorf("a fifth member: error %q, and the members %v", r.operation(over).Error, r.members())
	}
}

func TestBadWritesAreRefused(t *testing.T) {
	r := newRig(t, 1, cloud.Conditions{})
	for want, edit := range map[string]func(*cloudapi.Write){
		"no such verb":              func(w *cloudapi.Write) { w.Verb = "move" },
		"1 to 63 characters":        func(w *cloudapi.Write) { w.Balancer = strings.Repeat("x", 64) },
		"zone and name":             func(w *cloudapi.Write) { w.Group.Zone = "" },
		"more than the 500":         func(w *cloudapi.Write) { *w = batch(cloudapi.Attach, 0, 501) },
		"lacks its node or address": func(w *cloudapi.Write) { w.Endpoints[0].IPv4 = netip.Addr{} },
		"not found: group web":      func(w *cloudapi.Write) { w.Group.Zone = "b" },
	} {
		w := batch(cloudapi.Attach, 0, 1)
		edit(&w)
		if _, err := r.Submit(t.Context(), w); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r.submit(frontend("web"))
	r.submit(batch(cloudapi.Attach, 0, 1))
	taken, full := r.submit(frontend("other")), r.submit(cloudapi.Write{Verb: cloudapi.DeleteGroup, Balancer: "web", Group: group})
	r.pass(0)
	if !strings.Contains(r.operation(taken).Error, "has that address") || !strings.Contains(r.operation(full).Error, "not empty") {
		t.Errorf("a second claim ended with %q, and deleting a full group with %q", r.operation(taken).Error, r.operation(full).Error)
	}
}

func TestGroupsProgramEveryInstance(t *testing.T) {
	r := newRig(t, 1, cloud.Conditions{})
	connect := func() *balancer.Balancer {
		b := balancertest.Load(t, balancer.Config{})
		if err := r.Connect(b, func(e cloudapi.Endpoint) (balancer.MAC, bool) { return balancer.MAC{2, e.IPv4.As4()[3]}, true }); err != nil {
			t.Fatal(err)
		}
		return b
	}
	early := connect()
	r.submit(frontend("web"))
	r.submit(batch(cloudapi.Attach, 1, 3))
	r.pass(0)
	instances := []*balancer.Balancer{early, connect()}
	r.submit(batch(cloudapi.Detach, 1, 2))
	r.pass(0)
	p := balancertest.Packet{From: netip.MustParseAddrPort("198.18.2.1:1024"), To: netip.MustParseAddrPort("198.18.16.1:53"), Protocol: balancer.UDP}
	for _, b := range instances {
		if got := p.Through(t, b); got != (balancer.MAC{2, 2}) || len(b.Serving("web")) != 1 {
			t.Errorf("the packet went to %v, of %v", got, b.Serving("web"))
		}
	}
	r.submit(cloudapi.Write{Verb: cloudapi.DeleteBalancer, Balancer: "web"})
	r.pass(0)
	if verdict, _, err := early.Run(balancertest.Frame(t, p.Layers()...)); verdict != balancer.Passed || err != nil {
		t.Errorf("after deletion the verdict is %d: %v", verdict, err)
	}
}
