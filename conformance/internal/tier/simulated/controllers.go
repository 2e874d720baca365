package simulated

import (
	"context"
	"errors"
	"net/netip"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/gateway"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/policy"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// controller is a component with a host beside the nodes.
type controller struct {
	*component
	world.Network
}

func (s *substrate) AddController(name string, log *sandbox.Log) (world.Controller, error) {
	everyFlow := func(*history.Flow) bool { return true }
	if name == history.CloudHost {
		return controller{component: s.addComponent(name, log, s.api.newClient(false), subsetProgram(s.job, s.cloud.provider, s.random.Uint64), everyFlow)}, nil
	}
	h := s.addOutside(s.nodes[0])
	published := h.net.Router
	h.net.Router = func(to netip.Addr, frame []byte) *wire.Host {
		if within(network.Pods, to) {
			return s.network.NodeOf(to)
		}
		return published(to, frame)
	}
	return controller{s.addComponent(name, log, s.api.newClient(false), plannerProgram(h), everyFlow), h}, nil
}

// plannerProgram is the program of a controller that writes API objects.
func plannerProgram(on *host) program {
	return func(p *process, t *thread) error {
		var planner reconcile.Planner
		switch spec := p.component.spec; {
		case spec.Has(timeline.GatewayRole):
			proxy := newProxy(p, on)
			proxy.planner = gateway.New(gateway.Options{AddressRanges: network.ExternalIPs[:], ProxyAddresses: on.addrs, Sockets: proxy})
			planner = proxy.planner
		case spec.Has(timeline.MembersRole):
			planner = members.New()
		default:
			planner = policy.New(p.log)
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
func subsetProgram(job *runner.Job, api cloudapi.API, seed func() uint64) program {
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
