package kind

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// selection says which Services of a timeline get a selector, so that Kubernetes' own controller writes their
// slices. That is each Service whose slices say nothing but what labels, readiness and deletion of pods can.
type selection struct {
	// selected is by Service.
	selected map[string]bool
	// declared has each pod's port number for each port of each Service.
	declared map[string]map[servicePort]uint16
	// names has the name by which a Service's port refers to the pods'.
	names map[servicePort]string
	// goals has what the Services must come to once so many of the timeline's writes are done.
	goals map[int]map[string]goal
}

type servicePort struct {
	service, name string
	protocol      timeline.Protocol
}

// goal is one state of a Service's slices.
type goal struct {
	// service is nil once it is deleted.
	service *timeline.Service
	slices  []timeline.Slice
}

// states gives the state of each pod that is listed.
func (g goal) states() map[string]timeline.State {
	states := map[string]timeline.State{}
	for e := range g.entries() {
		states[e.Pod] = e.State
	}
	return states
}

// entry is one thing that slices say, whichever of them says it.
type entry struct {
	timeline.Endpoint
	timeline.Port
	family timeline.Family
}

func (g goal) entries() map[entry]bool {
	entries := map[entry]bool{}
	for _, slice := range g.slices {
		for _, e := range slice.Endpoints {
			for _, port := range slice.Ports {
				entries[entry{e, port, slice.Family}] = true
			}
		}
	}
	return entries
}

// kindOf is the kind of the plain object that the action writes, if it does.
func kindOf(a timeline.Action) string {
	if a.Delete != nil {
		return a.Delete.Kind
	}
	var object struct{ Kind string }
	_ = json.Unmarshal(a.Apply, &object) // another action has no kind
	return object.Kind
}

// isWrite accepts an action on one of the timeline's own Services or slices.
func isWrite(a timeline.Action) bool {
	name := cmp.Or(a.DeleteService, a.DeleteSlice)
	if a.PutService != nil {
		name = a.PutService.Name
	} else if a.PutSlice != nil {
		name = a.PutSlice.Name
	}
	return name != "" && !isCanary(name)
}

// upsetsController accepts an action after which the controller's slices would not be the timeline's.
func upsetsController(a timeline.Action) bool {
	events, kind := cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist), kindOf(a)
	return a.Partition != nil || a.PutNode != nil && a.PutNode.NotReady || kind == "Service" || kind == "EndpointSlice" ||
		events != nil && events.Resource == "endpointslices" && len(events.Names) > 0
}

// survey follows a timeline's pods, Services and slices.
type survey struct {
	selection
	writes   int
	pods     map[string]timeline.Pod
	services map[string]*timeline.Service
	slices   map[string]timeline.Slice
	changed  map[string]bool
	// states has the state in which each pod was last listed. No real pod does what the odd ones do.
	states    map[string]timeline.State
	gone, odd map[string]bool
}

func newSelection(t *timeline.Timeline) *selection {
	s := &survey{
		selection: selection{map[string]bool{}, map[string]map[servicePort]uint16{}, map[servicePort]string{}, map[int]map[string]goal{}},
		pods:      map[string]timeline.Pod{}, services: map[string]*timeline.Service{}, slices: map[string]timeline.Slice{},
		changed: map[string]bool{}, states: map[string]timeline.State{}, gone: map[string]bool{}, odd: map[string]bool{},
	}
	if slices.ContainsFunc(slices.Collect(t.Actions()), upsetsController) {
		return &s.selection
	}
	for _, step := range append([]timeline.Step{{Do: t.Setup}}, t.Steps...) {
		for _, a := range step.Do {
			if !isWrite(a) && a.AddPod == nil {
				s.rest()
			}
			s.take(a)
		}
		s.rest()
	}
	for _, goals := range s.goals {
		for name, g := range goals {
			s.selected[name] = s.selected[name] && s.natural(g)
		}
	}
	return &s.selection
}

func (s *survey) take(a timeline.Action) {
	if isWrite(a) {
		s.writes++
	}
	switch {
	case a.AddPod != nil:
		s.pods[a.AddPod.Name], s.declared[a.AddPod.Name] = *a.AddPod, map[servicePort]uint16{}
		s.odd[a.AddPod.Name] = a.AddPod.HostNetwork || len(a.AddPod.HostPorts) > 0
	case a.KillPod != "" || a.DeletePod != "":
		s.gone[cmp.Or(a.KillPod, a.DeletePod)] = true
	case a.RemoveNode != "":
		for name, pod := range s.pods {
			s.gone[name] = s.gone[name] || pod.Node == a.RemoveNode
		}
	case a.PutService != nil:
		name := a.PutService.Name
		s.services[name], s.changed[name], s.selected[name] = a.PutService, true, true
		for _, port := range a.PutService.Ports {
			if key := (servicePort{name, port.Name, port.Protocol}); s.names[key] == "" {
				s.names[key] = fmt.Sprint("selected-", len(s.names)+1)
			}
		}
	case a.DeleteService != "":
		s.services[a.DeleteService], s.changed[a.DeleteService] = nil, true
	case a.PutSlice != nil:
		s.changed[s.slices[a.PutSlice.Name].Service], s.changed[a.PutSlice.Service] = true, true
		s.slices[a.PutSlice.Name] = *a.PutSlice
	case a.DeleteSlice != "":
		s.changed[s.slices[a.DeleteSlice].Service] = true
		delete(s.slices, a.DeleteSlice)
	}
}

// rest ends a run of writes. The controller need only reach the state after the last.
func (s *survey) rest() {
	listed := map[string]timeline.State{}
	for _, slice := range s.slices {
		for _, e := range slice.Endpoints {
			s.odd[e.Pod] = s.odd[e.Pod] || s.gone[e.Pod] || e.State == timeline.Unstated || e.State == timeline.Published || e.State == timeline.PublishedStopping ||
				cmp.Or(listed[e.Pod], e.State) != e.State || terminating(s.states[e.Pod]) && !terminating(e.State)
			listed[e.Pod], s.states[e.Pod] = e.State, e.State
			for _, port := range slice.Ports {
				if s.declared[e.Pod] != nil {
					s.declared[e.Pod][servicePort{slice.Service, port.Name, port.Protocol}] = port.Port
				}
			}
		}
	}
	delete(s.changed, "")
	if len(s.changed) == 0 {
		return
	}
	s.goals[s.writes] = map[string]goal{}
	for name := range s.changed {
		g := goal{service: s.services[name]}
		for _, slice := range s.slices {
			if slice.Service == name {
				g.slices = append(g.slices, slice)
			}
		}
		s.goals[s.writes][name] = g
	}
	clear(s.changed)
}

func terminating(state timeline.State) bool {
	return state == timeline.Terminating || state == timeline.Stopping
}

func serving(state timeline.State) bool {
	return state == timeline.Ready || state == timeline.Terminating
}

// natural reports whether the controller would write the goal, were the Service to select the pods that it lists.
func (s *survey) natural(g goal) bool {
	if g.service == nil || len(g.slices) == 0 {
		return g.service == nil && len(g.slices) == 0 // the controller keeps a slice for as long as the Service
	}
	// A port that is spread over several slices is a scenario's point.
	spread := map[entry]bool{}
	for _, slice := range g.slices {
		for _, port := range slice.Ports {
			key := entry{Port: port, family: slice.Family}
			if spread[key] {
				return false
			}
			spread[key] = true
		}
	}
	written := map[entry]bool{}
	for pod, state := range g.states() {
		if s.odd[pod] || s.pods[pod].In() != cmp.Or(g.service.Namespace, timeline.Namespace) {
			return false
		}
		for _, port := range g.service.Ports {
			if port.Port = s.declared[pod][servicePort{g.service.Name, port.Name, port.Protocol}]; port.Port == 0 {
				continue
			}
			for _, family := range g.service.Families {
				written[entry{timeline.Endpoint{Pod: pod, State: state}, port, family}] = true
			}
		}
	}
	return maps.Equal(written, g.entries())
}

// portsOf lists the named ports that a pod must declare.
func (s *selection) portsOf(pod string) (ports []timeline.Port) {
	for key, number := range s.declared[pod] {
		if s.selected[key.service] {
			ports = append(ports, timeline.Port{Name: s.names[key], Protocol: key.protocol, Port: number})
		}
	}
	slices.SortFunc(ports, func(a, b timeline.Port) int { return cmp.Compare(a.Name, b.Name) })
	return ports
}

// probed reports whether the pod must at some time fail a readiness probe.
func (s *selection) probed(pod string) bool {
	for _, goals := range s.goals {
		for name, g := range goals {
			if state, listed := g.states()[pod]; listed && s.selected[name] && !serving(state) {
				return true
			}
		}
	}
	return false
}

// selectorLabel is the label by which a Service selects its pods.
func selectorLabel(service string) string { return "selected.throughline.test/" + service }
