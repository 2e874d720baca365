package neg

import (
	"maps"
	"slices"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/subset"
)

// desired is what a Service asks of its balancer.
type desired struct {
	name       string
	frontend   *cloudapi.Frontend
	strategy   subset.Strategy
	salt       string
	candidates *subset.Candidates
	size       size
	// locate returns the member that a node would be, unless it is gone or has no address.
	locate func(node string) (member, bool)
	// groups are those worth keeping even when empty, because they have nodes.
	groups       map[cloudapi.GroupID]bool
	cancelDetach bool

	// lastSize is the size of the selection before this one. A handover takes
	// the membership below it for a while, which must not lower the limit.
	lastSize int
	// move is a rebalancing move that is under way.
	move *subset.Move
}

// plan returns the writes that bring a balancer nearer to what is desired, and
// the request that it settled on, with the selection as its Current. It is pure.
func plan(want desired, have cloudapi.Balancer) ([]cloudapi.Write, subset.Request) {
	v := merge(have)
	r, moving := choose(want, v)
	if v.busy[cloudapi.GroupID{}] == cloudapi.DeleteBalancer {
		return nil, r
	}

	var writes []cloudapi.Write
	if v.busy[cloudapi.GroupID{}] == "" && !want.frontend.Equal(have.Frontend) {
		writes = append(writes, cloudapi.Write{Verb: cloudapi.PutFrontend, Frontend: want.frontend})
	}
	target := map[member]bool{}
	for _, nodes := range r.Current {
		for _, node := range nodes {
			if m, ok := want.locate(node); ok {
				target[m] = true
			}
		}
	}
	writes = append(writes, groupWrites(want, have, v, target)...)

	c := diff(want, v, target)
	if want.strategy.Handover() == subset.AttachFirst {
		c = c.attachFirst(want, v, r.Limit)
	} else if c.groupMissing {
		c = change{} // groups come first, or detaches would run ahead and shrink an external Service's limit
	}
	writes = append(writes, batches(cloudapi.Attach, c.attach, moving)...)
	writes = append(writes, batches(cloudapi.Detach, c.detach, moving)...)
	for i := range writes {
		writes[i].Balancer = want.name
	}
	return writes, r
}

// planRemoval returns the write that deletes a balancer whose Service is gone.
func planRemoval(name string, have cloudapi.Balancer) []cloudapi.Write {
	if len(have.Pending) > 0 || have.Frontend == nil && len(have.Groups) == 0 {
		return nil
	}
	return []cloudapi.Write{{Verb: cloudapi.DeleteBalancer, Balancer: name}}
}

// choose selects the members. A move goes ahead only if it is the sole change,
// so that it never hides among the writes that the cluster called for.
func choose(want desired, v view) (r subset.Request, moving bool) {
	present := len(v.members)
	if want.strategy.Handover() == subset.AttachFirst {
		present = max(present, want.lastSize)
	}
	r = subset.Request{Salt: want.salt, Limit: want.size.limit(present), Nodes: want.candidates, Current: v.current()}
	if m := want.move; m != nil && r.Nodes.Has(m.Zone, m.From) {
		moved := r
		moved.Current = maps.Clone(r.Current)
		others := slices.DeleteFunc(slices.Clone(r.Current[m.Zone]), func(node string) bool { return node == m.From || node == m.To })
		moved.Current[m.Zone] = append(others, m.To)
		if selected := want.strategy.Select(moved); sameNodes(selected, moved.Current) {
			r.Current = selected
			return r, true
		}
	}
	r.Current = want.strategy.Select(r)
	return r, false
}

func sameNodes(selected, other subset.Zones) bool {
	for zone, nodes := range selected {
		if !slices.Equal(nodes, slices.Sorted(slices.Values(other[zone]))) {
			return false
		}
	}
	return selected.Len() == other.Len()
}

// groupWrites creates the groups that the target needs, and deletes empty ones where no node is left.
func groupWrites(want desired, have cloudapi.Balancer, v view, target map[member]bool) []cloudapi.Write {
	needed := map[cloudapi.GroupID]bool{}
	for m := range target {
		needed[m.group] = true
	}
	var writes []cloudapi.Write
	for _, g := range slices.SortedFunc(maps.Keys(needed), cloudapi.GroupID.Compare) {
		if !v.groups[g] && v.busy[g] == "" {
			writes = append(writes, cloudapi.Write{Verb: cloudapi.CreateGroup, Group: g})
		}
	}
	for _, g := range have.Groups {
		if len(g.Endpoints) == 0 && v.busy[g.GroupID] == "" && !needed[g.GroupID] && !want.groups[g.GroupID] {
			writes = append(writes, cloudapi.Write{Verb: cloudapi.DeleteGroup, Group: g.GroupID})
		}
	}
	return writes
}

// batches makes one write for each group. What does not fit waits for the next pass.
func batches(verb cloudapi.Verb, members []member, rebalance bool) []cloudapi.Write {
	var writes []cloudapi.Write
	for _, m := range slices.SortedFunc(slices.Values(members), member.compare) {
		if len(writes) == 0 || writes[len(writes)-1].Group != m.group {
			writes = append(writes, cloudapi.Write{Verb: verb, Group: m.group, Rebalance: rebalance})
		}
		if w := &writes[len(writes)-1]; len(w.Endpoints) < cloudapi.MaxBatch {
			w.Endpoints = append(w.Endpoints, m.Endpoint)
		}
	}
	return writes
}
