package kubeclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// Apply creates or replaces an object, and returns it as stored. A status that
// says anything is written next. A custom resource is served once Apply returns.
func (c *Client) Apply(object []byte) (json.RawMessage, error) {
	var wanted unstructured.Unstructured
	if err := wanted.UnmarshalJSON(object); err != nil {
		return nil, err
	}
	r, err := c.resource(wanted.GetAPIVersion(), wanted.GetKind())
	if err != nil {
		return nil, err
	}
	own := r.path(wanted.GetNamespace(), wanted.GetName())
	stored, err := c.replace(own, own, &wanted)
	if apierrors.IsNotFound(err) {
		wanted.SetResourceVersion("")
		err = c.Call(http.MethodPost, r.path(wanted.GetNamespace(), ""), &wanted, &stored)
	}
	switch {
	case err != nil:
	case wanted.GetKind() == "CustomResourceDefinition":
		err = c.awaitServed(&wanted)
	case r.hasStatus && says(wanted.Object["status"]):
		stored, err = c.replace(own, own+"/status", &wanted)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", wanted.GetKind(), wanted.GetName(), err)
	}
	return stored, nil
}

// replace writes over the present version of an object, whoever else is writing.
func (c *Client) replace(own, to string, wanted *unstructured.Unstructured) (stored json.RawMessage, err error) {
	err = retry.RetryOnConflict(wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond, Jitter: 1}, func() error {
		var present unstructured.Unstructured
		if err := c.Call(http.MethodGet, own, nil, &present); err != nil {
			return err
		}
		wanted.SetResourceVersion(present.GetResourceVersion())
		return c.Call(http.MethodPut, to, wanted, &stored)
	})
	return stored, err
}

// says is false for what Go's types leave of an empty status.
func says(value any) bool {
	fields, isObject := value.(map[string]any)
	for _, field := range fields {
		if says(field) {
			return true
		}
	}
	return !isObject && value != nil && value != int64(0) && value != ""
}

func (c *Client) awaitServed(definition *unstructured.Unstructured) error {
	group, _, _ := unstructured.NestedString(definition.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(definition.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(definition.Object, "spec", "versions")
	for _, version := range versions {
		fields, _ := version.(map[string]any)
		if fields["served"] != true {
			continue
		}
		var unserved error
		if wait.PollUntilContextTimeout(context.Background(), 20*time.Millisecond, timeout, true, func(context.Context) (bool, error) {
			_, unserved = c.resource(fmt.Sprint(group, "/", fields["name"]), kind)
			return unserved == nil, nil
		}) != nil {
			return unserved
		}
	}
	return nil
}
