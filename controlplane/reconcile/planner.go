package reconcile

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is an API object. Nobody changes one that has been handed on.
type Object = *unstructured.Unstructured

// Resource is a kind of object that a controller watches.
type Resource struct {
	schema.GroupVersionResource
	Kind string
	// Fields is a field selector, such as "spec.nodeName=a". Empty selects every object.
	Fields string
	// Optional means that an API which does not serve the resource has none of its objects.
	Optional bool
}

// The resources that several controllers watch.
var (
	Namespaces     = Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("namespaces"), Kind: "Namespace"}
	Nodes          = Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("nodes"), Kind: "Node"}
	Pods           = Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("pods"), Kind: "Pod"}
	Services       = Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("services"), Kind: "Service"}
	EndpointSlices = Resource{GroupVersionResource: discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), Kind: "EndpointSlice"}
)

// Where returns the resource with a field selector.
func (r Resource) Where(field, value string) Resource {
	r.Fields = field + "=" + value
	return r
}

// APIVersion is that of the resource's objects.
func (r Resource) APIVersion() string { return r.GroupVersion().String() }

// Key names one piece of a planner's work.
type Key struct{ Kind, Namespace, Name string }

func (k Key) String() string { return k.Kind + " " + k.Namespace + "/" + k.Name }

func (k Key) compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Kind, o.Kind), cmp.Compare(k.Namespace, o.Namespace), cmp.Compare(k.Name, o.Name))
}

// Verb is what a write does.
type Verb string

// The verbs. An update or a deletion holds only for the object's resource version, if it has one.
const (
	Create       Verb = "create"
	Update       Verb = "update"
	UpdateStatus Verb = "update the status of"
	Delete       Verb = "delete"
)

// Write is one request to the API, for a resource that the planner watches.
type Write struct {
	Verb     Verb
	Resource Resource
	Object   Object
	// Do, if set, is the whole write: a change on the planner's own machine, which no Client sees.
	Do func() error
}

// Planner is a controller without input or output. It must be deterministic: no clock, no
// goroutine, and no order that comes from a map. Its methods are never called at the same time.
type Planner interface {
	Resources() []Resource
	// Observe takes in a change, and returns the keys to plan again. Before is nil for a new object, and
	// after for a deleted one. It sees the results of its own writes before its next Plan.
	Observe(r Resource, before, after Object) []Key
	// Plan returns the writes that the key lacks, in order. It is not called until every resource has been
	// listed in full. The writes end at the first that fails, and the key is planned again later.
	// Keys are planned in rounds, each in the order of Kind, Namespace and Name.
	Plan(key Key, now time.Time) []Write
}

// Starter is a planner that has work even if there is no object to observe.
type Starter interface{ Start() []Key }

// Client performs writes, and returns the object as stored. For a deletion it returns nil.
type Client interface {
	Write(context.Context, Write) (Object, error)
}
