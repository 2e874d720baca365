package kubeapi

import (
	"fmt"
	"net/http"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// patchJSON applies any patch but a server-side apply.
func patchJSON(k *kind, patchType types.PatchType, current, patch []byte) (patched []byte, err error) {
	switch {
	case patchType == types.JSONPatchType:
		var ops jsonpatch.Patch
		if ops, err = jsonpatch.DecodePatch(patch); err != nil {
			break
		}
		if patched, err = ops.Apply(current); err != nil {
			return nil, failure(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the patch does not apply: "+err.Error())
		}
	case patchType == types.MergePatchType:
		patched, err = jsonpatch.MergePatch(current, patch)
	case patchType == types.StrategicMergePatchType && k.goType != nil:
		patched, err = strategicpatch.StrategicMergePatch(current, patch, k.empty())
	default:
		return nil, unsupportedMedia(string(patchType))
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("invalid patch: " + err.Error())
	}
	return patched, nil
}

// builtinSchemas is slow to build, so it waits for the first server-side apply.
var builtinSchemas = sync.OnceValue(func() managedfields.TypeConverter {
	return applyconfigurations.NewTypeConverter(scheme.Scheme)
})

// mergeApplied merges a server-side apply into the live object, which may be
// nil, and returns the result as JSON.
func mergeApplied(w write, live object, body []byte, force bool) ([]byte, error) {
	applied := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON(body)
	if err == nil {
		err = applied.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("invalid apply patch: " + err.Error())
	}
	if got := applied.GroupVersionKind(); got != w.kind.GroupVersionKind {
		return nil, w.kind.mismatch(got)
	}
	// A manager must not come to own fields that its write cannot change.
	for name := range applied.Object {
		identity := name == "apiVersion" || name == "kind" || name == "metadata"
		if w.kind.hasStatus && !identity && (name == "status") != (w.part == partStatus) {
			delete(applied.Object, name)
		}
	}
	current := relabeller{}.empty(w.kind.GroupVersionKind)
	if live != nil {
		if current.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(live); err != nil {
			return nil, err
		}
	}
	manager, err := fieldManager(w)
	if err != nil {
		return nil, err
	}
	merged, err := manager.Apply(current, applied, w.manager, force)
	if apierrors.ReasonForError(err) != metav1.StatusReasonUnknown {
		return nil, err
	} else if err != nil {
		return nil, apierrors.NewBadRequest("invalid apply patch: " + err.Error())
	}
	return mustJSON(merged), nil
}

// trackFields gives the fields that an ordinary write changes to its manager.
func trackFields(w write, obj, old object) (object, error) {
	manager, err := fieldManager(w)
	if err != nil {
		return nil, err
	}
	tracked, err := manager.Update(old, obj, w.manager)
	if err != nil {
		return nil, fmt.Errorf("track managed fields: %w", err)
	}
	return tracked.(object), nil
}

func fieldManager(w write) (*managedfields.FieldManager, error) {
	converter := managedfields.NewDeducedTypeConverter()
	if w.kind.goType != nil {
		converter = builtinSchemas()
	} else if w.kind.schema != nil {
		var err error
		if converter, err = w.kind.schema.types(); err != nil {
			return nil, fmt.Errorf("the schema of %s: %w", w.kind.Kind, err)
		}
	}
	subresource := ""
	if w.part == partStatus {
		subresource = "status"
	}
	var r relabeller
	return managedfields.NewDefaultCRDFieldManager(converter, r, r, r, w.kind.GroupVersionKind, w.kind.GroupVersion(), subresource, nil)
}

// relabeller is the scheme that a field manager sees: versions differ only in
// name, and defaults come later.
type relabeller struct{}

func (relabeller) empty(gvk schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	return obj
}

func (r relabeller) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	return r.empty(gvk), nil
}

func (relabeller) Default(runtime.Object) {}

func (relabeller) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	from := in.GetObjectKind().GroupVersionKind()
	to, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{from})
	if !ok {
		return nil, fmt.Errorf("cannot convert %s to %s", from, target.Identifier())
	}
	out := in.DeepCopyObject()
	out.GetObjectKind().SetGroupVersionKind(to)
	return out, nil
}

func (relabeller) Convert(in, out, _ any) error {
	return fmt.Errorf("cannot convert %T to %T", in, out)
}

func (relabeller) ConvertFieldLabel(_ schema.GroupVersionKind, label, value string) (string, string, error) {
	return label, value, nil
}
