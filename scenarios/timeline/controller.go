package timeline

import (
	"errors"
	"fmt"
	"slices"
)

// Controller is a cluster-level controller that a timeline runs beside the target on its nodes.
type Controller string

// The controllers. Each needs the feature of its name.
const (
	GatewayController Controller = "gateway"
	MembersController Controller = "members"
	PolicyController  Controller = "policy"
)

// Host is the name by which Stop, Start, Outage and the actions on events take the controller in place of a node.
func (c Controller) Host() string { return ReservedPrefix + string(c) }

// Runs reports whether the timeline has the controller.
func (t *Timeline) Runs(c Controller) bool { return slices.Contains(t.Controllers, c) }

// Processes names every host that runs a part of the target: the controllers', and then the nodes.
func (t *Timeline) Processes() []string {
	var hosts []string
	for _, c := range t.Controllers {
		hosts = append(hosts, c.Host())
	}
	return append(hosts, t.Nodes...)
}

func (v *validator) declareControllers(t *Timeline) error {
	for _, c := range t.Controllers {
		if err := oneOf("controller", c, GatewayController, MembersController, PolicyController); err != nil {
			return err
		}
		if v.hosts[c.Host()] != nil {
			return fmt.Errorf("the controller %s is listed twice", c)
		}
		v.hosts[c.Host()] = &hostState{kind: controllerHost, held: map[string][]string{}}
	}
	return nil
}

// process finds the node or the controller that an action is for.
func (v *validator) process(a Action) (*hostState, error) {
	h := v.hosts[a.node()]
	switch {
	case h == nil || h.kind != controllerHost:
		return v.host(a.node(), nodeHost)
	case a.Partition != nil || a.RemoveNode != "" || a.Inspect != nil:
		return nil, errors.New("a controller cannot be partitioned, removed or inspected")
	case a.Start != nil && a.Start.Build != "":
		return nil, errors.New("a controller has one build")
	}
	return h, nil
}
