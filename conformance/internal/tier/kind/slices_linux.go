package kind

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

// writeObjects performs an action on API objects. It leaves a selected Service's slices to Kubernetes' controller.
func (w *world) writeObjects(a timeline.Action) error {
	if a.PutSlice != nil {
		w.sliceOwners[a.PutSlice.Name] = a.PutSlice.Service
	}
	left := a.PutSlice != nil && w.selection.selected[a.PutSlice.Service] || w.selection.selected[w.sliceOwners[a.DeleteSlice]]
	if !left {
		if err := w.writer.Do(a); err != nil {
			return err
		}
	}
	if !isWrite(a) {
		return nil
	}
	w.writes++
	goals := maps.Clone(w.selection.goals[w.writes])
	maps.DeleteFunc(goals, func(service string, _ goal) bool { return !w.selection.selected[service] })
	return w.reach(goals)
}

// reach changes pods until the controller has written the goals. As in a rollout, new pods are in before old ones go.
func (w *world) reach(goals map[string]goal) error {
	names := slices.Sorted(maps.Keys(goals))
	for _, phase := range []func(service string, p *pod, state timeline.State) error{w.admit, w.retire} {
		for _, service := range names {
			states := goals[service].states()
			for _, name := range slices.Sorted(maps.Keys(w.pods)) {
				if err := phase(service, w.pods[name], states[name]); err != nil {
					return err
				}
			}
		}
	}
	for _, service := range names {
		if err := w.recorder.await(func() error { return w.compare(service, goals[service]) }); err != nil {
			return err
		}
	}
	return nil
}

// admit selects a pod that is to be listed, once it is in its state. It also makes one ready again.
func (w *world) admit(service string, p *pod, state timeline.State) error {
	selected := p.selectors[selectorLabel(service)]
	if state == "" || selected && state != timeline.Ready {
		return nil
	}
	if err := w.setState(p, state); err != nil {
		return err
	}
	if err := w.awaitReadiness(p, serving(state)); err != nil || selected {
		return err
	}
	p.selectors[selectorLabel(service)] = true
	return w.label(p)
}

// retire gives a listed pod its state, and takes the label from one that is listed no more.
func (w *world) retire(service string, p *pod, state timeline.State) error {
	switch {
	case !p.selectors[selectorLabel(service)]:
		return nil
	case state != "":
		return w.setState(p, state)
	}
	delete(p.selectors, selectorLabel(service))
	return w.label(p)
}

func (w *world) setState(p *pod, state timeline.State) (err error) {
	if terminating(state) && !p.terminating {
		p.terminating, err = true, w.terminate(p)
	}
	return errors.Join(err, w.setReadiness(p, serving(state)))
}

// terminate deletes a pod with grace. From a cordoned node it is evicted, as a drain does.
func (w *world) terminate(p *pod) error {
	if node := w.nodeObject(p.machine); node == nil || !node.Spec.Unschedulable {
		return w.deletePod(p.spec.In(), p.Name, nil)
	}
	eviction := fields{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": fields{"name": p.Name, "namespace": p.spec.In()}}
	return w.client.Call(http.MethodPost, podPath(p.spec.In(), p.Name)+"/eviction", eviction, nil)
}

// compare is pending for as long as the Service's slices say something else than the goal.
func (w *world) compare(service string, g goal) error {
	var written goal
	for _, slice := range all[discoveryv1.EndpointSlice](w.recorder, "EndpointSlice") {
		if slice.Labels[discoveryv1.LabelServiceName] == service && !slices.Contains(w.recorder.foreign, slice.Namespace) {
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
