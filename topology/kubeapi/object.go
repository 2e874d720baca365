package kubeapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	strictjson "sigs.k8s.io/json"
)

// object is a struct of k8s.io/api for a built-in kind, and an
// *unstructured.Unstructured for any other.
type object interface {
	runtime.Object
	metav1.Object
}

func (k *kind) empty() object {
	var obj object = &unstructured.Unstructured{}
	if k.goType != nil {
		obj = reflect.New(k.goType).Interface().(object)
	}
	obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return obj
}

// decode reads an object of the kind from JSON, which may omit apiVersion and
// kind. If strict, unknown and repeated fields are errors.
func (k *kind) decode(data []byte, strict bool) (object, error) {
	obj := k.empty()
	var into any = obj
	var err error
	if u, ok := obj.(*unstructured.Unstructured); ok {
		// Unstructured accessors hide metadata of the wrong type.
		err = strictjson.UnmarshalCaseSensitivePreserveInts(data, &metav1.PartialObjectMetadata{})
		into = &u.Object
	}
	if err == nil {
		var unknown []error
		if unknown, err = strictjson.UnmarshalStrict(data, into); err == nil && strict {
			err = errors.Join(unknown...)
		}
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot read the object as a %s: %v", k.Kind, err))
	}
	if got := obj.GetObjectKind().GroupVersionKind(); got != k.GroupVersionKind {
		return nil, k.mismatch(got)
	}
	return obj, nil
}

func (k *kind) mismatch(got schema.GroupVersionKind) error {
	return apierrors.NewBadRequest(fmt.Sprintf("the object is a %q of %q, expected a %q of %q",
		got.Kind, got.GroupVersion(), k.Kind, k.GroupVersion()))
}

// copyStatus gives dst the status of src, which is of the same kind.
func copyStatus(dst, src object) {
	to, ok := dst.(*unstructured.Unstructured)
	if !ok {
		reflect.ValueOf(dst).Elem().FieldByName("Status").Set(reflect.ValueOf(src).Elem().FieldByName("Status"))
	} else if status, ok := src.(*unstructured.Unstructured).Object["status"]; ok {
		to.Object["status"] = status
	} else {
		delete(to.Object, "status")
	}
}

// sameSpec compares everything that counts towards an object's generation.
func (k *kind) sameSpec(a, b object) bool {
	if k.Kind == "EndpointSlice" && !maps.Equal(a.GetLabels(), b.GetLabels()) {
		return false
	}
	spec := func(obj object) object {
		obj = obj.DeepCopyObject().(object)
		if k.hasStatus {
			copyStatus(obj, k.empty())
		}
		if u, ok := obj.(*unstructured.Unstructured); ok {
			delete(u.Object, "metadata")
		} else {
			reflect.ValueOf(obj).Elem().FieldByName("ObjectMeta").SetZero()
		}
		return obj
	}
	return equality.Semantic.DeepEqual(spec(a), spec(b))
}

// editJSON changes the top-level fields of a JSON object that the server itself
// encoded.
func editJSON(data []byte, edit func(fields map[string]json.RawMessage)) []byte {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		panic(fmt.Sprintf("kubeapi: stored object is not JSON: %v", err))
	}
	edit(fields)
	return mustJSON(fields)
}

// mustJSON encodes a value whose encoding cannot fail.
func mustJSON(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("kubeapi: encode %T: %v", v, err))
	}
	return data
}
