package generate

import (
	"slices"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

// cluster is what the program has declared so far.
type cluster struct {
	// nodes are those that exist now.
	nodes    []*node
	groups   []*group
	services []*service
	// ipFamilies are those of new Services and host ports.
	ipFamilies []timeline.Family
	// oneProtocol keeps each port number to one protocol.
	oneProtocol bool
}

type node struct {
	ref expr
	// client and outside are the hosts that send from the node and into it, once there are any.
	client, outside *expr
	// busy means that flows start or enter here.
	busy                      bool
	down, outage, partitioned bool
	// held lists the resources whose events are held.
	held []string
	// hosting means that a pod has been on the node's own network.
	hosting bool
}

func refs(nodes []*node) []expr { return each(nodes, func(n *node) expr { return n.ref }) }

func (g *generator) declareCluster() {
	g.ipFamilies = []timeline.Family{timeline.IPv4}
	if g.uses(timeline.FeatureIPv6, 35) {
		g.ipFamilies = pick(g, [][]timeline.Family{{timeline.IPv6}, {timeline.IPv6}, {timeline.IPv4, timeline.IPv6}, {timeline.IPv6, timeline.IPv4}}...)
		g.ipFamilies = g.ipFamilies[:g.upTo(1, len(g.ipFamilies))]
		g.do((*scenarios.Script).Families, g.s, constants(g.ipFamilies))
	}
	if len(g.nodes) == 0 {
		for _, name := range []string{"a", "b", "c"}[:g.upTo(2, pick(g, 1, 2, 2, 2, 2, 3))] {
			g.nodes = append(g.nodes, &node{ref: g.let(name, (*scenarios.Script).Node, g.s, name)})
		}
	}
	for range g.upTo(1, pick(g, 1, 1, 1, 2)) {
		g.newService(nil)
	}
}

// someNodes returns nodes that fit, and leans to those whose targets carry traffic.
func (g *generator) someNodes(fits func(*node) bool) []*node {
	busyOnly := g.chance(70)
	fitting := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return !fits(n) || busyOnly && !n.busy })
	if len(fitting) == 0 {
		return nil
	}
	return some(g, fitting)
}

// group is a group of pods.
type group struct {
	ref     expr
	members []*pod
	// hostNetwork groups do not grow, since a node's ports have room for one such pod.
	hostNetwork bool
}

type pod struct {
	// ref is set once a step has needed the pod.
	ref *expr
	// node is nil if the script chose it.
	node         *node
	state        timeline.State
	dead, closed bool
	sends        bool
}

func (g *generator) newGroup() *group {
	name, made := g.name("pods"), &group{}
	n, nodes := g.upTo(2, pick(g, 1, 2, 2, 2, 3, 3)), g.nodes
	if g.chance(25) {
		nodes = some(g, g.nodes)
	}
	var options []expr
	if len(nodes) < len(g.nodes) {
		options = append(options, call(scenarios.On, refs(nodes)))
	}
	if g.uses(timeline.FeatureHostNetwork, 12) && !slices.ContainsFunc(nodes, func(n *node) bool { return n.hosting }) {
		n, made.hostNetwork, options = min(n, len(nodes)), true, append(options, call(scenarios.HostNetwork))
		for _, on := range nodes {
			on.hosting = true
		}
	}
	made.ref = g.let(name, (*scenarios.Script).Pods, g.s, name, program.Number(n, 1), options)
	for i := range n {
		made.members = append(made.members, &pod{state: timeline.Ready})
		if len(nodes) == len(g.nodes) {
			nodes = g.nodes
		}
		made.members[i].node = nodes[i%len(nodes)]
	}
	g.groups = append(g.groups, made)
	return made
}

// podRef gives a member a variable, if it has none yet.
func (g *generator) podRef(in *group, p *pod) expr {
	if p.ref == nil {
		p.ref = new(g.let(g.name("pod"), (*scenarios.Pods).Pod, in.ref, program.Number(slices.Index(in.members, p), 0)))
	}
	return *p.ref
}

func (g *generator) podRefs(in *group, pods []*pod) []expr {
	return each(pods, func(p *pod) expr { return g.podRef(in, p) })
}

// usedGroup returns a group that fits, behind a Service that has traffic.
func (g *generator) usedGroup(fits func(*group) bool) (*group, bool) {
	return pickIf(g, g.groups, func(pods *group) bool {
		return fits(pods) && slices.ContainsFunc(g.services, func(svc *service) bool {
			return svc.probed && !svc.deleted && slices.Contains(svc.groups(), pods)
		})
	})
}
