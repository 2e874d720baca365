// Package kubeapi is an in-memory Kubernetes API server that unmodified
// client-go programs accept, and a gate that injects faults into one client's
// view of any Kubernetes API.
//
// It is part of the testbed's machinery and is not a promised API: it may
// change in any release.
package kubeapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// inProcessManager is the field manager of writes made through Apply.
const inProcessManager = "throughline"

// Options configures a Server.
type Options struct {
	// ServiceCIDRs holds one range per address family; the first is the primary
	// family. They are also stored as the ServiceCIDR "kubernetes". With none,
	// a Service that needs a cluster IP is refused.
	ServiceCIDRs []netip.Prefix
	// Bootstrap starts the server with the system's Namespaces and the Service "kubernetes", of which OnChange is not
	// told, and lets Apply make an object's Namespace where it is missing. It needs a ServiceCIDR.
	Bootstrap bool
	// Now gives creation and deletion timestamps. Nil means time.Now.
	Now func() time.Time
	// OnChange is called for every stored change, in resource-version order,
	// before any watcher or reader can see it. It must not call back into the
	// server.
	OnChange func(Change)
}

// Change is one stored change.
type Change struct {
	APIVersion, Kind, Namespace, Name string
	Deleted                           bool
	// Object is the new state, or the last one if Deleted. It is shared with the
	// store and must not be modified.
	Object json.RawMessage
}

// Server is an in-memory Kubernetes API. It is safe for concurrent use.
type Server struct {
	Refusals
	now             func() time.Time
	onChange        func(Change)
	makesNamespaces bool
	closed          context.Context
	close           context.CancelFunc

	// historyLimit and bookmarkEvery are fixed before the first request.
	historyLimit  int
	bookmarkEvery time.Duration

	mu          sync.RWMutex
	version     uint64 // the newest resource version, across all kinds
	custom      map[schema.GroupVersionResource]*kind
	collections map[schema.GroupKind]*collection
	allocator   *allocator
}

// New returns a server that holds the ServiceCIDR "kubernetes".
func New(opts Options) (*Server, error) {
	alloc, err := newAllocator(opts.ServiceCIDRs)
	if err != nil {
		return nil, err
	}
	s := &Server{
		now:             opts.Now,
		makesNamespaces: opts.Bootstrap,
		historyLimit:    16384,
		bookmarkEvery:   time.Minute,
		version:         1, // 0 means "any version" in requests
		custom:          map[schema.GroupVersionResource]*kind{},
		collections:     map[schema.GroupKind]*collection{},
		allocator:       alloc,
	}
	if s.now == nil {
		s.now = time.Now
	}
	s.closed, s.close = context.WithCancel(context.Background())
	if opts.Bootstrap {
		if err := s.bootstrap(opts.ServiceCIDRs[0].Addr().Next().String()); err != nil {
			return nil, fmt.Errorf("store the first objects: %w", err)
		}
	}
	s.onChange = opts.OnChange
	if len(opts.ServiceCIDRs) > 0 {
		if err := s.storeServiceCIDR(opts.ServiceCIDRs); err != nil {
			return nil, fmt.Errorf("store the ServiceCIDR: %w", err)
		}
	}
	return s, nil
}

func (s *Server) storeServiceCIDR(prefixes []netip.Prefix) error {
	cidr := &networkingv1.ServiceCIDR{ObjectMeta: metav1.ObjectMeta{Name: "kubernetes"}}
	for _, p := range prefixes {
		cidr.Spec.CIDRs = append(cidr.Spec.CIDRs, p.String())
	}
	cidr.Status.Conditions = []metav1.Condition{{
		Type:               networkingv1.ServiceCIDRConditionReady,
		Status:             metav1.ConditionTrue,
		LastTransitionTime: metav1.NewTime(s.now()),
	}}
	k := s.kindNamed(networkingv1.SchemeGroupVersion.WithKind("ServiceCIDR"))
	_, err := s.put(write{kind: k, key: key{name: cidr.Name}, part: partWhole}, cidr)
	return err
}

// Apply creates or replaces an object given as JSON, status included, in one
// change, with defaults and validation, and returns it as stored. Without a
// status, it keeps the one that it has. An empty namespace on a namespaced kind
// means "default"; namespaces need not exist.
//
// The object's resourceVersion and uid are ignored, and an unknown field of a
// built-in kind is an error. A new kind is served from then on, and is
// namespaced if this first object has a namespace.
func (s *Server) Apply(object []byte) (json.RawMessage, error) {
	var head struct {
		metav1.PartialObjectMetadata
		Status json.RawMessage `json:"status"`
	}
	if err := kjson.Unmarshal(object, &head); err != nil {
		return nil, fmt.Errorf("read the object: %w", err)
	}
	gvk, err := parseKind(head.APIVersion, head.Kind)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.kindNamed(gvk)
	isNew := k == nil
	if isNew {
		if k, err = s.inferKind(gvk, head.Namespace != ""); err != nil {
			return nil, err
		}
	}
	obj, err := k.decode(object, true)
	if err != nil {
		return nil, err
	}
	obj.SetResourceVersion("")
	obj.SetUID("")
	w := write{kind: k, key: k.keyFor(head.Namespace, head.Name), part: partWhole, manager: inProcessManager}
	if head.Status == nil {
		w.part = partMain
	}
	if s.makesNamespaces && k.namespaced {
		if err := s.ensureNamespace(w.namespace); err != nil {
			return nil, err
		}
	}
	stored, err := s.put(w, obj)
	if err != nil {
		return nil, err
	}
	if isNew {
		s.custom[k.resource()] = k
	}
	return slices.Clone(stored), nil
}

// Delete deletes an object as a client would: one with finalizers is only
// marked for deletion. A missing object gives a NotFound error.
func (s *Server) Delete(apiVersion, kind, namespace, name string) error {
	gvk, err := parseKind(apiVersion, kind)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.kindNamed(gvk)
	if k == nil {
		return noSuchKind(gvk)
	}
	_, err = s.remove(write{kind: k, key: k.keyFor(namespace, name)}, nil)
	return err
}

// Close ends all watches and refuses new ones. Other requests still work.
func (s *Server) Close() { s.close() }
