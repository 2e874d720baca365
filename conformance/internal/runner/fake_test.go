package runner_test

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

var errNotFaked = errors.New("the fake substrate has one node, and nothing beside it")

// fake is a substrate with a virtual clock and one node, whose proxy balances new TCP connections to cluster IPs.
type fake struct {
	now   history.Time
	proxy *fakeProxy
	flows []*fakeFlow
	// pods has the name of the pod at each address.
	pods map[netip.Addr]string
	// starving makes all time count as time in which the target got no processor.
	starving bool
	// slowest is the least time between two probes of a flow that is no canary.
	slowest time.Duration
	// brokenAt is when the testbed itself fails, or zero.
	brokenAt history.Time
}

func newFake() *fake {
	f := &fake{pods: map[netip.Addr]string{}}
	f.proxy = &fakeProxy{
		f: f, services: map[string]*corev1.Service{}, slices: map[string]*discoveryv1.EndpointSlice{},
		lag: func(kubeapi.Change) time.Duration { return 0 },
	}
	return f
}

func (*fake) Pauses() []history.Pause { return nil }
func (*fake) Began() time.Time        { return time.Time{} }

// Now never reads the same twice, so that all events are in order.
func (f *fake) Now() history.Time {
	f.now++
	return f.now
}

func (f *fake) Sleep(d time.Duration) {
	for end := f.now + d; f.now < end; {
		f.now += time.Millisecond
		f.proxy.work()
		for _, flow := range f.flows {
			flow.sendIfDue()
		}
	}
}

func (f *fake) Starved() time.Duration {
	if f.starving {
		return f.now
	}
	return 0
}

func (f *fake) Connect(recorder *world.Recorder) (world.Cluster, error) {
	api, err := kubeapi.New(kubeapi.Options{ServiceCIDRs: network.ClusterIPs[:1], OnChange: func(c kubeapi.Change) {
		recorder.Stored(c)
		f.proxy.inbox = append(f.proxy.inbox, event{c, f.now + f.proxy.lag(c)})
	}})
	return world.Bare(api), err
}

func (f *fake) AddNode(string) (world.Node, error) {
	addrs, _, pods := network.NthNode(1)
	return &fakeNode{fakeHost{f, addrs[0]}, pods}, nil
}

func (*fake) AddBalancers(*provider.Provider, int) (world.Balancers, error) { return nil, errNotFaked }
func (*fake) AddOutside(string, world.Node) (world.Host, error)             { return nil, errNotFaked }
func (*fake) AddController(string, *sandbox.Log) (world.Controller, error)  { return nil, errNotFaked }
func (*fake) Boot() error                                                   { return nil }
func (*fake) Evidence([]history.Time) runner.Files                          { return nil }

func (f *fake) Poll() error {
	if f.brokenAt > 0 && f.now > f.brokenAt {
		return errors.New("the testbed has broken")
	}
	return nil
}

type fakeHost struct {
	f    *fake
	addr netip.Addr
}

func (h fakeHost) Addrs() []netip.Addr    { return []netip.Addr{h.addr} }
func (fakeHost) Drops() ([]string, error) { return nil, nil }
func (fakeHost) Remove() error            { return nil }

func (h fakeHost) Open(record history.Flow, _ world.Node) runner.Traffic {
	record.Start, record.End = h.f.Now(), history.Never
	flow := &fakeFlow{f: h.f, record: record}
	h.f.flows = append(h.f.flows, flow)
	return flow
}

type fakeNode struct {
	fakeHost
	pods network.Range
}

func (*fakeNode) Secondary() []netip.Addr     { return nil }
func (n *fakeNode) PodRanges() []netip.Prefix { return n.pods[:1] }
func (*fakeNode) MAC() net.HardwareAddr       { return nil }
func (*fakeNode) Firewall() error             { return nil }
func (*fakeNode) Partition(bool) error        { return errNotFaked }

func (n *fakeNode) AddProcess(string, *sandbox.Log) (world.Process, error) { return n.f.proxy, nil }

func (n *fakeNode) AddPod(config world.PodConfig) (world.Pod, error) {
	addr := n.pods.Addr(0, len(n.f.pods)+2)
	n.f.pods[addr] = config.Object.Name
	return fakePod{fakeHost{n.f, addr}}, nil
}

type fakePod struct{ fakeHost }

func (fakePod) Await() error   { return nil }
func (fakePod) Device() string { return "" }
func (fakePod) Close()         {}

// fakeFlow opens connections, each of which meets its fate at once.
type fakeFlow struct {
	f        *fake
	record   history.Flow
	interval time.Duration
	last     history.Time
}

func (*fakeFlow) Reopen()                         {}
func (fl *fakeFlow) Pace(interval time.Duration)  { fl.interval = interval }
func (fl *fakeFlow) View(use func(*history.Flow)) { use(&fl.record) }
func (fl *fakeFlow) Close()                       { fl.interval, fl.record.End = 0, min(fl.record.End, fl.f.Now()) }

func (fl *fakeFlow) sendIfDue() {
	if fl.interval == 0 || fl.f.now < fl.last+fl.interval || !fl.record.Canary && fl.f.now < fl.last+fl.f.slowest {
		return
	}
	fl.last = fl.f.Now()
	seq := len(fl.record.Probes)
	p := history.Probe{Sent: fl.last, Outcome: history.Refused, Fresh: true, SourcePort: uint16(10000 + seq), Size: timeline.MinSize}
	if backends := fl.f.proxy.backends(fl.record.Addr.Addr()); len(backends) > 0 {
		to := backends[seq%len(backends)]
		p.Outcome, p.Arrivals = history.Answered, []history.Arrival{{
			At: fl.f.Now(), Pod: fl.f.pods[to.Addr()], Protocol: timeline.TCP, Backend: to, Source: netip.AddrPortFrom(fl.record.Client, p.SourcePort),
		}}
	}
	p.Done = fl.f.Now()
	fl.record.Probes = append(fl.record.Probes, p)
}

// fakeProxy is a process whose rules outlive it.
type fakeProxy struct {
	f *fake
	// lag is how long it takes to act on a change.
	lag func(kubeapi.Change) time.Duration
	// notReady and hookError are what its readiness probe and its hooks return.
	notReady, hookError error
	startDeadline       time.Duration
	// hangsAfterRestart makes every start but the first do nothing.
	hangsAfterRestart bool
	// exits says when it ends by itself.
	exits func(*fakeProxy) bool

	starts        int
	running, held bool
	exit          *world.Exit
	inbox         []event
	services      map[string]*corev1.Service
	slices        map[string]*discoveryv1.EndpointSlice
}

type event struct {
	kubeapi.Change
	due history.Time
}

func (p *fakeProxy) work() {
	if p.running && p.exits != nil && p.exits(p) {
		p.running, p.exit = false, &world.Exit{At: p.f.Now(), Status: "exit status 1"}
	}
	if !p.running || p.held || p.hangsAfterRestart && p.starts > 1 {
		return
	}
	p.inbox = slices.DeleteFunc(p.inbox, func(e event) bool {
		if e.due > p.f.now {
			return false
		}
		switch e.Kind {
		case "Service":
			apply(p.services, e.Change)
		case "EndpointSlice":
			apply(p.slices, e.Change)
		}
		return true
	})
}

func apply[T any](objects map[string]*T, c kubeapi.Change) {
	object := new(T)
	if c.Deleted || json.Unmarshal(c.Object, object) != nil {
		delete(objects, c.Name)
	} else {
		objects[c.Name] = object
	}
}

// backends takes every Service to have one port and one slice.
func (p *fakeProxy) backends(clusterIP netip.Addr) (backends []netip.AddrPort) {
	for _, slice := range p.slices {
		service := p.services[slice.Labels[discoveryv1.LabelServiceName]]
		if service == nil || service.Spec.ClusterIP != clusterIP.String() || service.Spec.Ports[0].Name != *slice.Ports[0].Name {
			continue
		}
		for _, e := range slice.Endpoints {
			if *e.Conditions.Ready {
				backends = append(backends, netip.AddrPortFrom(netip.MustParseAddr(e.Addresses[0]), uint16(*slice.Ports[0].Port)))
			}
		}
	}
	return backends
}

func (p *fakeProxy) Start(string, runner.Component) error {
	p.running, p.exit = true, nil
	p.starts++
	return nil
}

func (p *fakeProxy) Stop(bool) error {
	p.running = false
	return nil
}

func (p *fakeProxy) Exited() *world.Exit { return p.exit }
func (p *fakeProxy) Contacted() bool     { return p.running }
func (p *fakeProxy) Ready() error        { return p.notReady }

func (p *fakeProxy) Exec([]string, map[string]string) (string, error) { return "", p.hookError }

func (p *fakeProxy) Gate() world.Gate          { return p }
func (p *fakeProxy) Hold(string, ...string)    { p.held = true }
func (p *fakeProxy) Release(string, ...string) { p.held = false }
func (p *fakeProxy) BreakWatches(string)       { p.held = false }
func (p *fakeProxy) SetDown(down bool)         { p.held = down }
