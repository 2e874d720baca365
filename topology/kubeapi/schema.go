package kubeapi

import (
	"encoding/json"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// customSchema is that of one version of a custom resource.
type customSchema struct {
	*structural.Structural
	// types tells server-side apply how lists merge.
	types func() (managedfields.TypeConverter, error)
}

// schemas has each customSchema by its kind and text. A process that simulates defines the same ones in every world.
var schemas sync.Map

func newSchema(gvk schema.GroupVersionKind, openAPI json.RawMessage) (*customSchema, error) {
	key := gvk.String() + string(openAPI)
	if known, found := schemas.Load(key); found {
		return known.(*customSchema), nil
	}
	var external apiextensionsv1.JSONSchemaProps
	var internal apiextensions.JSONSchemaProps
	if err := json.Unmarshal(openAPI, &external); err != nil {
		return nil, err
	}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil); err != nil {
		return nil, err
	}
	s, err := structural.NewStructural(&internal)
	if err != nil {
		return nil, err
	}
	made := &customSchema{s, sync.OnceValues(func() (managedfields.TypeConverter, error) { return typesOf(gvk, s) })}
	schemas.Store(key, made)
	return made, nil
}

func typesOf(gvk schema.GroupVersionKind, s *structural.Structural) (managedfields.TypeConverter, error) {
	model := s.ToKubeOpenAPI()
	model.AddExtension("x-kubernetes-group-version-kind", []any{map[string]any{"group": gvk.Group, "version": gvk.Version, "kind": gvk.Kind}})
	metadata := spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}}}
	metadata.AddExtension("x-kubernetes-preserve-unknown-fields", true)
	model.SetProperty("apiVersion", *spec.StringProperty()).SetProperty("kind", *spec.StringProperty()).SetProperty("metadata", metadata)
	return managedfields.NewTypeConverter(map[string]*spec.Schema{gvk.Kind: model}, false)
}

// coerce drops the fields that the schema does not know, and adds its defaults.
func (s *customSchema) coerce(object map[string]any) {
	pruning.Prune(object, s.Structural, true)
	withDefaults(object, s.Structural)
}
