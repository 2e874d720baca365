package scenarios

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

// custom is an object that a script applies, and may delete and apply again.
type custom struct {
	s       *Script
	ref     timeline.ObjectRef
	labels  map[string]string
	present bool
}

// splitName reads "namespace/name", or a name in the default namespace.
func splitName(qualified string) (namespace, name string) {
	if namespace, name, has := strings.Cut(qualified, "/"); has {
		return namespace, name
	}
	return timeline.Namespace, qualified
}

// declare takes a name for an object, once in each kind.
func (s *Script) declare(apiVersion, kind, qualified string) timeline.ObjectRef {
	namespace, name := splitName(qualified)
	key := kind + " " + namespace + "/" + name
	if s.counts[key]++; s.counts[key] > 1 {
		s.mistake("there is already a %s named %s", kind, qualified)
	}
	return timeline.ObjectRef{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
}

func (s *Script) custom(apiVersion, kind, qualified string) custom {
	ref := s.declare(apiVersion, kind, qualified)
	s.ensureNamespace(ref.Namespace)
	return custom{s: s, ref: ref}
}

// ensureNamespace makes the namespace with the next step, unless the script has it already.
func (s *Script) ensureNamespace(name string) {
	makes := func(a timeline.Action) bool {
		var o metav1.PartialObjectMetadata
		return bytes.Contains(a.Apply, []byte(`"Namespace"`)) && json.Unmarshal(a.Apply, &o) == nil && o.Kind == "Namespace" && o.Name == name
	}
	if name != timeline.Namespace && !slices.ContainsFunc(slices.AppendSeq(slices.Clone(s.queued), s.t.Actions()), makes) {
		namespace := custom{s: s, ref: timeline.ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: name}}
		s.queued = append(s.queued, namespace.action(struct{}{}))
	}
}

func (c *custom) action(spec any) timeline.Action {
	body, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     any               `json:"spec"`
	}{
		metav1.TypeMeta{APIVersion: c.ref.APIVersion, Kind: c.ref.Kind},
		metav1.ObjectMeta{Namespace: c.ref.Namespace, Name: c.ref.Name, Labels: c.labels}, spec,
	})
	if err != nil {
		c.s.mistake("%s %s: %v", c.ref.Kind, c.ref.Name, err)
	}
	return timeline.Action{Apply: body}
}

func (c *custom) apply(spec any, change string) *Step { return c.write(c.action(spec), change) }

func (c *custom) write(action timeline.Action, change string) *Step {
	text := "create " + c.ref.Kind + " " + c.ref.Name
	if c.present {
		text = change + " " + c.ref.Kind + " " + c.ref.Name
	}
	c.present = true
	if len(c.s.t.Steps) == 0 {
		c.s.queued = append(c.s.queued, action)
		return &Step{s: c.s, index: -1}
	}
	return c.s.step(text, action)
}

// Delete deletes the object. Its next change makes it again.
func (c *custom) Delete() *Step {
	if !c.present {
		c.s.mistake("%s %s is already deleted", c.ref.Kind, c.ref.Name)
	}
	c.present = false
	return c.s.Delete(c.ref)
}
