package simulated

import (
	"errors"
	"net/netip"

	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/datapath/policy"
)

// agent is the program of the native agent on one node.
type agent struct {
	machine
	nodeName     string
	clusterCIDRs []netip.Prefix
	seed         uint64
	// host is the node as a process sees it, and routes gives the device of each pod's addresses.
	host   func(*process) datapath.Host
	routes func() map[netip.Addr]int
	// setClock brings the programs' clock up to date, and fail reports a fault of the testbed.
	setClock func()
	fail     func(error)

	// onDevices tell the present process that devices have changed.
	onDevices []func()
	// admitters are the parts of the present process that a new pod must pass.
	admitters []admitter
}

type admitter struct {
	loop  *reconcile.Loop
	admit func(datapath.Pod) error
}

// admit asks each part in its own loop, and tells the first refusal, or nil once all have agreed.
func (a *agent) admit(pod datapath.Pod, tell func(error)) {
	if len(a.admitters) == 0 || a.policy != nil && len(a.admitters) == 1 {
		tell(errors.New("the agent is starting"))
		return
	}
	var ask func(rest []admitter)
	ask = func(rest []admitter) {
		rest[0].loop.Post(func() {
			if err := rest[0].admit(pod); err != nil || len(rest) == 1 {
				tell(err)
			} else {
				ask(rest[1:])
			}
		})
	}
	ask(a.admitters)
}

func (a *agent) devicesChanged() {
	for _, notify := range a.onDevices {
		notify()
	}
}

// followDevices has the thread's loop take in each change of the node's devices.
func (a *agent) followDevices(t *thread, loop *reconcile.Loop, follow func()) {
	a.onDevices = append(a.onDevices, loop.Trigger(func() {
		t.count()
		follow()
	}))
}

func (a *agent) run(p *process, t *thread) error {
	settings, err := settingsOf(p.component.spec)
	if err != nil {
		return err
	}
	p.cleanup = append(p.cleanup, func() { a.onDevices, a.admitters = nil, nil })
	proxy := datapath.NewAgent(datapath.Surroundings{Host: a.host(p), NodeName: a.nodeName, ClusterCIDRs: a.clusterCIDRs, Seed: a.seed, Log: p.log})
	controller := proxy.Controller()
	sweep := controller.Upkeep
	controller.Upkeep = func() {
		a.setClock()
		sweep()
	}
	loop := t.start(controller)
	a.followDevices(t, loop, proxy.FollowNode)
	a.proxy.Gate = t.gap
	a.setClock()
	if err := proxy.Open(a.proxy, settings); err != nil {
		return err
	}
	a.admitters = append(a.admitters, admitter{loop, func(datapath.Pod) error { return proxy.Admit() }})
	if a.policy != nil {
		p.spawn(a.runPolicy)
	}
	t.run(loop)
	return nil
}

// inspect answers one of the agent's queries.
func (a *agent) inspect(query string) (string, error) {
	a.setClock()
	if query == "policies" && a.policy != nil {
		return a.policy.Describe()
	}
	return a.proxy.Inspect(query)
}

// runPolicy is the part of the agent that enforces network policy.
func (a *agent) runPolicy(t *thread) error {
	a.policy.Gate = t.gap
	planner, err := a.policy.Start(a.nodeName, t.process.log)
	if err != nil {
		return err
	}
	reconciler, err := t.reconciler(planner)
	if err != nil {
		return err
	}
	t.process.notReady = func() error {
		if !planner.Synced() {
			return errors.New("it waits for the first full sync of network policy")
		}
		return nil
	}
	controller := reconciler.Controller()
	controller.UpkeepInterval = policy.SweepInterval
	controller.Upkeep = func() {
		a.setClock()
		a.fail(a.policy.Sweep())
	}
	loop := t.start(controller)
	readRoutes := func() { reconciler.Enqueue(planner.SetRoutes(a.routes())) }
	readRoutes()
	a.followDevices(t, loop, readRoutes)
	a.admitters = append(a.admitters, admitter{loop, func(pod datapath.Pod) error {
		readRoutes()
		keys, err := planner.Admit(pod)
		reconciler.Enqueue(keys)
		return err
	}})
	t.run(loop)
	return nil
}
