package scenarios

import (
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Host is a place that traffic can come from: a [Pod], a [Node] or an [Outside] host.
type Host interface {
	Name() string
	host()
}

type named struct{ name string }

// Name returns the host's name in the timeline and in reports.
func (n named) Name() string { return n.name }
func (named) host()          {}

// Node is a node of the cluster.
type Node struct{ named }

// Node declares a node.
func (s *Script) Node(name string) *Node {
	if len(s.t.Steps) > 0 {
		s.mistake("node %s must be declared before the first step", name)
	}
	n := &Node{named{name}}
	s.nodes = append(s.nodes, n)
	s.t.Nodes = append(s.t.Nodes, name)
	return n
}

// Outside is a host beyond the cluster.
type Outside struct{ named }

// Outside declares a host beyond the cluster. It reaches load balancer
// addresses and external IPs by way of the node via.
func (s *Script) Outside(via *Node) *Outside {
	o := &Outside{named{s.unique("outside-")}}
	s.t.Outside = append(s.t.Outside, timeline.Outside{Name: o.name, Via: via.name})
	return o
}

// Pod is a client or a backend.
type Pod struct {
	named
	node *Node
}

// Client adds a pod that belongs to no Service.
func (s *Script) Client(on *Node) *Pod { return s.pod(s.unique("client-"), on, nil) }

// PodOption says where and how pods are made.
type PodOption func(*podSettings)

type podSettings struct {
	timeline.Pod
	nodes  []*Node
	port   uint16
	labels string
}

// On spreads the pods over the given nodes. The default is all of them.
func On(nodes ...*Node) PodOption { return func(p *podSettings) { p.nodes = nodes } }

// Listening sets the port on which a group's slices list it, where the Service's port does not say.
func Listening(port uint16) PodOption { return func(p *podSettings) { p.port = port } }

// HostNetwork puts the pods in their nodes' own namespaces.
func HostNetwork() PodOption { return func(p *podSettings) { p.HostNetwork = true } }

// BehindMTU narrows the last hop to the pods.
func BehindMTU(mtu int) PodOption { return func(p *podSettings) { p.MTU = mtu } }

// AtAddressOf gives one pod the node and addresses of a pod that was killed.
func AtAddressOf(killed *Pod) PodOption {
	return func(p *podSettings) { p.AddressOf, p.nodes = killed.name, []*Node{killed.node} }
}

func settingsOf(options []PodOption) podSettings {
	var p podSettings
	for _, o := range options {
		o(&p)
	}
	return p
}

func (s *Script) pod(name string, on *Node, options []PodOption) *Pod {
	settings := settingsOf(options)
	spec := settings.Pod
	spec.Name, spec.Node = name, on.name
	if settings.labels != "" {
		spec.Labels = s.labels(settings.labels)
	}
	s.declared["pod "+name] = caller()
	s.queued = append(s.queued, timeline.Action{AddPod: &spec})
	return &Pod{named{name}, on}
}

// Pods is a group of backends, like a Deployment's. Each Service that points at
// the group has one slice for it in each family, and follows its changes.
type Pods struct {
	s       *Script
	name    string
	options []PodOption
	port    uint16
	made    int
	members []member
}

type member struct {
	pod   *Pod
	state timeline.State
}

// Pods declares a group of n ready pods, named name-1 and so on.
func (s *Script) Pods(name string, n int, options ...PodOption) *Pods {
	g := &Pods{s: s, name: name, options: options, port: settingsOf(options).port}
	if s.counts["group "+name]++; s.counts["group "+name] > 1 {
		s.mistake("there is already a group of pods named %s", name)
	}
	g.grow(n, nil)
	return g
}

func (g *Pods) grow(n int, options []PodOption) {
	options = slices.Concat(g.options, options)
	nodes := settingsOf(options).nodes
	if len(nodes) == 0 {
		nodes = g.s.nodes
	}
	if len(nodes) == 0 {
		g.s.mistake("pods need a node: declare one first")
		return
	}
	for range n {
		pod := g.s.pod(g.s.unique(g.name+"-"), nodes[g.made%len(nodes)], options)
		g.members = append(g.members, member{pod, timeline.Ready})
		g.made++
	}
}

// Pod returns the group's present member i, counting from 0.
func (g *Pods) Pod(i int) *Pod {
	if i < 0 || i >= len(g.members) {
		g.s.mistake("%s has %d pods, so there is no pod %d", g.name, len(g.members), i)
		return &Pod{node: &Node{}}
	}
	return g.members[i].pod
}

// All returns the group's present members, or those on the given nodes.
func (g *Pods) All(on ...*Node) []*Pod {
	var pods []*Pod
	for _, m := range g.members {
		if len(on) == 0 || slices.Contains(on, m.pod.node) {
			pods = append(pods, m.pod)
		}
	}
	return pods
}

// Grow adds n ready pods.
func (g *Pods) Grow(n int, options ...PodOption) *Step {
	g.grow(n, options)
	return g.s.change("add %d to %s", n, g.name)
}

// Set lists the pods in the group with the given state, adding those that it lacks.
func (g *Pods) Set(state timeline.State, pods ...*Pod) *Step {
	for _, pod := range pods {
		if i := g.index(pod); i >= 0 {
			g.members[i].state = state
		} else {
			g.members = append(g.members, member{pod, state})
		}
	}
	return g.s.change("list %s as %s", names(pods), state)
}

// Remove takes the pods out of the group. They keep listening, so that traffic left over is seen.
func (g *Pods) Remove(pods ...*Pod) *Step {
	for _, pod := range pods {
		if i := g.index(pod); i >= 0 {
			g.members = slices.Delete(g.members, i, i+1)
		} else {
			g.s.mistake("%s is not in %s", pod.name, g.name)
		}
	}
	return g.s.change("remove %s from %s", names(pods), g.name)
}

// Replace swaps all of the group's pods for new ones, in one write of each slice.
func (g *Pods) Replace() *Step {
	n := len(g.members)
	g.members = nil
	g.grow(n, nil)
	return g.s.change("replace every pod of %s", g.name)
}

// Listen moves the group to another port.
func (g *Pods) Listen(port uint16) *Step {
	g.port = port
	return g.s.change("move %s to port %d", g.name, port)
}

func (g *Pods) index(pod *Pod) int {
	return slices.IndexFunc(g.members, func(m member) bool { return m.pod == pod })
}

// KillPod resets the pods' connections and destroys them. They stay in their
// groups, as in a cluster that has not noticed yet.
func (s *Script) KillPod(pods ...*Pod) *Step {
	return s.step("kill "+names(pods), each(pods, func(name string) timeline.Action { return timeline.Action{KillPod: name} })...)
}

// ClosePod makes the pods stop listening, so that they refuse what reaches them.
func (s *Script) ClosePod(pods ...*Pod) *Step {
	return s.step("close the ports of "+names(pods), each(pods, func(name string) timeline.Action { return timeline.Action{ClosePod: name} })...)
}

// DeletePod deletes the pods' API objects, and with them their host ports.
func (s *Script) DeletePod(pods ...*Pod) *Step {
	return s.step("delete "+names(pods), each(pods, func(name string) timeline.Action { return timeline.Action{DeletePod: name} })...)
}

func names[H Host](hosts []H) string {
	return strings.Join(each(hosts, func(name string) string { return name }), ", ")
}

func each[H Host, T any](hosts []H, f func(name string) T) []T {
	out := make([]T, len(hosts))
	for i, h := range hosts {
		out[i] = f(h.Name())
	}
	return out
}
