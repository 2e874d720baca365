package checks_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/scenarios/timeline"
)

const sceneDrain = 30 * time.Second

// cloudScene writes the history of a run with a cloud. It begins at rest: the
// Service "app" has the members a1, a2 and a3 out of four nodes, at a limit of
// three, and the pods p1 on a1 and p2 on a2. A node's zone is its first letter.
type cloudScene struct {
	t       *testing.T
	h       *history.History
	book    *objects.Book
	now     history.Time
	service timeline.Service
	members map[string]bool
}

func newCloudScene(t *testing.T) *cloudScene {
	c := &cloudScene{t: t, book: objects.NewBook(), members: map[string]bool{}, h: &history.History{
		Timeline:  timeline.Timeline{Cloud: &timeline.Cloud{Drain: timeline.Duration(sceneDrain)}, Outside: []timeline.Outside{{Name: "client"}}},
		Features:  timeline.Features(),
		Cloud:     &history.Cloud{Strategy: "steady"},
		Steps:     []history.Step{{}},
		Processes: []history.Process{{Node: history.CloudHost, Start: 20 * time.Millisecond, End: history.Never}},
	}}
	c.host("client", history.Outside, "")
	c.join("a1", "a2", "a3", "a4")
	c.host("p1", history.Pod, "a1")
	c.host("p2", history.Pod, "a2")
	ports := []timeline.Port{{Name: "tcp", Protocol: timeline.TCP, Port: 80}, {Name: "udp", Protocol: timeline.UDP, Port: 80}}
	c.service = timeline.Service{Name: "app", Type: timeline.LoadBalancer, Families: []timeline.Family{timeline.IPv4}, Ports: ports}
	c.putService()
	c.put("discovery.k8s.io/v1", "EndpointSlice", timeline.Namespace, "app", c.book.Slice(timeline.Slice{
		Name: "app", Service: "app", Family: timeline.IPv4, Ports: ports,
		Endpoints: []timeline.Endpoint{{Pod: "p1", State: timeline.Ready}, {Pod: "p2", State: timeline.Ready}},
	}))
	c.now += time.Second
	c.do(history.Attach, "a1", "a2", "a3")
	c.settle()
	return c
}

func (c *cloudScene) tick() history.Time {
	c.now += time.Millisecond
	return c.now
}

func (c *cloudScene) host(name string, kind history.HostKind, node string) {
	h := history.Host{Name: name, Kind: kind, Node: node, Addrs: []netip.Addr{netip.AddrFrom4([4]byte{198, 18, 0, byte(1 + len(c.h.Hosts))})}}
	c.h.Hosts = append(c.h.Hosts, h)
	c.book.AddHost(h)
}

func (c *cloudScene) addr(host string) netip.Addr {
	return c.book.NodeAddr(host, timeline.Primary, timeline.IPv4)
}

func (c *cloudScene) put(version, kind, namespace, name string, object any) {
	body, err := json.Marshal(object)
	if err != nil {
		c.t.Fatal(err)
	}
	c.h.Objects = append(c.h.Objects, history.Object{ObjectRef: timeline.ObjectRef{APIVersion: version, Kind: kind, Namespace: namespace, Name: name}, At: c.tick(), Body: body})
}

func (c *cloudScene) putService() {
	c.put("v1", "Service", timeline.Namespace, "app", c.book.Service(c.service))
}

func (c *cloudScene) putNode(state timeline.NodeState) {
	state.Zone = state.Name[:1]
	c.put("v1", "Node", "", state.Name, c.book.CloudNode(state, []netip.Prefix{netip.MustParsePrefix("198.19.0.0/24")}))
}

func (c *cloudScene) join(nodes ...string) {
	for _, name := range nodes {
		c.host(name, history.Node, name)
		c.putNode(timeline.NodeState{Name: name})
	}
}

func (c *cloudScene) drain(nodes ...string) {
	for _, name := range nodes {
		c.putNode(timeline.NodeState{Name: name, Draining: true})
	}
}

func (c *cloudScene) partition(node string) {
	c.h.Faults = append(c.h.Faults, history.Fault{Kind: history.Partitioned, Host: node, Start: c.tick(), End: history.Never})
}

// begin starts an operation on nodes of one zone, which stays in flight.
func (c *cloudScene) begin(verb string, nodes ...string) *history.Operation {
	ops := &c.h.Cloud.Operations
	*ops = append(*ops, history.Operation{Balancer: "lb", Verb: verb, Zone: nodes[0][:1], Nodes: nodes, Start: c.tick(), End: history.Never})
	return &(*ops)[len(*ops)-1]
}

// do carries an operation out.
func (c *cloudScene) do(verb string, nodes ...string) *history.Operation {
	op := c.begin(verb, nodes...)
	for _, node := range nodes {
		c.members[node] = true
		if verb == history.Detach {
			delete(c.members, node)
		}
	}
	b := history.Balancer{Service: "default/app", HealthPort: history.NodeHealthPort}
	for _, node := range slices.Sorted(maps.Keys(c.members)) {
		b.Groups = append(b.Groups, history.Group{Zone: node[:1], Members: []history.Member{{Node: node, Healthy: true}}})
	}
	c.put(history.BalancerVersion, history.BalancerKind, "", "lb", b)
	op.End = c.now
	return op
}

// replace swaps a member that drains for a4.
func (c *cloudScene) replace(node string) {
	c.drain(node)
	c.do(history.Detach, node)
	c.do(history.Attach, "a4")
}

// settle ends a step, holds every flow to its outcome, and begins the next.
func (c *cloudScene) settle() {
	step := &c.h.Steps[len(c.h.Steps)-1]
	step.Applied = c.tick()
	mark := history.Mark{At: c.tick()}
	for i := range c.h.Flows {
		c.h.Flows[i].Marks = append(c.h.Flows[i].Marks, mark)
	}
	step.End = c.tick()
	c.h.Steps = append(c.h.Steps, history.Step{Start: c.tick(), Applied: history.Never, End: history.Never})
}

// sceneFlow sends a probe by way of a node, which may be none. It reaches the pod, or has the outcome named.
type sceneFlow func(node, podOrOutcome string)

// flow opens a flow, whose first probe reaches p1 by way of the node.
func (c *cloudScene) flow(protocol timeline.Protocol, mode timeline.Mode, node string) sceneFlow {
	to := timeline.Destination{Via: timeline.LoadBalancer, Service: "app", Family: timeline.IPv4, Protocol: protocol, Port: 80}
	addr, err := c.book.Resolve(to)
	if err != nil {
		c.t.Fatal(err)
	}
	i := len(c.h.Flows)
	c.h.Flows = append(c.h.Flows, history.Flow{Flow: timeline.Flow{Name: fmt.Sprint("flow", i), From: "client", To: to, Mode: mode}, Client: c.addr("client"), Addr: addr})
	send := func(node, result string) {
		f := &c.h.Flows[i]
		p := history.Probe{Sent: c.tick(), Entry: node, Entered: c.tick(), Done: c.tick(), Outcome: history.Outcome(result), SourcePort: 1024, Fresh: len(f.Probes) == 0 || mode == timeline.New}
		if strings.HasPrefix(result, "p") {
			arrival := history.Arrival{At: p.Entered, Pod: result, Protocol: protocol, Backend: netip.AddrPortFrom(c.addr(result), 80), Source: netip.AddrPortFrom(f.Client, 1024)}
			p.Outcome, p.Arrivals = history.Answered, []history.Arrival{arrival}
		}
		f.Probes = append(f.Probes, p)
	}
	send(node, "p1")
	c.settle()
	return send
}

// expect judges the history. It wants no violation, or only ones that start with "PROMISE: " and have the text.
func (c *cloudScene) expect(want string) map[string]float64 {
	c.t.Helper()
	c.settle()
	c.h.Steps = c.h.Steps[:len(c.h.Steps)-1]
	j := checks.Judge(c.h)
	promise, text, _ := strings.Cut(want, ": ")
	if want != "" && len(j.Violations) == 0 || slices.ContainsFunc(j.Violations, func(v history.Violation) bool {
		return string(v.Promise) != promise || !strings.Contains(v.Message, text)
	}) {
		c.t.Errorf("got %+v, want %q", j.Violations, want)
	}
	figures := map[string]float64{}
	for _, f := range j.Figures {
		figures[f.Name] = f.Value
	}
	return figures
}
