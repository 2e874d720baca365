package checks_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/internal/rules"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/scenarios/timeline"
)

// scene writes a history by hand. The Service "dns" has port 53, with the TCP
// backends t1 and t2 and the UDP backends u1 and u2. Pods with 1 in their name are on node a.
type scene struct {
	t       *testing.T
	h       *history.History
	book    *objects.Book
	now     history.Time
	service timeline.Service
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, book: objects.NewBook(), h: &history.History{Features: timeline.Features(), Steps: []history.Step{{}}}}
	s.lack(timeline.FeatureSocketBalancing)
	for i, h := range []history.Host{
		{Name: "a", Kind: history.Node, Node: "a"}, {Name: "b", Kind: history.Node, Node: "b"},
		{Name: "outside", Kind: history.Outside, Node: "a"}, {Name: "client", Kind: history.Pod, Node: "a"},
		{Name: "t1", Kind: history.Pod, Node: "a"}, {Name: "t2", Kind: history.Pod, Node: "b"},
		{Name: "u1", Kind: history.Pod, Node: "a"}, {Name: "u2", Kind: history.Pod, Node: "b"},
		{Name: "stranger", Kind: history.Pod, Node: "b"},
	} {
		h.Addrs = []netip.Addr{netip.AddrFrom4([4]byte{198, 19, 0, byte(i + 1)})}
		s.h.Hosts = append(s.h.Hosts, h)
		s.book.AddHost(h)
	}
	s.edit(func(dns *timeline.Service) {
		*dns = timeline.Service{
			Name: "dns", Type: timeline.LoadBalancer, Families: []timeline.Family{timeline.IPv4},
			Ports: []timeline.Port{portFor(timeline.TCP), portFor(timeline.UDP)},
		}
	})
	s.list(timeline.TCP, ready("t1", "t2")...)
	s.list(timeline.UDP, ready("u1", "u2")...)
	return s
}

func portFor(protocol timeline.Protocol) timeline.Port {
	return timeline.Port{Name: string(protocol), Protocol: protocol, Port: 53}
}

func ready(pods ...string) (endpoints []timeline.Endpoint) {
	for _, pod := range pods {
		endpoints = append(endpoints, timeline.Endpoint{Pod: pod, State: timeline.Ready})
	}
	return endpoints
}

func (s *scene) tick() history.Time {
	s.now += time.Millisecond
	return s.now
}

func (s *scene) store(version, kind, name string, object any) {
	body, err := json.Marshal(object)
	if err != nil {
		s.t.Fatal(err)
	}
	ref := timeline.ObjectRef{APIVersion: version, Kind: kind, Namespace: timeline.Namespace, Name: name}
	s.h.Objects = append(s.h.Objects, history.Object{ObjectRef: ref, At: s.tick(), Body: body})
}

func (s *scene) edit(change func(*timeline.Service)) {
	change(&s.service)
	s.store("v1", "Service", "dns", s.book.Service(s.service))
}

func (s *scene) list(protocol timeline.Protocol, endpoints ...timeline.Endpoint) {
	s.store("discovery.k8s.io/v1", "EndpointSlice", string(protocol), s.book.Slice(timeline.Slice{
		Service: "dns", Family: timeline.IPv4, Ports: []timeline.Port{portFor(protocol)}, Endpoints: endpoints,
	}))
}

func (s *scene) lack(feature timeline.Feature) {
	s.h.Features = slices.DeleteFunc(s.h.Features, func(f timeline.Feature) bool { return f == feature })
}

func (s *scene) fault(kind history.FaultKind, host string) {
	s.h.Faults = append(s.h.Faults, history.Fault{Kind: kind, Host: host, Start: s.tick(), End: history.Never})
}

// step begins a step of the timeline, which lasts until the next probe.
func (s *scene) step(waivers ...timeline.Waiver) {
	now := s.tick()
	s.h.Timeline.Steps = append(s.h.Timeline.Steps, timeline.Step{Waivers: waivers})
	s.h.Steps = append(s.h.Steps, history.Step{Start: now, Applied: now, End: now + time.Millisecond})
}

func (s *scene) addr(host string) netip.Addr {
	return s.book.NodeAddr(host, timeline.Primary, timeline.IPv4)
}

// open starts the scene's one flow, held to the present state.
func (s *scene) open(from string, via timeline.Exposure, protocol timeline.Protocol, mode timeline.Mode) {
	to := timeline.Destination{Via: via, Service: "dns", Family: timeline.IPv4, Protocol: protocol, Port: 53}
	if via == timeline.NodePort || via == timeline.HealthCheck {
		to.Node = "a"
	}
	addr, err := s.book.Resolve(to)
	if err != nil {
		s.t.Fatal(err)
	}
	s.h.Flows = []history.Flow{{
		Flow: timeline.Flow{Name: "flow", From: from, To: to, Mode: mode}, Client: s.addr(from), Addr: addr, Start: s.tick(), End: history.Never,
	}}
	s.settle()
}

func (s *scene) settle() { s.h.Flows[0].Marks = append(s.h.Flows[0].Marks, history.Mark{At: s.tick()}) }

func (s *scene) missDeadline() {
	s.h.Flows[0].Marks = append(s.h.Flows[0].Marks, history.Mark{At: s.tick(), Missed: true})
}

// send adds probes, each named by its outcome or by the pod that answers it, and returns the last.
func (s *scene) send(results ...string) *history.Probe {
	f := &s.h.Flows[0]
	for _, result := range results {
		p := history.Probe{Sent: s.tick(), Done: s.tick(), Outcome: history.Outcome(result), Fresh: f.Fresh() || len(f.Probes) == 0}
		if slices.ContainsFunc(s.h.Hosts, func(h history.Host) bool { return h.Name == result }) {
			p.Outcome, p.Arrivals = history.Answered, []history.Arrival{{
				At: p.Done, Pod: result, Protocol: f.To.Protocol, Backend: netip.AddrPortFrom(s.addr(result), 53), Source: netip.AddrPortFrom(f.Client, 1),
			}}
		}
		f.Probes = append(f.Probes, p)
	}
	return &f.Probes[len(f.Probes)-1]
}

// verdict returns the broken promises, or "doubt", or "".
func (s *scene) verdict() (string, rules.Judgement) {
	j := checks.Judge(s.h)
	var broken []timeline.Promise
	for _, v := range j.Violations {
		broken = append(broken, v.Promise)
	}
	switch broken = slices.Compact(broken); {
	case len(broken) == 1:
		return string(broken[0]), j
	case len(broken) > 1:
		return "several", j
	case len(j.Doubts) > 0:
		return "doubt", j
	}
	return "", j
}
