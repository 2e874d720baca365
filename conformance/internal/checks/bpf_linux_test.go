package checks_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/oracle"
	controller "github.com/throughline/throughline/controlplane/policy"
	"github.com/throughline/throughline/controlplane/policy/policytest"
	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/datapath/policy"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Hosts are numbered: first the pods, which take turns on the two nodes, and then the nodes.
const (
	hosts       = policytest.Pods + 2
	uplink      = 2
	firstDevice = 10
)

var quiet = slog.New(slog.DiscardHandler)

func isPod(i int) bool { return i < policytest.Pods }

func hostOf(i int) history.Host {
	node := string(rune('a' + i%2))
	if isPod(i) {
		return history.Host{Name: fmt.Sprint("pod-", i), Kind: history.Pod, Node: node, Addrs: policytest.Addrs(i)}
	}
	return history.Host{Name: node, Kind: history.Node, Node: node, Addrs: policytest.Addrs(i)}
}

// bpfNode is a node with the real programs.
type bpfNode struct {
	*policy.Machine
	survey datapath.Node
	routes map[netip.Addr]int
}

func (n *bpfNode) Survey() (datapath.Node, error)              { return n.survey, nil }
func (*bpfNode) Serve(string, http.Handler) (io.Closer, error) { return nil, errors.ErrUnsupported }

func newBPFNode(t *testing.T, number int) *bpfNode {
	n := &bpfNode{routes: map[netip.Addr]int{}, survey: datapath.Node{Addresses: policytest.Addrs(policytest.Pods + number)}}
	for i := number; isPod(i); i += 2 {
		for _, addr := range policytest.Addrs(i) {
			n.routes[addr] = firstDevice + i
		}
	}
	settings, err := datapath.ParseSettings(nil)
	if err != nil {
		t.Fatal(err)
	}
	proxy, err := datapath.NewMachine(settings.Sizes(), true)
	if err != nil {
		t.Fatalf("this test needs root: %v", err)
	}
	t.Cleanup(func() { _ = proxy.Close() })
	if err = datapath.NewAgent(datapath.Surroundings{Host: n, Log: quiet}).Open(proxy, settings); err == nil {
		n.Machine, err = policy.NewMachine(&proxy.State, policy.CompactLimits())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	return n
}

// carry puts a frame through the programs on its way.
func carry(t *rapid.T, nodes [2]*bpfNode, from, to int, frame []byte) bool {
	passes, entered, err := true, datapath.FromNode, error(nil)
	if isPod(from) {
		entered = firstDevice + from
		passes, err = nodes[from%2].FromPod(entered, frame)
	}
	if from%2 != to%2 {
		entered = uplink
	}
	if err == nil && passes && isPod(to) {
		passes, err = nodes[to%2].ToPod(firstDevice+to, entered, frame)
	}
	if err != nil {
		t.Fatal(err)
	}
	return passes
}

func modelOf(t *rapid.T, api *policytest.API) *checks.Model {
	h := &history.History{Features: timeline.Features(), Timeline: timeline.Timeline{Controllers: []timeline.Controller{timeline.PolicyController}}}
	for i := range hosts {
		h.Hosts = append(h.Hosts, hostOf(i))
	}
	for _, kind := range []string{"Namespace", "Pod", "NetworkPolicy"} {
		for _, o := range api.List(kind) {
			body, _ := o.MarshalJSON() // it came from JSON
			ref := timeline.ObjectRef{APIVersion: o.GetAPIVersion(), Kind: kind, Namespace: o.GetNamespace(), Name: o.GetName()}
			h.Objects = append(h.Objects, history.Object{ObjectRef: ref, Body: body})
		}
	}
	model := checks.NewModel(h)
	if err := model.Update(); err != nil {
		t.Fatal(err)
	}
	return model
}

// The controller, the agent and the programs share no code with the checks' reading of NetworkPolicy.
func TestBPFAgreesWithTheChecksOnRandomPolicies(t *testing.T) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true") // rapid defines both
	nodes, answers := [2]*bpfNode{newBPFNode(t, 0), newBPFNode(t, 1)}, map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		api := policytest.NewAPI()
		api.Populate(t)
		processes := []*policytest.Process{api.Start(controller.New(quiet))}
		for i, n := range nodes {
			if err := n.Reset(); err != nil {
				t.Fatal(err)
			}
			agent, err := n.Start(hostOf(i).Node, quiet)
			if err != nil {
				t.Fatal(err)
			}
			processes = append(processes, api.Start(agent))
			processes[i+1].Enqueue(agent.SetRoutes(n.routes))
		}
		source, luck := uint16(1024), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed of the probes"), 0))
		for range 2 {
			for _, p := range processes {
				if err := p.Settle(); err != nil {
					t.Fatal(err)
				}
			}
			model := modelOf(t, api)
			for pair := range hosts * hosts {
				from, to, family := pair/hosts, pair%hosts, luck.IntN(2)
				for _, protocol := range policytest.Protocols {
					port := policytest.Ports[luck.IntN(len(policytest.Ports))]
					source++
					request := policytest.Packet{
						Protocol: protocol, Flags: "S",
						From: netip.AddrPortFrom(policytest.Addrs(from)[family], source), To: netip.AddrPortFrom(policytest.Addrs(to)[family], uint16(port)),
					}
					passes := carry(t, nodes, from, to, request.Frame())
					answers[passes]++
					compare(t, model, from, to, request, passes)
					if passes && !carry(t, nodes, to, from, request.Reply().Frame()) {
						t.Fatalf("the reply to %+v was dropped", request)
					}
				}
			}
			api.Put(policytest.RandomPod(t, rapid.IntRange(0, policytest.Pods-1).Draw(t, "pod")))
			api.Put(policytest.RandomPolicy(t))
		}
	})
	t.Logf("%d connections were allowed, and %d denied", answers[true], answers[false])
	if answers[false] < answers[true]/20 {
		t.Error("too few are denied for the test to mean much")
	}
}

func compare(t *rapid.T, model *checks.Model, from, to int, request policytest.Packet, passes bool) {
	family := map[bool]timeline.Family{true: timeline.IPv4, false: timeline.IPv6}[request.To.Addr().Is4()]
	e := model.Expect(&history.Flow{Client: request.From.Addr(), Addr: request.To, Flow: timeline.Flow{
		From: hostOf(from).Name, To: timeline.Destination{Via: timeline.Direct, Pod: hostOf(to).Name, Family: family, Protocol: timeline.Protocol(request.Protocol)},
	}}, oracle.At(0))
	// The checks leave one case open: a pod's way to its own node.
	open := !isPod(to) && from%2 == to%2
	if may, must := e.New[request.To], !e.MayFail; passes != may || may != must && !open {
		t.Fatalf("%+v passes: %t, and the checks say that it may: %t, and must: %t", request, passes, may, must)
	}
}
