package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Apply creates or replaces any Kubernetes object, given as YAML or JSON text or
// as a value that marshals to it, with its apiVersion and kind.
func (s *Script) Apply(object any) *Step {
	var body []byte
	var err error
	if text, ok := object.(string); ok {
		body, err = yaml.YAMLToJSON([]byte(text))
	} else {
		body, err = json.Marshal(object)
	}
	var head struct {
		Kind     string
		Metadata struct{ Name string }
	}
	if err == nil {
		err = json.Unmarshal(body, &head)
	}
	if err != nil {
		s.mistake("Apply: %v", err)
	}
	if len(s.t.Steps) == 0 {
		s.queued = append(s.queued, timeline.Action{Apply: body})
		return &Step{s: s, index: -1}
	}
	return s.step("apply "+head.Kind+" "+head.Metadata.Name, timeline.Action{Apply: body})
}

// Patch changes an object that [Script.Apply] made, by a JSON merge patch in YAML or JSON text.
func (s *Script) Patch(object timeline.ObjectRef, patch string) *Step {
	var last json.RawMessage
	for _, a := range append(slices.Collect(s.t.Actions()), s.queued...) {
		var o metav1.PartialObjectMetadata
		if a.Apply != nil && json.Unmarshal(a.Apply, &o) == nil && o.Kind == object.Kind && o.Name == object.Name &&
			cmp.Or(o.Namespace, timeline.Namespace) == cmp.Or(object.Namespace, timeline.Namespace) {
			last = a.Apply
		}
	}
	changes, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil && last == nil {
		err = fmt.Errorf("no %s named %s has been applied", object.Kind, object.Name)
	}
	if err == nil {
		last, err = jsonpatch.MergePatch(last, changes)
	}
	if err != nil {
		s.mistake("Patch: %v", err)
	}
	return s.Apply(last)
}

// Delete deletes any Kubernetes object.
func (s *Script) Delete(object timeline.ObjectRef) *Step {
	return s.step("delete "+object.Kind+" "+object.Name, timeline.Action{Delete: &object})
}

// sync returns the writes that bring the API to what the script has declared,
// in the order of a real cluster: a Service first, then its slices.
func (s *Script) sync() []timeline.Action {
	var actions []timeline.Action
	var wanted []timeline.Slice
	for _, svc := range s.services {
		spec := svc.object()
		switch old, exists := s.writtenServices[spec.Name]; {
		case svc.deleted && exists:
			actions = append(actions, timeline.Action{DeleteService: spec.Name})
			delete(s.writtenServices, spec.Name)
		case !svc.deleted && !reflect.DeepEqual(old, spec):
			actions = append(actions, timeline.Action{PutService: &spec})
			s.writtenServices[spec.Name] = spec
		}
		if (!svc.deleted || svc.orphaned) && spec.Type != timeline.ExternalName {
			wanted = append(wanted, svc.slices()...)
		}
	}
	stale := map[string]timeline.Slice{}
	for _, old := range s.writtenSlices {
		stale[old.Name] = old
	}
	for _, slice := range wanted {
		if !reflect.DeepEqual(stale[slice.Name], slice) {
			actions = append(actions, timeline.Action{PutSlice: &slice})
		}
		delete(stale, slice.Name)
	}
	for _, old := range s.writtenSlices {
		if _, gone := stale[old.Name]; gone {
			actions = append(actions, timeline.Action{DeleteSlice: old.Name})
		}
	}
	s.writtenSlices = wanted
	return actions
}

func (p Port) portName() string {
	return cmp.Or(p.name, fmt.Sprintf("%s-%d", strings.ToLower(string(p.protocol)), p.number))
}

// defaultTarget differs from the port itself, so that a missing translation is
// seen, and lies below the ports that clients send from.
func (p Port) defaultTarget() uint16 { return 8000 + (p.number+p.number/8000)%1000 }

func (svc *Service) object() timeline.Service {
	spec := svc.spec
	for _, p := range svc.ports {
		spec.Ports = append(spec.Ports, timeline.Port{Name: p.portName(), Protocol: p.protocol, Port: p.number, NodePort: p.nodePort})
	}
	return spec
}

func (svc *Service) sliceName(g *Pods, family timeline.Family) string {
	return svc.spec.Name + "." + g.name + "." + strings.ToLower(string(family))
}

func (svc *Service) groups() []*Pods {
	var groups []*Pods
	for _, p := range svc.ports {
		for _, g := range p.groups {
			if !slices.Contains(groups, g) {
				groups = append(groups, g)
			}
		}
	}
	return groups
}

func (svc *Service) slices() []timeline.Slice {
	var out []timeline.Slice
	for _, g := range svc.groups() {
		slice := timeline.Slice{Namespace: svc.spec.Namespace, Service: svc.spec.Name}
		for _, p := range svc.ports {
			if slices.Contains(p.groups, g) {
				target := cmp.Or(p.target, g.port, p.defaultTarget())
				slice.Ports = append(slice.Ports, timeline.Port{Name: p.portName(), Protocol: p.protocol, Port: target})
			}
		}
		for _, m := range g.members {
			slice.Endpoints = append(slice.Endpoints, svc.endpoint(m))
		}
		for _, family := range svc.spec.Families {
			slice.Name, slice.Family = svc.sliceName(g, family), family
			out = append(out, slice)
		}
	}
	return out
}

var published = map[timeline.State]timeline.State{
	timeline.Unready: timeline.Published, timeline.Terminating: timeline.PublishedStopping, timeline.Stopping: timeline.PublishedStopping,
}

func (svc *Service) endpoint(m member) timeline.Endpoint {
	e := timeline.Endpoint{Pod: m.pod.name, State: m.state}
	if svc.spec.PublishNotReady {
		e.State = cmp.Or(published[e.State], e.State)
	}
	if svc.spec.Distribution == "" || slices.Contains([]timeline.State{timeline.Unready, timeline.Terminating, timeline.Stopping}, e.State) {
		return e
	}
	e.ForZone = svc.s.nodeLabels[m.pod.node][zoneLabel]
	if svc.spec.Distribution == timeline.SameNode {
		e.ForNode = m.pod.node.name
	}
	return e
}
