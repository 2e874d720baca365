package world

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Ability is something that a timeline may ask of a tier, and that not every tier has.
type Ability string

// The abilities.
const (
	IPv6 Ability = "IPv6"
	// PathMTU is a pod behind a narrow link.
	PathMTU          Ability = "path MTU"
	MalformedPackets Ability = "malformed packets"
	// ChosenAddresses is a pod that takes the address of an earlier one.
	ChosenAddresses Ability = "chosen addresses"
	// DeletedPods is a pod that keeps its link after its API object is gone.
	DeletedPods Ability = "deleted pods"
	// LateNodes join the cluster during a step.
	LateNodes Ability = "late nodes"
	// NoKubelet is starting and stopping things on a node that is cut off or not ready.
	NoKubelet Ability = "no kubelet"
	// BareObjects are Pods and Nodes with nothing behind them.
	BareObjects Ability = "bare objects"
	// EmptyDeletion is deleting a Namespace, but not what is in it.
	EmptyDeletion Ability = "deleting a Namespace alone"
	// NodeGates is disturbing the way from a node's target to the API.
	NodeGates         Ability = "node gates"
	Inspections       Ability = "inspections"
	InterruptedWrites Ability = "interrupted writes"
	// RealSockets are a kernel's, for TLS and for what else the simulated hosts cannot speak.
	RealSockets Ability = "real sockets"
	// Netfilter is a kernel's own connection tracking and filtering.
	Netfilter Ability = "netfilter"
	// NodeInsides is a node that is [Reachable], and Reboots one whose pods outlast a reboot.
	NodeInsides Ability = "the insides of a node"
	Reboots     Ability = "reboots"
)

// Limits says what a tier cannot do.
type Limits struct {
	// Lacks gives the reason, for the report, for each ability that the tier does not have.
	Lacks map[Ability]string
	// PodsPerNode is zero for no limit.
	PodsPerNode int
}

// Unsupported says why the tier cannot play the timeline, or is empty.
func (l Limits) Unsupported(t *timeline.Timeline) string {
	d := demands{t: t, pods: map[string]int{}, cut: map[string]bool{}, notReady: map[string]bool{}}
	d.when(slices.Contains(t.Needs(), timeline.FeatureIPv6), IPv6)
	d.when(t.Cloud != nil && len(t.Cloud.Late) > 0, LateNodes)
	for a := range t.Actions() {
		d.add(a)
	}
	for _, ability := range d.abilities {
		if reason := l.Lacks[ability]; reason != "" {
			return reason
		}
	}
	for _, node := range t.Nodes {
		if l.PodsPerNode > 0 && d.pods[node] > l.PodsPerNode {
			return fmt.Sprintf("a kubelet has room for %d of its pods", l.PodsPerNode)
		}
	}
	return ""
}

// demands follows a timeline, to find what it asks of a tier.
type demands struct {
	t         *timeline.Timeline
	abilities []Ability
	// These are by node.
	pods          map[string]int
	cut, notReady map[string]bool
}

func (d *demands) when(condition bool, ability Ability) {
	if condition && !slices.Contains(d.abilities, ability) {
		d.abilities = append(d.abilities, ability)
	}
}

// needsKubelet notes that something starts or stops on the node.
func (d *demands) needsKubelet(node string) { d.when(d.cut[node] || d.notReady[node], NoKubelet) }
