package policy

import (
	"flag"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	controller "github.com/throughline/throughline/controlplane/policy"
	"github.com/throughline/throughline/controlplane/policy/policytest"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/internal/kernel"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true") // rapid defines both
	m.Run()
}

// The node under test is "a". It has the pods with even numbers, each on the device of its number plus firstDevice.
const (
	loopback    = 1
	uplink      = 2
	firstDevice = 10
	// self stands for the node, and stranger for a host that is no pod.
	self, stranger = 200, 201
)

var quiet = slog.New(slog.DiscardHandler)

func isLocal(i int) bool { return i < self && i%2 == 0 }

// kernels is a proxy's maps, with the programs of policy beside them.
type kernels struct {
	proxy *kernel.Machine
	*Machine
}

func loadKernels(limits Limits) (k kernels, err error) {
	if k.proxy, err = kernel.NewMachine(kernel.Defaults(), true); err == nil {
		k.Machine, err = NewMachine(&k.proxy.State, limits)
	}
	return k, err
}

var smallLimits = Limits{Addresses: 32, Rules: 256, Members: 1 << 14, Connections: 1024, Datagrams: 4}

var sharedKernels = sync.OnceValues(func() (kernels, error) { return loadKernels(smallLimits) })

// rig is a node with its agent, a controller, and an API between them.
type rig struct {
	kernels
	t                   rapid.TB
	api                 *policytest.API
	controller, process *policytest.Process
	agent               *Agent
	datapath            *kernel.Datapath
	routes              map[netip.Addr]int
	now                 time.Duration
	// writes counts those to maps and files.
	writes int
	ports  uint16
}

func newRig(t rapid.TB) *rig {
	k, err := sharedKernels()
	return rigOn(t, k, err)
}

func rigOn(t rapid.TB, k kernels, err error) *rig {
	if err != nil {
		t.Fatalf("these tests need root: %+v", err)
	}
	r := &rig{kernels: k, t: t, api: policytest.NewAPI(), routes: map[netip.Addr]int{}}
	r.check(k.proxy.Reset())
	r.check(k.Reset())
	node := kernel.Node{Devices: []kernel.Device{{Index: loopback}, {Index: uplink, Uplink: true}}, Addresses: policytest.Addrs(self)}
	for i := 0; i < policytest.Pods; i += 2 {
		node.Devices = append(node.Devices, kernel.Device{Index: firstDevice + i})
		for _, addr := range policytest.Addrs(i) {
			r.routes[addr] = firstDevice + i
		}
	}
	r.datapath, err = k.proxy.Open(kernel.Defaults())
	r.check(err)
	r.check(r.datapath.SetNode(node))
	r.check(r.datapath.Activate())
	r.Gate = func() error {
		r.writes++
		return nil
	}
	r.controller = r.api.Start(controller.New(quiet))
	r.restart()
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

// restart starts another agent over the same maps and files.
func (r *rig) restart() {
	if r.process != nil {
		r.process.Stop()
	}
	var err error
	r.agent, err = r.Start("a", quiet)
	r.check(err)
	r.process = r.api.Start(r.agent)
	r.process.Enqueue(r.agent.SetRoutes(r.routes))
}

func (r *rig) settle(late ...reconcile.Resource) {
	r.t.Helper()
	r.check(r.controller.Settle())
	r.check(r.process.Settle(late...))
}

// with makes the cluster one in which every pod is in namespace x and has its number as the label n, under the policies.
func (r *rig) with(specs ...string) *rig {
	r.t.Helper()
	for i := range policytest.Pods {
		r.api.Put(policytest.Pod(i, "x", map[string]string{"n": fmt.Sprint(i)}))
	}
	for i, spec := range specs {
		r.api.Put(policytest.Policy("x", fmt.Sprint("p", i), spec))
	}
	r.settle()
	return r
}

func (r *rig) wait(d time.Duration) {
	r.now += d
	r.check(r.proxy.SetClock(r.now))
}

// carries reports whether a frame gets from one host to another, as far as this node has a say.
func (r *rig) carries(from, to int, frame []byte) (passes bool) {
	r.t.Helper()
	var err error
	entered := uplink
	passes = true
	if from == self {
		entered = 0
	} else if isLocal(from) {
		entered = firstDevice + from
		passes, err = r.FromPod(entered, frame)
	}
	if err == nil && passes && isLocal(to) {
		passes, err = r.ToPod(firstDevice+to, entered, frame)
	}
	r.check(err)
	return passes
}

// call is a connection between two hosts.
type call struct {
	policytest.Packet
	from, to int
}

// call returns a first packet from a port that has not been used.
func (r *rig) call(family, from, to int, protocol corev1.Protocol, port int32) call {
	r.ports++
	return call{policytest.Packet{
		Protocol: protocol, Flags: "S",
		From: netip.AddrPortFrom(policytest.Addrs(from)[family], 1024+r.ports%60000), To: netip.AddrPortFrom(policytest.Addrs(to)[family], uint16(port)),
	}, from, to}
}

func (c call) reply() call            { return call{c.Reply(), c.to, c.from} }
func (c call) with(flags string) call { return call{c.With(flags), c.from, c.to} }

func (r *rig) passes(c call) bool { return r.carries(c.from, c.to, c.Frame()) }

func (r *rig) expect(want bool, what string, calls ...call) {
	r.t.Helper()
	for _, c := range calls {
		if r.passes(c) != want {
			r.t.Fatalf("%s: %+v passes: %t", what, c.Packet, !want)
		}
	}
}

// snapshot is all that agents have written.
func (r *rig) snapshot() string {
	state, err := r.Read()
	r.check(err)
	files := map[string]string{}
	for name, data := range r.files {
		files[name] = string(data)
	}
	return fmt.Sprintf("%+v\n%v", state, files)
}
