package kubeapi

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
)

// servedMinor is the Kubernetes 1.x release that the server reports. It follows
// the version of k8s.io/api.
const servedMinor = 36

// kind is one served version of a kind of object. It never changes once served.
type kind struct {
	schema.GroupVersionKind
	plural     string
	shortNames []string
	namespaced bool
	hasStatus  bool          // has the status subresource
	goType     reflect.Type  // nil if objects are unstructured
	schema     *customSchema // nil unless a definition gives one
}

var (
	serviceKind = schema.GroupKind{Kind: "Service"}

	clusterScoped = sets.New(
		"CSIDriver", "CSINode", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding",
		"ClusterTrustBundle", "ComponentStatus", "DeviceClass", "DeviceTaintRule", "FlowSchema", "IPAddress",
		"IngressClass", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
		"MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass",
		"PriorityLevelConfiguration", "ResourcePoolStatusRequest", "ResourceSlice", "RuntimeClass",
		"ServiceCIDR", "StorageClass", "StorageVersion", "StorageVersionMigration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
		"VolumeAttachment", "VolumeAttributesClass")

	shortNames = map[string][]string{
		"ConfigMap": {"cm"}, "DaemonSet": {"ds"}, "Deployment": {"deploy"}, "Endpoints": {"ep"},
		"Event": {"ev"}, "Ingress": {"ing"}, "Namespace": {"ns"}, "NetworkPolicy": {"netpol"},
		"Node": {"no"}, "Pod": {"po"}, "Service": {"svc"}, "ServiceAccount": {"sa"},
	}
)

// builtinKinds is every listable kind of client-go's scheme that Kubernetes has
// not removed, and CustomResourceDefinition.
var builtinKinds = sync.OnceValue(func() map[schema.GroupVersionResource]*kind {
	kinds := map[schema.GroupVersionResource]*kind{definitionKind.resource(): definitionKind}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		if !scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind + "List")) {
			continue
		}
		zero, ok := reflect.New(goType).Interface().(object)
		if !ok || isRemoved(zero) {
			continue
		}
		_, hasStatus := goType.FieldByName("Status")
		k := &kind{
			GroupVersionKind: gvk,
			plural:           pluralOf(gvk.Kind),
			shortNames:       shortNames[gvk.Kind],
			namespaced:       !clusterScoped.Has(gvk.Kind),
			hasStatus:        hasStatus,
			goType:           goType,
		}
		kinds[k.resource()] = k
	}
	return kinds
})

func isRemoved(obj object) bool {
	prerelease, ok := obj.(interface{ APILifecycleRemoved() (major, minor int) })
	if !ok {
		return false
	}
	_, minor := prerelease.APILifecycleRemoved()
	return minor <= servedMinor
}

// pluralOf guesses a resource name. The guess in apimachinery turns Gateway
// into "gatewaies".
func pluralOf(kindName string) string {
	name := strings.ToLower(kindName)
	switch stem, endsInY := strings.CutSuffix(name, "y"); {
	case name == "endpoints":
		return name
	case endsInY && strings.TrimRight(stem, "aeiou") == stem:
		return stem + "ies"
	case strings.HasSuffix(name, "s"), strings.HasSuffix(name, "x"),
		strings.HasSuffix(name, "ch"), strings.HasSuffix(name, "sh"):
		return name + "es"
	}
	return name + "s"
}

func (k *kind) resource() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.plural)
}

func (k *kind) groupResource() schema.GroupResource { return k.resource().GroupResource() }

func (k *kind) apiVersion() string { return k.GroupVersion().String() }

// countsGenerations reports whether objects of the kind have a generation.
func (k *kind) countsGenerations() bool {
	switch k.Group {
	case "":
		return k.Kind == "Pod" || k.Kind == "PodTemplate" || k.Kind == "ReplicationController"
	case "coordination.k8s.io", "events.k8s.io", "rbac.authorization.k8s.io":
		return false
	}
	return true
}

func (k *kind) keyFor(namespace, name string) key {
	if !k.namespaced {
		namespace = ""
	} else if namespace == "" {
		namespace = metav1.NamespaceDefault
	}
	return key{namespace, name}
}

func parseKind(apiVersion, kindName string) (schema.GroupVersionKind, error) {
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || gv.Version == "" || kindName == "" {
		return schema.GroupVersionKind{}, fmt.Errorf("an object needs a valid apiVersion and kind, got %q and %q", apiVersion, kindName)
	}
	return gv.WithKind(kindName), nil
}

func noSuchKind(gvk schema.GroupVersionKind) error {
	return failure(http.StatusNotFound, metav1.StatusReasonNotFound,
		fmt.Sprintf("no kind %q is served in %s", gvk.Kind, gvk.GroupVersion()))
}

// kindAt returns the kind served as a resource, or nil. The caller holds s.mu.
func (s *Server) kindAt(gvr schema.GroupVersionResource) *kind {
	if k := builtinKinds()[gvr]; k != nil {
		return k
	}
	return s.custom[gvr]
}

// kindNamed returns a served kind, or nil. The caller holds s.mu.
func (s *Server) kindNamed(gvk schema.GroupVersionKind) *kind {
	if k := s.kindAt(gvk.GroupVersion().WithResource(pluralOf(gvk.Kind))); k != nil && k.Kind == gvk.Kind {
		return k
	}
	for _, k := range s.custom {
		if k.GroupVersionKind == gvk {
			return k
		}
	}
	return nil
}

func isBuiltinGroup(group string) bool {
	return group == definitionKind.Group || scheme.Scheme.IsGroupRegistered(group)
}

// inferKind describes a kind that has no definition. The caller holds s.mu.
func (s *Server) inferKind(gvk schema.GroupVersionKind, namespaced bool) (*kind, error) {
	if isBuiltinGroup(gvk.Group) {
		return nil, noSuchKind(gvk)
	}
	k := kind{plural: pluralOf(gvk.Kind), namespaced: namespaced, hasStatus: true}
	for _, other := range s.custom {
		if other.GroupKind() == gvk.GroupKind() {
			k = *other
		}
	}
	k.GroupVersionKind = gvk
	if other := s.custom[k.resource()]; other != nil {
		return nil, fmt.Errorf("kind %q: the resource %s already serves kind %q", gvk.Kind, k.groupResource(), other.Kind)
	}
	return &k, nil
}
