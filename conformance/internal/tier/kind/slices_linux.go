package kind

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

// sliceController implements objects.SliceController. It turns the slices that a timeline wants back into
// the labels and states of pods, from which Kubernetes' own controller then writes them.
type sliceController struct {
	pods *pods
	// writes counts the actions on the timeline's Services and slices.
	writes int
}

func (c *sliceController) Manages(service string) bool { return c.pods.selection.selected[service] }

func (c *sliceController) Follow() error {
	c.writes++
	goals := maps.Clone(c.pods.selection.goals[c.writes])
	maps.DeleteFunc(goals, func(service string, _ goal) bool { return !c.Manages(service) })
	return c.reach(goals)
}

// reach changes pods until the controller has written the goals. As in a rollout, new pods are in before old ones go.
func (c *sliceController) reach(goals map[string]goal) error {
	names := slices.Sorted(maps.Keys(goals))
	for _, phase := range []func(service string, p *pod, state timeline.State) error{admit, retire} {
		for _, service := range names {
			states := goals[service].states()
			for _, name := range slices.Sorted(maps.Keys(c.pods.byName)) {
				if err := phase(service, c.pods.byName[name], states[name]); err != nil {
					return err
				}
			}
		}
	}
	for _, service := range names {
		if err := c.pods.api.await(func() error { return c.compare(service, goals[service]) }); err != nil {
			return err
		}
	}
	return nil
}

// admit selects a pod that is to be listed, once it is in its state. It also makes one ready again.
func admit(service string, p *pod, state timeline.State) error {
	selected := p.selectors[selectorLabel(service)]
	if state == "" || selected && state != timeline.Ready {
		return nil
	}
	if err := p.setState(state); err != nil {
		return err
	}
	if err := p.awaitReadiness(serving(state)); err != nil || selected {
		return err
	}
	p.selectors[selectorLabel(service)] = true
	return p.writeLabels()
}

// retire gives a listed pod its state, and takes the label from one that is listed no more.
func retire(service string, p *pod, state timeline.State) error {
	switch {
	case !p.selectors[selectorLabel(service)]:
		return nil
	case state != "":
		return p.setState(state)
	}
	delete(p.selectors, selectorLabel(service))
	return p.writeLabels()
}

func (p *pod) setState(state timeline.State) (err error) {
	if terminating(state) && !p.terminating {
		p.terminating, err = true, p.terminate()
	}
	return errors.Join(err, p.setReadiness(serving(state)))
}

// compare is pending for as long as the Service's slices say something else than the goal.
func (c *sliceController) compare(service string, g goal) error {
	var written goal
	for _, slice := range all[discoveryv1.EndpointSlice](c.pods.api.cache, "EndpointSlice") {
		if slice.Labels[discoveryv1.LabelServiceName] == service && !slices.Contains(c.pods.api.foreign, slice.Namespace) {
			written.slices = append(written.slices, symbolic(slice))
		}
	}
	if !maps.Equal(written.entries(), g.entries()) || (len(written.slices) == 0) != (g.service == nil) {
		return pending("waits for Kubernetes to write the slices of %s as %v, not %v", service, g.slices, written.slices)
	}
	return nil
}

// symbolic says what the controller wrote in a timeline's words. That controller sets every field that is read here.
func symbolic(slice *discoveryv1.EndpointSlice) timeline.Slice {
	s := timeline.Slice{Family: timeline.Family(slice.AddressType)}
	for _, port := range slice.Ports {
		s.Ports = append(s.Ports, timeline.Port{Name: *port.Name, Protocol: timeline.Protocol(*port.Protocol), Port: uint16(*cmp.Or(port.Port, new(int32)))})
	}
	states := map[[2]bool]timeline.State{
		{true, false}: timeline.Ready, {false, false}: timeline.Unready, {true, true}: timeline.Terminating, {false, true}: timeline.Stopping,
	}
	for _, e := range slice.Endpoints {
		s.Endpoints = append(s.Endpoints, timeline.Endpoint{Pod: e.TargetRef.Name, State: states[[2]bool{*e.Conditions.Serving, *e.Conditions.Terminating}]})
	}
	return s
}
