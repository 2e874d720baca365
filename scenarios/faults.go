package scenarios

import (
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Events selects the API events of one resource, or of some of its objects.
type Events struct {
	resource string
	names    []string
}

// Resource selects every object of a resource, such as "services" or "endpointslices".
func Resource(plural string) Events { return Events{resource: plural} }

// Slices selects the Service's slices for the given groups, in that order, or all of its slices.
func (svc *Service) Slices(groups ...*Pods) Events {
	if len(groups) == 0 {
		groups = svc.groups()
	}
	events := Resource("endpointslices")
	for _, g := range groups {
		for _, family := range svc.spec.Families {
			events.names = append(events.names, svc.namespace()+"/"+svc.sliceName(g, family))
		}
	}
	return events
}

func (e Events) String() string {
	if len(e.names) == 0 {
		return e.resource
	}
	return strings.ReplaceAll(strings.Join(e.names, ", "), timeline.Namespace+"/", "")
}

func (e Events) on(node string) *timeline.Events {
	return &timeline.Events{Node: node, Resource: e.resource, Names: e.names}
}

// HoldEvents keeps the events from the nodes, whose deadlines pause. A list
// that would include a held object waits too: the API is late, but never lies.
func (s *Script) HoldEvents(events Events, nodes ...*Node) *Step {
	return s.onNodes("hold back "+events.String()+" on ", nodes, func(node string) timeline.Action {
		return timeline.Action{HoldEvents: events.on(node)}
	})
}

// ReleaseEvents delivers held events, object by object in the order selected.
func (s *Script) ReleaseEvents(events Events, nodes ...*Node) *Step {
	return s.onNodes("deliver "+events.String()+" on ", nodes, func(node string) timeline.Action {
		return timeline.Action{ReleaseEvents: events.on(node)}
	})
}

// Relist breaks the nodes' watches of the resource, and drops its held events,
// so that the target learns the state from a new list alone.
func (s *Script) Relist(events Events, nodes ...*Node) *Step {
	return s.onNodes("force a relist of "+events.resource+" on ", nodes, func(node string) timeline.Action {
		return timeline.Action{Relist: Resource(events.resource).on(node)}
	})
}

// StopAPI cuts the nodes off from the API. The scenario can still change objects.
func (s *Script) StopAPI(nodes ...*Node) *Step {
	return s.outage("start an API outage on ", true, nodes)
}

// StartAPI ends an outage.
func (s *Script) StartAPI(nodes ...*Node) *Step {
	return s.outage("end the API outage on ", false, nodes)
}

func (s *Script) outage(text string, on bool, nodes []*Node) *Step {
	return s.onNodes(text, nodes, func(node string) timeline.Action {
		return timeline.Action{Outage: &timeline.Switch{Node: node, On: on}}
	})
}

// Partition cuts a node off from every other host. It still reaches the API, unless [Script.StopAPI] is used too.
func (s *Script) Partition(node *Node) *Step {
	return s.step("partition "+node.name, timeline.Action{Partition: &timeline.Switch{Node: node.name, On: true}})
}

// Heal ends a partition.
func (s *Script) Heal(node *Node) *Step {
	return s.step("reconnect "+node.name, timeline.Action{Partition: &timeline.Switch{Node: node.name}})
}

// Firewall makes the nodes, or all nodes, drop every packet that conntrack finds invalid, as firewalld and Calico do.
func (s *Script) Firewall(nodes ...*Node) *Step {
	return s.onNodes("start a firewall on ", nodes, func(node string) timeline.Action { return timeline.Action{Firewall: node} })
}

// RemoveNode destroys a node and its pods. They stay in their groups until removed.
func (s *Script) RemoveNode(node *Node) *Step {
	s.nodes = slices.DeleteFunc(slices.Clone(s.nodes), func(n *Node) bool { return n == node })
	return s.step("remove node "+node.name, timeline.Action{RemoveNode: node.name})
}
