package realapi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ownKeys begin the keys that kube-apiserver writes for itself, whenever it likes.
var ownKeys = []string{
	"compact_rev_key", "/registry/ranges/", "/registry/masterleases/", "/registry/peerserverleases/",
	"/registry/apiregistration.k8s.io/", "/registry/leases/kube-system/apiserver-",
	"/registry/configmaps/kube-system/kube-apiserver-", "/registry/configmaps/kube-system/extension-apiserver-",
}

func (e entry) isServersOwn() bool {
	return slices.ContainsFunc(ownKeys, func(prefix string) bool { return strings.HasPrefix(string(e.Key), prefix) })
}

// object reads what the server stored, which lacks its resource version.
func (e entry) object() (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(e.Value); err != nil {
		return nil, fmt.Errorf("read %s in etcd: %w", e.Key, err)
	}
	object.SetResourceVersion(strconv.FormatInt(e.Revision, 10))
	return &object, nil
}

// isBuiltin tells by the key, which for a custom resource begins with its group.
func isBuiltin(key string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(key, "/registry/"), "/")
	return !strings.Contains(first, ".")
}
