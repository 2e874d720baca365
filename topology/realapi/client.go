package realapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/throughline/throughline/topology/kubeapi"
)

// Client offers of a server what [kubeapi.Server] offers of itself. It is safe for concurrent use.
type Client struct {
	// Handler serves the API without authentication. Watches must ask for JSON, as a gate's do.
	http.Handler
	kubeapi.Refusals
	// MalformedPolicies lets Apply store a NetworkPolicy that the API refuses. Set it before the first call.
	MalformedPolicies bool

	objects *Objects
	journal *journal
}

// Connect returns a client that lasts until ctx ends. See [kubeapi.Options] for onChange.
func Connect(ctx context.Context, dial Dial, onChange func(kubeapi.Change)) (*Client, error) {
	transport := dial.transport()
	j, err := startJournal(ctx, etcd{transport}, onChange)
	if err != nil {
		return nil, err
	}
	c, guarded := &Client{journal: j}, j.guard(transport)
	c.Handler = &httputil.ReverseProxy{
		Transport: guarded, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), ModifyResponse: c.noteUnserved,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", apiHost
			r.Out.Header.Set("Authorization", "Bearer "+token)
		},
	}
	c.objects, err = newObjects(guarded)
	return c, err
}

// noteUnserved tells a missing kind, which gets plain text, from a missing object, which gets a Status.
func (c *Client) noteUnserved(response *http.Response) error {
	switch {
	case response.StatusCode != http.StatusNotFound:
		c.NoteFound(response.Request)
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain"):
		c.Note(response.Request, "no such path")
	case response.Request.Method == http.MethodGet:
		c.NoteMissing(response.Request)
	}
	return nil
}

// Apply creates or replaces an object, and then its status, if it has one. It
// first makes the object's namespace, and defines its kind, where they are missing.
func (c *Client) Apply(object []byte) (json.RawMessage, error) {
	var head metav1.PartialObjectMetadata
	if err := json.Unmarshal(object, &head); err != nil {
		return nil, fmt.Errorf("read the object: %w", err)
	}
	if _, unserved := c.objects.Of(head.APIVersion, head.Kind, ""); unserved != nil {
		definition, err := kubeapi.InferDefinition(head.APIVersion, head.Kind, head.Namespace != "")
		if err == nil {
			_, err = c.apply(definition)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", unserved, err)
		}
	}
	c.journal.applied.Store(head.GroupVersionKind().GroupKind(), head.APIVersion)
	stored, err := c.apply(object)
	if c.MalformedPolicies && apierrors.IsInvalid(err) && head.APIVersion == "networking.k8s.io/v1" && head.Kind == "NetworkPolicy" {
		return c.storeUnvalidated(object)
	}
	if !apierrors.IsNotFound(err) || head.Namespace == "" {
		return stored, err
	}
	if _, err := c.apply(fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, head.Namespace)); err != nil {
		return nil, err
	}
	return c.apply(object)
}

func (c *Client) apply(object []byte) (json.RawMessage, error) {
	var wanted unstructured.Unstructured
	if err := wanted.UnmarshalJSON(object); err != nil {
		return nil, err
	}
	stored, err := c.objects.Apply(context.Background(), &wanted)
	if err != nil {
		return nil, err
	}
	return stored.MarshalJSON()
}

// Delete deletes an object. It waits for no kubelet and no controller of namespaces, since there are none.
func (c *Client) Delete(apiVersion, kind, namespace, name string) error {
	ctx := context.Background()
	objects, err := c.objects.Of(apiVersion, kind, namespace)
	if err != nil {
		return err
	}
	if err := objects.Delete(ctx, name, *metav1.NewDeleteOptions(0)); err != nil || kind != "Namespace" {
		return err
	}
	last, err := objects.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	delete(last.Object, "spec")
	_, err = objects.Update(ctx, last, metav1.UpdateOptions{}, "finalize")
	return err
}
