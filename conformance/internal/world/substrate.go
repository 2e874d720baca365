package world

import (
	"net"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/sandbox"
)

// Substrate is all that a tier implements: nodes, pods, processes, a clock and packets. One serves one world.
//
// The world calls it from one goroutine, and in this order: Connect, AddNode for each node, AddBalancers if there is a
// cloud, AddOutside and AddController for each of those, and Boot. Every name is the timeline's.
type Substrate interface {
	Clock
	// Connect opens the Kubernetes API. From then on, the recorder is told of every version of every object.
	Connect(*Recorder) (Cluster, error)
	AddNode(name string) (Node, error)
	// AddBalancers puts so many of the cloud's balancers in front of all nodes, and hands each to the cloud.
	AddBalancers(cloud *provider.Provider, count int) (Balancers, error)
	// AddOutside adds a host that reaches published addresses by way of a node or, with nil, of the first balancer.
	AddOutside(name string, via Node) (Host, error)
	// AddController makes a place for a program that runs once for the cluster, and that reaches every pod.
	AddController(host string, log *sandbox.Log) (Controller, error)
	// Boot returns once the nodes can take pods.
	Boot() error

	// Poll is called whenever the runner looks at the history. It returns the first failure of the testbed itself.
	Poll() error
	// Evidence returns what only the tier knows, such as the packets near the moments.
	Evidence(around []history.Time) runner.Files
}

// Clock is a world's time.
type Clock interface {
	// Began is the wall-clock time at which Now was zero.
	Began() time.Time
	Now() history.Time
	Sleep(time.Duration)
	// Starved is the time so far for which the target has waited for a processor.
	Starved() time.Duration
	// Pauses lists the spans so far in which the testbed could not run.
	Pauses() []history.Pause
}

// Cluster is a Kubernetes API, with whatever stands behind its Nodes, Pods and EndpointSlices.
// Each write returns once the recorder has its result.
type Cluster interface {
	objects.API
	// PutNode and PutPod make the API say what the object does, as far as a kubelet lets them.
	PutNode(*corev1.Node) error
	PutPod(*corev1.Pod) error
	// SliceController is nil unless Kubernetes itself writes EndpointSlices.
	SliceController() objects.SliceController
	// Unserved lists the requests of the target that the API could not serve.
	Unserved() []string
}

// Network is a network stack.
type Network interface {
	// Addrs has one address for each family.
	Addrs() []netip.Addr
	// Drops lists what its full buffers have dropped.
	Drops() ([]string, error)
}

// Host is a place that flows come from.
type Host interface {
	Network
	// Open prepares a flow. Entry is the node to whose own address an outside host sends, or else nil.
	Open(flow history.Flow, entry Node) runner.Traffic
}

// Node is a machine of the cluster.
type Node interface {
	Host
	// Secondary and PodRanges have one entry for each family.
	Secondary() []netip.Addr
	PodRanges() []netip.Prefix
	MAC() net.HardwareAddr
	// AddPod only begins, so that the pods of one step start together.
	AddPod(PodConfig) (Pod, error)
	// AddProcess makes a place for the components of one slot on the node.
	AddProcess(slot string, log *sandbox.Log) (Process, error)
	// Firewall makes the node drop what conntrack finds invalid. It needs [Netfilter].
	Firewall() error
	// Partition cuts the node off from every other host, or connects it again.
	Partition(cut bool) error
	// Remove destroys a node that has been cut off and has no pods left.
	Remove() error
}

// Reachable is a Node on a tier that has [NodeInsides].
type Reachable interface {
	// Suffer begins or ends a trouble of its kernel.
	Suffer(timeline.Trouble) error
	// Census counts what its kernel holds, flow tables aside.
	Census() (map[string]int, error)
}

// Listening is a Host that can answer probes without a pod.
type Listening interface {
	Listen(name string, ports []timeline.Port) (*traffic.Backend, error)
}

// Surrounded is a Substrate that can have a host beyond the cluster which pods reach.
type Surrounded interface {
	AddNeighbour() (Host, error)
}

// PodConfig is what a pod is made from.
type PodConfig struct {
	// Object has no status yet.
	Object *corev1.Pod
	// Ports are where it answers probes.
	Ports []timeline.Port
	// MTU is zero for the usual one.
	MTU int
	// AddressOf is a removed pod whose addresses it takes, or nil.
	AddressOf Pod
}

// Pod is a client and a backend. Until Await has succeeded, it is no Host.
type Pod interface {
	Host
	// Await returns once the pod has its addresses and answers on its ports. After a runner.ErrPodPending, it may be called again.
	Await() error
	// Device is the name of the node's end of its link, if the tier knows one.
	Device() string
	// Close resets its connections and closes its ports.
	Close()
	// Remove destroys a pod that has been closed. Until then it keeps its link, even without its API object.
	Remove() error
}

// Plugged is a Pod that network plugins may have set up.
type Plugged interface {
	// Unplug has them undo that, as a kubelet does before a pod's object goes.
	Unplug()
}

// Admissible is a Pod on a tier that has no container runtime to run a component's Admission.
type Admissible interface {
	// Admit does that, before Await. Its error wraps runner.ErrPodPending if the pod is refused.
	Admit(by Process) error
}

// Balancers are the cloud's load balancers on the network.
type Balancers interface {
	// Route sends the traffic of the outside hosts behind the cloud to the balancer of this index.
	Route(index int) error
}

// Process is a place in which one program runs, one start after another.
type Process interface {
	Gate() Gate
	// Start runs a component of the job's build of that name. It is also called after the program has exited.
	Start(build string, c runner.Component) error
	// Stop returns once the program has ended. With kill, it gets no chance to tidy up.
	Stop(kill bool) error
	// Exited is nil unless the program has ended by itself since its last start.
	Exited() *Exit
	// Contacted reports whether the program has turned to the API since its last start.
	Contacted() bool
	// Ready runs the program's readiness probe once, if it has one.
	Ready() error
	// Exec runs a command beside the program, with its environment and these further variables, and returns its output.
	Exec(command []string, variables map[string]string) (string, error)
}

// Controller is a process with a network of its own, whose addresses may change at each start.
type Controller interface {
	Process
	Network
}

// Exit says how a program ended by itself.
type Exit struct {
	At history.Time
	// Status is such as "exit status 1". It is empty if an interruption that the scenario asked for killed the program.
	Status string
	// Output is the end of what it wrote.
	Output string
	// Reason is set if the tier itself gave the program cause.
	Reason history.ExitReason
}

// Gate is one process's way to the API. Names are "namespace/name", and none means all.
type Gate interface {
	Hold(resource string, names ...string)
	Release(resource string, names ...string)
	// BreakWatches drops the held events, and makes the client list again.
	BreakWatches(resource string)
	SetDown(down bool)
}

// Measured is a Process on a tier that can tell what its last start has cost.
type Measured interface {
	Usage() (cpu time.Duration, peakMemory int64)
}

// Interruptible is a Process on a tier that has [InterruptedWrites].
type Interruptible interface {
	// Interrupt makes one of the coming writes go wrong. It forgets a deadly one once so many stops have come first.
	Interrupt(in timeline.Interrupt, stops int)
}
