package scenarios

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Pod adds a pod that belongs to no Service, under a name of the author's.
func (s *Script) Pod(name string, on *Node, options ...PodOption) *Pod {
	return s.pod(name, on, options)
}

// WithLabels gives the pods labels, as in "app=web,tier=front".
func WithLabels(text string) PodOption { return func(p *podSettings) { p.labels = text } }

// InNamespace puts the pods in another namespace than the default.
func InNamespace(name string) PodOption { return func(p *podSettings) { p.Namespace = name } }

// Declaring lists ports in the pods' container, as in TCP(8080).Named("http"), so that a policy can name them.
func Declaring(ports ...Port) PodOption {
	return func(p *podSettings) {
		p.Ports = slices.Clone(p.Ports)
		for _, port := range ports {
			p.Ports = append(p.Ports, timeline.Port{Name: port.name, Protocol: port.protocol, Port: port.number})
		}
	}
}

func (s *Script) labels(text string) map[string]string {
	set, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		s.mistake("%q is no list of labels such as \"app=web,tier=front\": %v", text, err)
	}
	if len(set) == 0 {
		return nil
	}
	return set
}

// Relabel replaces all the labels of the pods.
func (s *Script) Relabel(text string, pods ...*Pod) *Step {
	if len(pods) == 0 {
		s.mistake("Relabel needs a pod")
	}
	return s.step("label "+names(pods)+" with "+text, each(pods, func(name string) timeline.Action {
		return timeline.Action{LabelPod: &timeline.PodLabels{Pod: name, Labels: s.labels(text)}}
	})...)
}

// LabelNamespace replaces all the labels of a namespace, which it makes if need be.
func (s *Script) LabelNamespace(name, text string) *Step {
	return s.Apply(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name, "labels": s.labels(text)}})
}

// Direct returns ports at a pod's own addresses, in the script's families. Pods and nodes can reach them.
func (s *Script) Direct(pod *Pod, ports ...Port) Frontend {
	return Frontend{base: timeline.Destination{Via: timeline.Direct, Pod: pod.name}, ports: ports, families: s.families}
}

const zoneLabel = "topology.kubernetes.io/zone"

// RelabelNodes replaces the labels that the scenario has given the nodes, or all nodes, their zone included.
// Before the first step, it only changes the setup.
func (s *Script) RelabelNodes(text string, nodes ...*Node) *Step {
	nodes = s.orAll(nodes)
	return s.labelNodes("label "+names(nodes)+" with "+text, nodes, func(*Node) map[string]string { return s.labels(text) })
}

// Zone puts the nodes, or all nodes, into a zone. It needs no cloud. Before the first step, it only changes the setup.
func (s *Script) Zone(zone string, nodes ...*Node) *Step {
	nodes = s.orAll(nodes)
	return s.labelNodes("move "+names(nodes)+" to zone "+zone, nodes, func(node *Node) map[string]string {
		set := map[string]string{}
		maps.Copy(set, s.nodeLabels[node])
		set[zoneLabel] = zone
		return set
	})
}

func (s *Script) labelNodes(text string, nodes []*Node, labelsOf func(*Node) map[string]string) *Step {
	var actions []timeline.Action
	for _, node := range nodes {
		s.nodeLabels[node] = labelsOf(node)
		actions = append(actions, timeline.Action{LabelNode: &timeline.NodeLabels{Node: node.name, Labels: s.nodeLabels[node]}})
	}
	if len(s.t.Steps) == 0 {
		s.queued = append(s.queued, actions...)
		return &Step{s: s, index: -1}
	}
	return s.step(text, actions...)
}
