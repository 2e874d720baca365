package neg

import (
	"cmp"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/subset"
)

// member is an endpoint in a group.
type member struct {
	group cloudapi.GroupID
	cloudapi.Endpoint
}

func (m member) compare(n member) int { return cmp.Or(m.group.Compare(n.group), m.Compare(n.Endpoint)) }

// view is a balancer as it will be once its pending operations have finished.
type view struct {
	members map[member]bool
	// pending holds the newest unfinished verb on each member.
	pending map[member]cloudapi.Verb
	// groups holds the groups that exist and will go on existing.
	groups map[cloudapi.GroupID]bool
	// busy holds the verb of an unfinished operation on each group, and on the
	// balancer itself under the zero ID.
	busy map[cloudapi.GroupID]cloudapi.Verb
}

func merge(have cloudapi.Balancer) view {
	v := view{
		members: map[member]bool{}, pending: map[member]cloudapi.Verb{},
		groups: map[cloudapi.GroupID]bool{}, busy: map[cloudapi.GroupID]cloudapi.Verb{},
	}
	for _, g := range have.Groups {
		v.groups[g.GroupID] = true
		for _, e := range g.Endpoints {
			v.members[member{g.GroupID, e}] = true
		}
	}
	for _, op := range have.Pending {
		v.busy[op.Group] = op.Verb
		if op.Verb == cloudapi.DeleteGroup {
			delete(v.groups, op.Group)
		}
		for _, e := range op.Endpoints {
			m := member{op.Group, e}
			v.pending[m] = op.Verb
			v.members[m] = true
			if op.Verb == cloudapi.Detach {
				delete(v.members, m)
			}
		}
	}
	return v
}

func (v view) current() subset.Zones {
	zones := subset.Zones{}
	for m := range v.members {
		zones[m.group.Zone] = append(zones[m.group.Zone], m.Node)
	}
	return zones
}

// inFlight counts the members with the verb pending.
func (v view) inFlight(verb cloudapi.Verb) int {
	n := 0
	for _, pending := range v.pending {
		if pending == verb {
			n++
		}
	}
	return n
}
