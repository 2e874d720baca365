package realapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/throughline/throughline/internal/awake"
)

// maxPasses bounds the undoing of what the server does in answer to a reset.
const maxPasses = 5

// store is a server's objects, with the values that they had when it was fresh.
type store struct {
	transport http.RoundTripper
	etcd      etcd
	fresh     map[string][]byte
}

func (s *store) snapshot() (map[string][]byte, error) {
	stored, err := s.etcd.everything()
	values := map[string][]byte{}
	for _, e := range stored.Entries {
		if !e.isServersOwn() {
			values[string(e.Key)] = e.Value
		}
	}
	return values, err
}

// differences maps each key that is not as it was to the value that it has, or else had.
func (s *store) differences() (map[string][]byte, error) {
	values, err := s.snapshot()
	for key, fresh := range s.fresh {
		if now, exists := values[key]; !exists {
			values[key] = fresh
		} else if bytes.Equal(now, fresh) {
			delete(values, key)
		}
	}
	return values, err
}

// reset gives the server the objects that it had when it was fresh, and no others. It writes to etcd, where
// nothing waits for a finalizer, and then waits until the server's caches have seen that.
func (s *store) reset() error {
	kube, err := newObjects(s.transport)
	if err != nil {
		return err
	}
	for range maxPasses {
		differences, err := s.differences()
		if err != nil || len(differences) == 0 {
			return err
		}
		objects := map[string]*unstructured.Unstructured{}
		for key, value := range differences {
			if objects[key], err = (entry{Key: []byte(key), Value: value}).object(); err != nil {
				return err
			}
		}
		if err := s.undo(kube, objects); err != nil {
			return err
		}
	}
	return errors.New("objects keep coming back")
}

// undo takes Services first and through the API, which then frees their addresses and ports.
func (s *store) undo(kube *Objects, objects map[string]*unstructured.Unstructured) error {
	newest := map[schema.GroupVersionKind]int64{}
	for key, object := range objects {
		if s.fresh[key] == nil && strings.HasPrefix(key, "/registry/services/specs/") {
			if err := deleteService(kube.client.Resource(services).Namespace(object.GetNamespace()), object); err != nil {
				return err
			}
			delete(objects, key)
		}
	}
	var definitions []*unstructured.Unstructured
	for key, object := range objects {
		revision, err := s.etcd.set([]byte(key), s.fresh[key])
		if err != nil {
			return err
		}
		switch kind := object.GroupVersionKind(); {
		case kind.Kind == "CustomResourceDefinition":
			definitions = append(definitions, object)
		case kind.Kind == "IPAddress", !isBuiltin(key):
			// The first may have gone with its Service, and the second's cache goes with its definition.
		default:
			newest[kind] = revision
		}
	}
	for kind, revision := range newest {
		cached, err := kube.Of(kind.GroupVersion().String(), kind.Kind, "")
		if err == nil {
			_, err = cached.List(context.Background(), metav1.ListOptions{ResourceVersion: fmt.Sprint(revision), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
		}
		if err != nil {
			return fmt.Errorf("wait for the cache of %s: %w", kind.Kind, err)
		}
	}
	return awaitUnserved(kube, definitions)
}

var services = schema.GroupVersionResource{Version: "v1", Resource: "services"}

func deleteService(objects dynamic.ResourceInterface, service *unstructured.Unstructured) (err error) {
	ctx, name := context.Background(), service.GetName()
	if len(service.GetFinalizers()) > 0 {
		_, err = objects.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	}
	if err == nil && service.GetDeletionTimestamp() == nil {
		err = objects.Delete(ctx, name, metav1.DeleteOptions{})
	}
	if err != nil {
		return err
	}
	// The deletion's own revision is not told, but the cache must come to be without the Service.
	return awaitGone("the Service "+name, func() error {
		_, err := objects.Get(ctx, name, metav1.GetOptions{ResourceVersion: "0"})
		return err
	})
}

// awaitUnserved waits until discovery has forgotten the definitions' groups.
func awaitUnserved(kube *Objects, definitions []*unstructured.Unstructured) error {
	for _, d := range definitions {
		_, group, _ := strings.Cut(d.GetName(), ".")
		if err := awaitGone("the group "+group, func() error { return kube.get("/apis/" + group) }); err != nil {
			return err
		}
	}
	return nil
}

// get asks for a path that is no object's.
func (o *Objects) get(path string) error {
	return o.discovery.RESTClient().Get().AbsPath(path).Do(context.Background()).Error()
}

func awaitGone(what string, get func() error) error {
	return poll(func() error {
		err := get()
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(fmt.Errorf("%s is still there", what), err)
	}, nil)
}

// poll returns the last problem if it lasts too long, or until stop is closed.
func poll(problem func() error, stop <-chan struct{}) (err error) {
	awake.Poll(wait.ContextForChannel(stop), 20*time.Millisecond, patience, func() bool {
		err = problem()
		return err == nil
	})
	return err
}
