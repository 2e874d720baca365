package scenarios

import "github.com/throughline/throughline/scenarios/timeline"

func (s *Script) trouble(text string, kind timeline.TroubleKind, over bool, nodes []*Node) *Step {
	return s.onNodes(text, nodes, func(node string) timeline.Action {
		return timeline.Action{Trouble: &timeline.Trouble{Node: node, Kind: kind, Over: over}}
	})
}

// FlushRules deletes all netfilter rules of the nodes, or of all nodes, as the reload of a firewall does.
func (s *Script) FlushRules(nodes ...*Node) *Step {
	return s.trouble("flush all rules on ", timeline.FlushRules, false, nodes)
}

// FlushNAT is [Script.FlushRules] for the tables that translate addresses.
func (s *Script) FlushNAT(nodes ...*Node) *Step {
	return s.trouble("flush the NAT rules on ", timeline.FlushNAT, false, nodes)
}

// Reboot kills the target on the nodes, makes their kernels forget its rules, programs and flows, and starts it again.
func (s *Script) Reboot(nodes ...*Node) *Step {
	return s.Together("reboot "+names(s.orAll(nodes)), func() {
		s.Kill(nodes...)
		s.trouble("", timeline.Reboot, false, nodes)
		s.Start(nodes...)
	})
}

// FillConntrack makes the nodes drop what needs a new conntrack entry, as a full table does. They need a [Script.Firewall].
func (s *Script) FillConntrack(nodes ...*Node) *Step {
	return s.trouble("fill the conntrack table on ", timeline.FullConntrack, false, nodes)
}

// FreeConntrack ends [Script.FillConntrack].
func (s *Script) FreeConntrack(nodes ...*Node) *Step {
	return s.trouble("make room in the conntrack table on ", timeline.FullConntrack, true, nodes)
}

// LinkDown takes the carrier from the nodes' links.
func (s *Script) LinkDown(nodes ...*Node) *Step {
	return s.trouble("take down the link of ", timeline.LinkDown, false, nodes)
}

// LinkUp ends [Script.LinkDown].
func (s *Script) LinkUp(nodes ...*Node) *Step {
	return s.trouble("bring up the link of ", timeline.LinkDown, true, nodes)
}

// Drain cordons the nodes, and taints them as the cluster autoscaler does before it deletes one. The scenario evicts their pods.
func (s *Script) Drain(nodes ...*Node) *Step {
	return s.trouble("drain ", timeline.Drain, false, nodes)
}

// Uncordon ends [Script.Drain].
func (s *Script) Uncordon(nodes ...*Node) *Step {
	return s.trouble("uncordon ", timeline.Drain, true, nodes)
}

// ChangeAddress makes the nodes' objects list their [timeline.Next] addresses in place of their primary ones.
func (s *Script) ChangeAddress(nodes ...*Node) *Step {
	return s.trouble("change the address of ", timeline.NewAddress, false, nodes)
}

// Census is a count of what a node's kernel holds.
type Census struct {
	s    *Script
	spec timeline.Census
}

// Census counts a node's rules, chains, sets, routes and BPF map entries. It needs no hook of the target's.
func (s *Script) Census(on *Node) Census {
	spec := timeline.Census{Name: s.unique("census#"), Node: on.name}
	s.step("count what "+on.name+" holds", timeline.Action{Census: &spec})
	return Census{s, spec}
}

// Again counts once more, until nothing has grown since or the deadline has passed.
func (c Census) Again() *Step {
	spec := timeline.Census{Name: c.s.unique("census#"), Node: c.spec.Node, Against: c.spec.Name}
	return c.s.step("count again what "+spec.Node+" holds", timeline.Action{Census: &spec})
}
