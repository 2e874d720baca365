package kubeapi

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var definitionKind = &kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
	plural:           "customresourcedefinitions",
	shortNames:       []string{"crd", "crds"},
	hasStatus:        true,
}

// definition is the part of a CustomResourceDefinition that decides what is
// served.
type definition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind       string   `json:"kind"`
			Plural     string   `json:"plural"`
			ShortNames []string `json:"shortNames"`
		} `json:"names"`
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
			Schema struct {
				OpenAPI json.RawMessage `json:"openAPIV3Schema"`
			} `json:"schema"`
			Subresources struct {
				Status *struct{} `json:"status"`
			} `json:"subresources"`
		} `json:"versions"`
	} `json:"spec"`
}

func (d *definition) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: d.Spec.Group, Kind: d.Spec.Names.Kind}
}

// admitDefinition validates a definition and marks it as established. The
// returned function starts serving its kind.
func (s *Server) admitDefinition(obj *unstructured.Unstructured) (func(), field.ErrorList) {
	spec := field.NewPath("spec")
	var d definition
	if err := json.Unmarshal(mustJSON(obj.Object), &d); err != nil {
		return nil, field.ErrorList{field.Invalid(spec, field.OmitValueType{}, err.Error())}
	}
	names, namespaced := d.Spec.Names, d.Spec.Scope == "Namespaced"
	errs := oneOf(spec.Child("scope"), d.Spec.Scope, "Cluster", "Namespaced")
	if !strings.Contains(d.Spec.Group, ".") || isBuiltinGroup(d.Spec.Group) {
		errs = append(errs, field.Invalid(spec.Child("group"), d.Spec.Group, "must be a domain, and not a built-in group"))
	}
	if obj.GetName() != names.Plural+"."+d.Spec.Group {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), obj.GetName(), `must be spec.names.plural+"."+spec.group`))
	}
	if names.Kind == "" {
		errs = append(errs, field.Required(spec.Child("names", "kind"), ""))
	}
	if len(d.Spec.Versions) == 0 {
		errs = append(errs, field.Required(spec.Child("versions"), ""))
	}
	for _, k := range s.custom {
		sameKind, samePlural := k.Kind == names.Kind, k.plural == names.Plural
		if k.Group == d.Spec.Group && (sameKind != samePlural || sameKind && k.namespaced != namespaced) {
			errs = append(errs, field.Forbidden(spec, "kind "+k.Kind+" is already served as "+k.plural+", and its names and scope cannot change"))
			break
		}
	}
	versionSchemas := make([]*customSchema, len(d.Spec.Versions))
	for i, v := range d.Spec.Versions {
		if !v.Served || v.Schema.OpenAPI == nil {
			continue
		}
		var err error
		if versionSchemas[i], err = newSchema(d.groupKind().WithVersion(v.Name), v.Schema.OpenAPI); err != nil {
			errs = append(errs, field.Invalid(spec.Child("versions").Index(i).Child("schema"), field.OmitValueType{}, err.Error()))
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}

	var conditions []any
	for _, condition := range []string{"NamesAccepted", "Established"} {
		conditions = append(conditions, map[string]any{
			"type": condition, "status": "True",
			"lastTransitionTime": obj.GetCreationTimestamp().UTC().Format(time.RFC3339),
		})
	}
	accepted, _, _ := unstructured.NestedFieldCopy(obj.Object, "spec", "names")
	obj.Object["status"] = map[string]any{"acceptedNames": accepted, "conditions": conditions}

	return func() {
		s.stopServing(d.groupKind())
		for i, v := range d.Spec.Versions {
			if !v.Served {
				continue
			}
			k := &kind{
				GroupVersionKind: d.groupKind().WithVersion(v.Name),
				plural:           names.Plural,
				shortNames:       names.ShortNames,
				namespaced:       namespaced,
				hasStatus:        v.Subresources.Status != nil,
				schema:           versionSchemas[i],
			}
			s.custom[k.resource()] = k
		}
	}, nil
}

func (s *Server) stopServing(gk schema.GroupKind) {
	maps.DeleteFunc(s.custom, func(_ schema.GroupVersionResource, k *kind) bool { return k.GroupKind() == gk })
}

// dropDefinition deletes the objects of a definition and stops serving its kind.
func (s *Server) dropDefinition(obj *unstructured.Unstructured) error {
	var d definition
	if err := json.Unmarshal(mustJSON(obj.Object), &d); err != nil {
		return err
	}
	c := s.collection(d.groupKind())
	for _, r := range slices.SortedFunc(maps.Values(c.records), byKey) {
		last, err := r.kind.decode(r.json, false)
		if err != nil {
			return err
		}
		if _, err := s.commit(r.kind, last, true); err != nil {
			return err
		}
	}
	s.stopServing(d.groupKind())
	c.wake()
	return nil
}

// InferDefinition returns a CustomResourceDefinition, with no schema, that makes another
// API serve a kind as [Server.Apply] does when it meets one that it does not know.
func InferDefinition(apiVersion, kindName string, namespaced bool) ([]byte, error) {
	gvk, err := parseKind(apiVersion, kindName)
	if err != nil {
		return nil, err
	}
	if isBuiltinGroup(gvk.Group) {
		return nil, noSuchKind(gvk)
	}
	type fields = map[string]any
	plural, scope := pluralOf(gvk.Kind), "Cluster"
	if namespaced {
		scope = "Namespaced"
	}
	return json.Marshal(fields{
		"apiVersion": definitionKind.apiVersion(), "kind": definitionKind.Kind,
		// Groups under k8s.io need the annotation.
		"metadata": fields{"name": plural + "." + gvk.Group, "annotations": fields{"api-approved.kubernetes.io": "unapproved"}},
		"spec": fields{
			"group": gvk.Group, "scope": scope, "names": fields{"kind": gvk.Kind, "plural": plural},
			"versions": []fields{{
				"name": gvk.Version, "served": true, "storage": true, "subresources": fields{"status": fields{}},
				"schema": fields{"openAPIV3Schema": fields{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
			}},
		},
	})
}
