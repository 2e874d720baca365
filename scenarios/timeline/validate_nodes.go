package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

func (a Action) node() string {
	switch {
	case a.Stop != nil:
		return a.Stop.Node
	case a.Start != nil:
		return a.Start.Node
	case a.Interrupt != nil:
		return a.Interrupt.Node
	case a.Inspect != nil:
		return a.Inspect.Node
	case a.Outage != nil || a.Partition != nil:
		return cmp.Or(a.Outage, a.Partition).Node
	case a.RemoveNode != "":
		return a.RemoveNode
	}
	return cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist).Node
}

func (v *validator) nodeAction(a Action) error {
	name := a.node()
	if a.Interrupt != nil && name == CloudHost && v.cloud.t.Cloud != nil {
		return nil
	}
	n, err := v.process(a)
	err = first(err, v.cloud.registered(name))
	switch {
	case err != nil:
		return err
	case a.Interrupt != nil:
		return nil
	case a.Stop != nil:
		return flip(&n.stopped, true, "the target on node "+name, "stopped", "running")
	case a.Start != nil:
		return first(v.build(a.Start.Build), flip(&n.stopped, false, "the target on node "+name, "stopped", "running"))
	case a.Outage != nil:
		return flip(&n.outage, a.Outage.On, "node "+name, "without its API", "in touch with its API")
	case a.Partition != nil:
		return flip(&n.partitioned, a.Partition.On, "node "+name, "partitioned", "connected")
	case a.Inspect != nil:
		return v.inspect(*a.Inspect)
	case a.RemoveNode != "":
		for _, pod := range slices.Sorted(maps.Keys(v.hosts)) {
			if v.hosts[pod].pod.Node == name {
				err = first(err, v.destroy(pod))
			}
		}
		return first(err, v.destroy(name))
	}
	return n.events(a)
}

func flip(state *bool, to bool, what, on, off string) error {
	switch {
	case *state && to:
		return fmt.Errorf("%s is already %s", what, on)
	case !*state && !to:
		return fmt.Errorf("%s is already %s", what, off)
	}
	*state = to
	return nil
}

func (v *validator) build(build string) error {
	swap := build == From || build == To
	switch {
	case v.pinned && swap:
		return errors.New("a scenario that pins its builds must name each one, instead of upgrading or downgrading")
	case !v.pinned && !swap && build != "":
		return fmt.Errorf("the build %q can only be named in a scenario that pins its first build too", build)
	}
	return nil
}

func (n *hostState) events(a Action) error {
	e := cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist)
	names, held := n.held[e.Resource]
	switch {
	case e.Resource == "":
		return errors.New(`events need a resource, such as "endpointslices"`)
	case a.HoldEvents != nil && held:
		return fmt.Errorf("%s are already held on node %s", e.Resource, e.Node)
	case a.HoldEvents != nil:
		n.held[e.Resource] = slices.Clone(e.Names)
	case a.ReleaseEvents != nil && !held:
		return fmt.Errorf("%s are not held on node %s", e.Resource, e.Node)
	case a.Relist != nil || len(e.Names) == 0:
		delete(n.held, e.Resource)
	case len(names) > 0:
		n.held[e.Resource] = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(e.Names, name) })
		if len(n.held[e.Resource]) == 0 {
			delete(n.held, e.Resource)
		}
	}
	return nil
}

func (v *validator) inspect(in Inspect) error {
	_, matchesErr := regexp.Compile(in.Matches)
	_, lacksErr := regexp.Compile(in.Lacks)
	switch {
	case in.Name == "" || v.inspections[in.Name] || in.Query == "":
		return errors.New("an inspection needs a query and a name of its own")
	case in.SameAs != "" && !v.inspections[in.SameAs]:
		return fmt.Errorf("there is no earlier inspection named %q", in.SameAs)
	}
	v.inspections[in.Name] = true
	return first(matchesErr, lacksErr, oneOf("promise", cmp.Or(in.Promise, Economy), Promises()...))
}
