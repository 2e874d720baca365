package neg

import (
	"slices"

	"github.com/throughline/throughline/controlplane/cloudapi"
)

// change is the difference between a view and a target.
type change struct {
	// attach and detach can start now.
	attach, detach []member
	// postponed counts newcomers that wait for their group, or for their own detach to end.
	postponed    int
	groupMissing bool
}

func diff(want desired, v view, target map[member]bool) change {
	var c change
	for m := range target {
		switch {
		case v.members[m]:
		case !v.groups[m.group] || v.pending[m] != "" && !want.cancelDetach:
			c.postponed++
			c.groupMissing = c.groupMissing || !v.groups[m.group]
		default:
			c.attach = append(c.attach, m)
		}
	}
	for m := range v.members {
		if !target[m] && v.pending[m] == "" {
			c.detach = append(c.detach, m)
		}
	}
	slices.SortFunc(c.attach, member.compare)
	slices.SortFunc(c.detach, member.compare)
	return c
}

// attachFirst holds back part of a change, so that the balancer never goes over
// its limit, and loses no working member sooner than it must.
func (c change) attachFirst(want desired, v view, limit int) change {
	// Members whose node is gone carry nothing. Of the rest, those that are no
	// longer candidates go first: a later event may yet spare the others.
	var gone, retired, healthy []member
	for _, m := range c.detach {
		switch now, ok := want.locate(m.Node); {
		case !ok || now != m:
			gone = append(gone, m)
		case !want.candidates.Has(m.group.Zone, m.Node):
			retired = append(retired, m)
		default:
			healthy = append(healthy, m)
		}
	}
	working := slices.Concat(retired, healthy)
	attaching, detaching := v.inFlight(cloudapi.Attach), v.inFlight(cloudapi.Detach)
	room := max(limit-len(v.members)-detaching, 0) // a place is free only once its detach has finished

	release := max(len(v.members)-len(gone)-limit, 0)
	switch {
	case len(c.attach)+c.postponed+attaching == 0:
		release = len(working)
	case room+attaching+detaching+len(gone) == 0:
		release += min(len(c.attach), max(limit/4, 1))
	}
	return change{
		attach: c.attach[:min(room, len(c.attach))],
		detach: slices.Concat(gone, working[:min(release, len(working))]),
	}
}
