package simulated

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/gateway"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/policy"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/network"
)

// addControllers gives each of the timeline's controllers a host beside the nodes, which reaches every pod.
func (w *world) addControllers() error {
	for _, c := range w.job.Timeline.Controllers {
		h := w.addOutside(c.Host(), w.job.Timeline.Nodes[0])
		published := h.net.Router
		h.net.Router = func(to netip.Addr, frame []byte) *wire.Host {
			if within(network.Pods, to) {
				return w.network.NodeOf(to)
			}
			return published(to, frame)
		}
		w.addComponent(c.Host(), w.api.newClient(false), plannerProgram(func(p *process) (reconcile.Planner, error) { return w.plannerOf(c, p, h) }), everyFlow)
	}
	return nil
}

func (w *world) plannerOf(c timeline.Controller, p *process, on *host) (reconcile.Planner, error) {
	switch c {
	case timeline.GatewayController:
		proxy := newProxy(w, p, on)
		proxy.planner = gateway.New(gateway.Options{AddressRanges: network.ExternalIPs[:], ProxyAddresses: on.Addrs, Sockets: proxy})
		return proxy.planner, nil
	case timeline.MembersController:
		return members.New(), nil
	case timeline.PolicyController:
		return policy.New(p.log), nil
	}
	return nil, fmt.Errorf("the tier sim has no controller %s", c)
}

// plannerProgram is the program of a controller that writes API objects.
func plannerProgram(newPlanner func(*process) (reconcile.Planner, error)) func(*process, *thread) error {
	return func(p *process, t *thread) error {
		planner, err := newPlanner(p)
		if err != nil {
			return err
		}
		reconciler, err := t.reconciler(planner)
		if err != nil {
			return err
		}
		runController(t, reconciler.Controller())
		return nil
	}
}

// subsetProgram is the program of the subset controller. Each start draws a seed for the jitter of its retries.
func subsetProgram(job *runner.Job, api cloudapi.API, seed func() uint64) func(*process, *thread) error {
	return func(_ *process, t *thread) error {
		options, schedule, err := provider.Tuning(job)
		if err != nil {
			return err
		}
		options.Seed = seed()
		runController(t, neg.NewWorker(neg.New(gatedCloud{api, t}, options), schedule).Controller())
		return nil
	}
}

func runController(t *thread, controller reconcile.Controller) {
	loop := t.start(controller)
	t.process.notReady = func() error {
		if !loop.Synced() {
			return errors.New("it has not done its first full sync")
		}
		return nil
	}
	t.run(loop)
}

// gatedCloud has a gap before each write.
type gatedCloud struct {
	cloudapi.API
	thread *thread
}

func (c gatedCloud) Submit(ctx context.Context, w cloudapi.Write) (cloudapi.Operation, error) {
	if err := c.thread.gap(); err != nil {
		return cloudapi.Operation{}, err
	}
	return c.API.Submit(ctx, w)
}
