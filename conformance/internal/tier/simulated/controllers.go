package simulated

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/controlplane/gateway"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/policy"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/network"
)

var errOutage = errors.New("the API cannot be reached")

// addControllers gives each of the timeline's controllers a host beside the nodes, which reaches every pod.
func (w *world) addControllers() error {
	for _, c := range w.job.Timeline.Controllers {
		h := w.addOutside(c.Host(), w.job.Timeline.Nodes[0])
		published := h.net.Router
		h.net.Router = func(to netip.Addr, frame []byte, tag any) *wire.Host {
			if within(network.Pods, to) {
				return w.network.NodeOf(to)
			}
			return published(to, frame, tag)
		}
		w.addSeat(c.Host(), false, func(p *process) error {
			planner, err := p.plannerOf(c, h)
			if err != nil {
				return err
			}
			d, err := p.drive(planner)
			p.unready = d.unready
			return err
		})
	}
	return nil
}

func (p *process) plannerOf(c timeline.Controller, on *host) (reconcile.Planner, error) {
	switch c {
	case timeline.GatewayController:
		proxy := newProxy(p, on)
		proxy.planner = gateway.New(gateway.Options{AddressRanges: network.ExternalIPs[:], ProxyAddresses: on.Addrs, Sockets: proxy})
		return proxy.planner, nil
	case timeline.MembersController:
		return members.New(), nil
	case timeline.PolicyController:
		return policy.New(p.log), nil
	}
	return nil, fmt.Errorf("the tier sim has no controller %s", c)
}

// driver moves a reconcile.Loop, as reconcile.Drive does live.
type driver struct {
	process *process
	thread  *thread
	loop    *reconcile.Loop
	api     reconcile.Dynamic
	// inbox has the events that came during a round, and news means that one of them is more than a canary's.
	inbox        []func()
	news, synced bool
}

func (p *process) drive(planner reconcile.Planner) (*driver, error) {
	d := &driver{process: p, loop: reconcile.NewLoop(planner), news: true}
	var err error
	// The requests go to the embedded API as calls, so the host is never looked up.
	if d.api.API, err = dynamic.NewForConfigAndClient(&rest.Config{Host: "http://api.invalid", QPS: -1}, &http.Client{Transport: d}); err != nil {
		return d, err
	}
	d.thread, p.contacted = p.spawn(d.run), true
	for _, r := range planner.Resources() {
		if err := d.follow(r); err != nil {
			return d, err
		}
	}
	return d, nil
}

func (d *driver) unready() error {
	if !d.synced {
		return errors.New("it has not done its first full sync")
	}
	return nil
}

func (d *driver) tell(noticed bool, event func()) {
	d.inbox, d.news = append(d.inbox, event), d.news || noticed
	d.thread.Wake()
}

func (d *driver) follow(r reconcile.Resource) error {
	api := d.process.seat.w.api
	selector, err := fields.ParseSelector(r.Fields)
	if err != nil {
		return err
	}
	d.process.seat.client.watch(&watch{
		resource: r.Resource, kind: r.Kind,
		selects: func(v *version) bool {
			have := fields.Set{}
			for _, wanted := range selector.Requirements() {
				have[wanted.Field], _, _ = unstructured.NestedString(api.generic(v).Object, strings.Split(wanted.Field, ".")...)
			}
			return selector.Matches(have)
		},
		replace: func(versions []*version) {
			objects, asOf := make([]reconcile.Object, len(versions)), api.generic(api.last).GetResourceVersion()
			for i, v := range versions {
				objects[i] = api.generic(v)
			}
			d.tell(true, func() { d.loop.Replace(r, objects, asOf) })
		},
		event: func(v *version) {
			take := d.loop.Put
			if v.Deleted {
				take = d.loop.Remove
			}
			d.tell(!v.own(), func() { take(r, api.generic(v)) })
		},
	})
	return nil
}

func (d *driver) run(t *thread) error {
	w := d.process.seat.w
	for wait := time.Duration(0); t.idle(wait); {
		events := d.inbox
		t.noticed, d.inbox, d.news = d.news || len(events) == 0, nil, false
		for _, event := range events {
			event()
		}
		for _, err := range d.loop.Round(w.ctx, d, w.wallClock()) {
			if !t.Killed() {
				d.process.log.Warn("will try again", "error", err)
			}
		}
		at, needed := d.loop.Next()
		d.synced = d.synced || d.loop.Listed() && (!needed || !at.IsZero())
		// A round takes some time, or one that always calls for another would stop the clock.
		if wait = time.Hour; needed {
			wait = max(at.Sub(w.wallClock()), wire.Latency)
			d.news = d.news || t.noticed
		}
	}
	return nil
}

// Write implements reconcile.Client.
func (d *driver) Write(ctx context.Context, write reconcile.Write) (reconcile.Object, error) {
	if err := d.process.gap(d.thread); err != nil {
		return nil, err
	}
	if d.process.seat.client.down {
		return nil, errOutage
	}
	return d.api.Write(ctx, write)
}

// RoundTrip implements http.RoundTripper.
func (d *driver) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	d.process.seat.w.api.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}
