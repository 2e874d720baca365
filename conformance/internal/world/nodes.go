package world

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// nodes keeps the nodes and their Node objects.
type nodes struct {
	cluster Cluster
	hosts   *hosts
	// changing is told of a node before its Node object changes.
	changing func(name string)
	byName   map[string]*node
}

type node struct {
	Node
	state  timeline.NodeState
	labels map[string]string
	// late means that it has no Node object yet, and postponed has the actions that wait for one.
	late      bool
	postponed []timeline.Action
	removed   bool
	// drained and readdressed are troubles that its Node object shows.
	drained, readdressed bool
}

func (ns *nodes) add(name string, machine Node, late bool) error {
	n := &node{Node: machine, state: timeline.NodeState{Name: name}, late: late}
	ns.byName[name] = n
	ns.hosts.add(history.Host{Name: name, Kind: history.Node, Node: name, Secondary: machine.Secondary()}, machine)
	if late {
		return nil
	}
	return ns.publish(n)
}

func (ns *nodes) publish(n *node) error {
	object := ns.hosts.book.CloudNode(n.state, n.PodRanges())
	maps.Copy(object.Labels, n.labels)
	if n.drained {
		object.Spec.Unschedulable = true
		object.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
	}
	if n.readdressed {
		for i, addr := range n.Secondary() {
			object.Status.Addresses[i].Address = addr.String()
		}
	}
	ns.changing(n.state.Name)
	return ns.cluster.PutNode(object)
}

func (ns *nodes) label(l timeline.NodeLabels) error {
	n := ns.byName[l.Node]
	n.labels = l.Labels
	return ns.publish(n)
}

func (ns *nodes) trouble(t timeline.Trouble) error {
	n := ns.byName[t.Node]
	switch t.Kind {
	case timeline.Drain:
		n.drained = !t.Over
	case timeline.NewAddress:
		n.readdressed = !t.Over
	default:
		return n.Node.(Reachable).Suffer(t)
	}
	return ns.publish(n)
}

// Census implements runner.World.
func (w *World) Census(node string) (map[string]int, error) {
	return w.nodes.byName[node].Node.(Reachable).Census()
}

// noteNodeWrite tells of an applied object that is a Node, which gives that node's target cause to exit.
func (w *World) noteNodeWrite(object []byte) {
	var o metav1.PartialObjectMetadata
	if json.Unmarshal(object, &o) == nil && o.Kind == "Node" {
		w.nodes.changing(o.Name)
	}
}

// postpone keeps back the testbed's own pods of a node that has not joined, and the slices that list them.
func (ns *nodes) postpone(a timeline.Action) bool {
	for name, n := range ns.byName {
		if !n.late {
			continue
		}
		isPostponed := func(e timeline.Endpoint) bool {
			return slices.ContainsFunc(n.postponed, func(kept timeline.Action) bool { return kept.AddPod != nil && kept.AddPod.Name == e.Pod })
		}
		if a.AddPod != nil && a.AddPod.Node == name && strings.HasPrefix(a.AddPod.Name, timeline.ReservedPrefix) ||
			a.PutSlice != nil && slices.ContainsFunc(a.PutSlice.Endpoints, isPostponed) {
			n.postponed = append(n.postponed, a)
			return true
		}
	}
	return false
}

// putNode describes a node as its cloud does. A late node joins the cluster by that.
func (w *World) putNode(state timeline.NodeState) error {
	n := w.nodes.byName[state.Name]
	postponed := n.postponed
	n.state, n.late, n.postponed = state, false, nil
	if err := w.nodes.publish(n); err != nil {
		return err
	}
	for _, a := range postponed {
		if err := w.Do(a); err != nil {
			return err
		}
	}
	return nil
}

// removeNode cuts the node off first, so that its pods send nothing as they go.
func (w *World) removeNode(n *node) error {
	n.removed = true
	return errors.Join(
		w.processes.stop(n.state.Name, w.processes.onNode(n.state.Name), true), n.Partition(true), w.hosts.countDrops(n.state.Name), w.pods.killAll(n.state.Name),
		n.Remove(), w.cluster.Delete("v1", "Node", "", n.state.Name))
}
