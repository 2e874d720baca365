package scenarios

import (
	"fmt"
	"strings"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Cloud is a load balancer in front of the nodes, with a cloud's API and a
// controller that chooses the members of each LoadBalancer Service. Its steps
// also wait until the members are right, unless the controller or the cloud is down.
type Cloud struct {
	s     *Script
	nodes map[*Node]timeline.NodeState
}

// Cloud declares the cloud. A node that is detached keeps its TCP flows for the drain time.
func (s *Script) Cloud(drain time.Duration) *Cloud {
	if s.t.Cloud != nil || len(s.t.Steps) > 0 {
		s.mistake("a scenario has one cloud, declared before the first step")
	}
	s.t.Cloud = &timeline.Cloud{Drain: timeline.Duration(drain)}
	return &Cloud{s: s, nodes: map[*Node]timeline.NodeState{}}
}

// Internal makes a LoadBalancer Service internal. Under the Cluster policy it
// then has 24 or 25 members, in place of three for each zone or one for each pod.
func Internal() ServiceOption {
	return setting{"an internal load balancer", func(s *timeline.Service) { s.Internal = true }}
}

// Rebalance lets the controller even out load throughout the scenario, by at most budget members in a round.
func (c *Cloud) Rebalance(budget int) { c.s.t.Cloud.Rebalance = budget }

// Client declares a host that reaches load balancer addresses through the cloud's balancer.
func (c *Cloud) Client() *Outside {
	if len(c.s.t.Steps) > 0 {
		c.s.mistake("the cloud's clients must be declared before the first step")
	}
	return c.s.Outside(&Node{})
}

// Zone declares n nodes in a zone, named zone-1 and so on.
func (c *Cloud) Zone(zone string, n int) []*Node {
	var nodes []*Node
	for range n {
		node := c.s.Node(c.s.unique(zone + "-"))
		nodes = append(nodes, node)
		c.s.queued = append(c.s.queued, c.put(node, func(state *timeline.NodeState) { state.Zone = zone }))
	}
	return nodes
}

// Join adds n new nodes to a zone, in two steps: they register and start the
// target, and then the cloud takes them in.
func (c *Cloud) Join(zone string, n int) []*Node {
	if c.s.together != nil || n < 1 {
		c.s.mistake("Join needs at least one node, and its two steps cannot be part of Together")
		return nil
	}
	var nodes []*Node
	var boot []timeline.Action
	for range n {
		node := &Node{named{c.s.unique(zone + "-")}}
		nodes, c.s.t.Nodes, c.s.t.Cloud.Late = append(nodes, node), append(c.s.t.Nodes, node.name), append(c.s.t.Cloud.Late, node.name)
		boot = append(boot, c.put(node, func(*timeline.NodeState) {}), timeline.Action{Start: &timeline.Start{Node: node.name}})
	}
	c.s.step("boot "+names(nodes), boot...)
	c.s.nodes = append(c.s.nodes, nodes...)
	c.edit("add %s to zone "+zone, nodes, func(state *timeline.NodeState) { state.Zone = zone })
	return nodes
}

// Pad adds n Node objects to a zone that have no machine, for a cluster too
// large to run. They are candidates like any other, and fail every health check.
func (c *Cloud) Pad(zone string, n int) *Step {
	return c.s.Together(fmt.Sprintf("add %d Nodes without a machine to zone %s", n, zone), func() {
		for range n {
			name := c.s.unique(zone + "-padding-")
			c.s.counts["padding"]++
			number := c.s.counts["padding"]
			if number > maxPadding {
				c.s.mistake("the address plan has room for %d Nodes without a machine", maxPadding)
				return
			}
			c.s.Apply(fmt.Sprintf(padding, name, zone, 8+number>>8, number&255))
		}
	})
}

// Such a Node's address is in 198.18.8.0/21, which no host has.
const (
	maxPadding = 2000
	padding    = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "%[1]s"},
		"spec": {"providerID": "gce://throughline/%[2]s/%[1]s", "podCIDR": "198.19.255.0/24"},
		"status": {"conditions": [{"type": "Ready", "status": "Unknown"}], "addresses": [{"type": "InternalIP", "address": "198.18.%[3]d.%[4]d"}]}}`
)

// Drain marks the nodes as about to go, which rules them out as members.
func (c *Cloud) Drain(nodes ...*Node) *Step {
	return c.edit("drain %s", nodes, func(state *timeline.NodeState) { state.Draining = true })
}

// NotReady makes the nodes report that they are not ready. They go on working.
func (c *Cloud) NotReady(nodes ...*Node) *Step {
	return c.edit("turn %s NotReady", nodes, func(state *timeline.NodeState) { state.NotReady = true })
}

// Restore undoes [Cloud.Drain] and [Cloud.NotReady].
func (c *Cloud) Restore(nodes ...*Node) *Step {
	return c.edit("restore %s", nodes, func(state *timeline.NodeState) { state.Draining, state.NotReady = false, false })
}

func (c *Cloud) edit(format string, nodes []*Node, change func(*timeline.NodeState)) *Step {
	nodes = c.s.orAll(nodes)
	actions := make([]timeline.Action, len(nodes))
	for i, node := range nodes {
		actions[i] = c.put(node, change)
	}
	return c.s.step(strings.Replace(format, "%s", names(nodes), 1), actions...)
}

func (c *Cloud) put(node *Node, change func(*timeline.NodeState)) timeline.Action {
	state := c.nodes[node]
	state.Name = node.name
	change(&state)
	c.nodes[node] = state
	return timeline.Action{PutNode: &state}
}

// AwaitDrain lets the drain time pass, after which detached nodes have lost their flows.
func (c *Cloud) AwaitDrain() *Step {
	return c.s.step("let the drain run out", timeline.Action{Wait: c.s.t.Cloud.Drain})
}

// Misbehave gives the cloud's API the faults, in place of those that it had.
func (c *Cloud) Misbehave(faults timeline.CloudFaults) *Step {
	text := "make the cloud unreliable"
	if faults.Halts() {
		text = "halt the cloud"
	}
	return c.s.step(text, timeline.Action{CloudFaults: &faults})
}

// Recover ends the faults of the cloud's API.
func (c *Cloud) Recover() *Step {
	return c.s.step("let the cloud recover", timeline.Action{CloudFaults: &timeline.CloudFaults{}})
}

// KillController ends the controller with SIGKILL, and leaves it down.
func (c *Cloud) KillController() *Step {
	return c.s.step("kill -9 the controller", timeline.Action{StopController: true})
}

// StartController starts the controller again.
func (c *Cloud) StartController() *Step {
	return c.s.step("start the controller", timeline.Action{StartController: true})
}

// CrashController ends the controller with SIGKILL and starts it again.
func (c *Cloud) CrashController() *Step {
	return c.s.step("kill -9 and restart the controller", timeline.Action{StopController: true}, timeline.Action{StartController: true})
}

// Failover sends all traffic to the other of two balancers, which share no
// state. A flow survives that only if the members have not changed since it began.
func (c *Cloud) Failover() *Step {
	return c.s.step("fail over to the other balancer", timeline.Action{Failover: true})
}
