package kubeapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// part is how much of an object a write may change.
type part int

const (
	partMain   part = iota // all but the status subresource
	partStatus             // the status and metadata
	partWhole
)

// write says where an object goes, and how. Every method that takes one needs
// s.mu held for writing.
type write struct {
	kind *kind
	key
	part    part
	dryRun  bool
	manager string
	applied bool // the object's managedFields already account for this write
}

// load returns a private copy of the stored object, or nil.
func (s *Server) load(w write) (object, error) {
	r := s.collection(w.kind.GroupKind()).records[w.key]
	if r == nil {
		return nil, nil
	}
	return w.kind.decode(r.as(w.kind), false)
}

func (s *Server) exists(w write) bool { return s.collection(w.kind.GroupKind()).records[w.key] != nil }

func (w write) notFound() error { return apierrors.NewNotFound(w.kind.groupResource(), w.name) }

// put creates or replaces an object, and returns it as stored.
func (s *Server) put(w write, obj object) ([]byte, error) {
	if w.kind.namespaced && obj.GetNamespace() != "" && obj.GetNamespace() != w.namespace {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the object's namespace %q is not the request's, %q", obj.GetNamespace(), w.namespace))
	}
	if obj.GetName() != w.name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the object's name %q is not the request's, %q", obj.GetName(), w.name))
	}
	obj.SetNamespace(w.namespace)
	obj.GetObjectKind().SetGroupVersionKind(w.kind.GroupVersionKind)
	old, err := s.load(w)
	if err != nil {
		return nil, err
	}
	if old == nil {
		return s.create(w, obj)
	}
	return s.update(w, obj, old)
}

func (s *Server) create(w write, obj object) ([]byte, error) {
	if obj.GetResourceVersion() != "" {
		return nil, apierrors.NewBadRequest("resourceVersion must not be set on an object to be created")
	}
	if w.name == "" && obj.GetGenerateName() != "" {
		obj.SetName(s.generateName(w, obj.GetGenerateName()))
	}
	// Derived from the resource version, so that a replay gives the same objects.
	obj.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012x", s.version+1)))
	obj.SetCreationTimestamp(metav1.NewTime(s.now()))
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	obj.SetGeneration(0)
	if w.kind.countsGenerations() {
		obj.SetGeneration(1)
	}
	// A kubelet registers its node together with the status.
	if _, isNode := obj.(*corev1.Node); w.part == partMain && w.kind.hasStatus && !isNode {
		copyStatus(obj, w.kind.empty())
	}
	stored, err := s.admit(w.kind, obj, nil)
	if err != nil {
		return nil, err
	}
	return s.finish(w, obj, stored)
}

// generateName appends a suffix that looks random but follows from the resource
// version.
func (s *Server) generateName(w write, prefix string) string {
	const alphabet, suffixLen, maxPrefix = "bcdfghjklmnpqrstvwxz2456789", 5, 58
	for seed := s.version; ; seed++ { // ends, because few of the 14 million names are taken
		name := []byte(prefix[:min(len(prefix), maxPrefix)])
		for n := seed * 2654435761; len(name) < min(len(prefix), maxPrefix)+suffixLen; n /= uint64(len(alphabet)) {
			name = append(name, alphabet[n%uint64(len(alphabet))])
		}
		w.name = string(name)
		if !s.exists(w) {
			return w.name
		}
	}
}

func (s *Server) update(w write, obj, old object) ([]byte, error) {
	var expect metav1.Preconditions
	if uid := obj.GetUID(); uid != "" {
		expect.UID = &uid
	}
	if version := obj.GetResourceVersion(); version != "" {
		expect.ResourceVersion = &version
	}
	if err := w.check(&expect, old); err != nil {
		return nil, err
	}

	switch {
	case w.part == partStatus:
		obj = withStatusOf(obj, old)
	case w.part == partMain && w.kind.hasStatus:
		copyStatus(obj, old.DeepCopyObject().(object))
	}
	obj.SetUID(old.GetUID())
	obj.SetResourceVersion(old.GetResourceVersion())
	obj.SetCreationTimestamp(old.GetCreationTimestamp())
	obj.SetDeletionTimestamp(old.GetDeletionTimestamp())
	obj.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	obj.SetGeneration(old.GetGeneration())
	stored, err := s.admit(w.kind, obj, old)
	if err != nil {
		return nil, err
	}
	if w.kind.countsGenerations() && !w.kind.sameSpec(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	if !w.applied && len(old.GetManagedFields()) > 0 {
		if obj, err = trackFields(w, obj, old); err != nil {
			return nil, err
		}
	}

	if unchanged(obj, old) {
		return json.Marshal(old)
	}
	if obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 {
		return s.erase(w, old)
	}
	return s.finish(w, obj, stored)
}

// withStatusOf returns old with what a write to the status subresource takes
// from obj. Built-in kinds also take labels, annotations and finalizers.
func withStatusOf(obj, old object) object {
	merged := old.DeepCopyObject().(object)
	copyStatus(merged, obj)
	merged.SetManagedFields(obj.GetManagedFields())
	if _, custom := obj.(*unstructured.Unstructured); !custom {
		merged.SetLabels(obj.GetLabels())
		merged.SetAnnotations(obj.GetAnnotations())
		merged.SetFinalizers(obj.GetFinalizers())
	}
	return merged
}

// unchanged reports whether two objects differ in nothing but the times of
// their managed fields.
func unchanged(a, b object) bool {
	encode := func(obj object) []byte {
		if len(obj.GetManagedFields()) > 0 {
			obj = obj.DeepCopyObject().(object)
			entries := obj.GetManagedFields()
			for i := range entries {
				entries[i].Time = nil
			}
			obj.SetManagedFields(entries)
		}
		return mustJSON(obj)
	}
	return bytes.Equal(encode(a), encode(b))
}

func (w write) check(expect *metav1.Preconditions, old object) error {
	var reason error
	switch {
	case expect == nil:
	case expect.UID != nil && *expect.UID != old.GetUID():
		reason = fmt.Errorf("its uid is %s, not %s", old.GetUID(), *expect.UID)
	case expect.ResourceVersion != nil && *expect.ResourceVersion != old.GetResourceVersion():
		reason = errors.New("the object has been modified; please apply your changes to the latest version and try again")
	}
	if reason != nil {
		return apierrors.NewConflict(w.kind.groupResource(), w.name, reason)
	}
	return nil
}

// admit defaults and validates obj; old is nil for a new object. It changes
// nothing in the server: the returned function, if any, is to be called once
// the object is stored.
func (s *Server) admit(k *kind, obj, old object) (stored func(), err error) {
	meta := field.NewPath("metadata")
	errs := apivalidation.ValidateObjectMetaAccessor(obj, k.namespaced, k.nameRule(), meta)
	if old != nil && old.GetDeletionTimestamp() != nil {
		errs = append(errs, apivalidation.ValidateNoNewFinalizers(obj.GetFinalizers(), old.GetFinalizers(), meta.Child("finalizers"))...)
	}
	var more field.ErrorList
	switch o := obj.(type) {
	case *corev1.Service:
		before, _ := old.(*corev1.Service)
		stored, more = s.allocator.admit(o, before)
	case *discoveryv1.EndpointSlice:
		before, _ := old.(*discoveryv1.EndpointSlice)
		more = admitSlice(o, before)
	case *corev1.Pod:
		more = admitPod(o)
	case *networkingv1.NetworkPolicy:
		defaultNetworkPolicy(&o.Spec)
	case *corev1.Secret:
		defaultSecret(o)
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
		setDefault(&o.Status.Phase, corev1.NamespaceActive)
	case *unstructured.Unstructured:
		if k == definitionKind {
			stored, more = s.admitDefinition(o)
		} else if k.schema != nil {
			k.schema.coerce(o.Object)
		}
	}
	if errs = append(errs, more...); len(errs) > 0 {
		return nil, apierrors.NewInvalid(k.GroupKind(), obj.GetName(), errs)
	}
	return stored, nil
}

func (k *kind) nameRule() apivalidation.ValidateNameFunc {
	switch {
	case k.GroupKind() == serviceKind:
		return apivalidation.NameIsDNS1035Label
	case k.Group == "" && k.Kind == "Namespace":
		return apivalidation.NameIsDNSLabel
	case k.goType != nil && (k.Group == "rbac.authorization.k8s.io" || k.Group == "certificates.k8s.io" ||
		k.Kind == "Event" || k.Kind == "IPAddress"):
		return func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	return apivalidation.NameIsDNSSubdomain
}

func (s *Server) finish(w write, obj object, stored func()) ([]byte, error) {
	if w.dryRun {
		return json.Marshal(obj)
	}
	data, err := s.commit(w.kind, obj, false)
	if err == nil && stored != nil {
		stored()
	}
	return data, err
}

// remove deletes an object, or marks it for deletion if it has finalizers. It
// returns the object's last state.
func (s *Server) remove(w write, expect *metav1.Preconditions) ([]byte, error) {
	obj, err := s.load(w)
	if err != nil {
		return nil, err
	}
	if obj == nil {
		return nil, w.notFound()
	}
	if err := w.check(expect, obj); err != nil {
		return nil, err
	}
	if len(obj.GetFinalizers()) == 0 {
		return s.erase(w, obj)
	}
	if obj.GetDeletionTimestamp() != nil {
		return json.Marshal(obj)
	}
	obj.SetDeletionTimestamp(new(metav1.NewTime(s.now())))
	obj.SetDeletionGracePeriodSeconds(new(int64(0)))
	if w.kind.countsGenerations() {
		obj.SetGeneration(obj.GetGeneration() + 1)
	}
	return s.finish(w, obj, nil)
}

// erase takes an object out of the store, with all that it holds.
func (s *Server) erase(w write, obj object) ([]byte, error) {
	if w.dryRun {
		return json.Marshal(obj)
	}
	if svc, ok := obj.(*corev1.Service); ok {
		s.allocator.release(svc)
	} else if w.kind == definitionKind {
		if err := s.dropDefinition(obj.(*unstructured.Unstructured)); err != nil {
			return nil, err
		}
	}
	return s.commit(w.kind, obj, true)
}
