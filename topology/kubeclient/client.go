// Package kubeclient reads and writes objects of any kind in a real Kubernetes API, as plain JSON.
// It stands in for client-go's discovery, whose scheme would slow every start of the program.
//
// It is part of the testbed's machinery and is not a promised API.
package kubeclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// timeout bounds every call but a watch.
const timeout = time.Minute

// Client is safe for concurrent use.
type Client struct {
	host string
	http *http.Client

	mu sync.Mutex
	// served has the resources of each API version, as last discovered.
	served map[string][]metav1.APIResource
}

// New returns a client. It does not yet turn to the API.
func New(config *rest.Config) (*Client, error) {
	client, err := rest.HTTPClientFor(config)
	return &Client{host: strings.TrimSuffix(config.Host, "/"), http: client, served: map[string][]metav1.APIResource{}}, err
}

// Call sends body, unless it is nil, and reads the answer into out, unless that is. PATCH is a
// merge patch. What the API refuses is an error that k8s.io/apimachinery/pkg/api/errors can tell.
func (c *Client) Call(method, path string, body, out any) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	answer, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	if out == nil {
		_, err = io.Copy(io.Discard, answer)
		return err
	}
	return json.NewDecoder(answer).Decode(out)
}

// open asks again for as long as the API says that it is not ready, as it does of a kind that it has only begun to serve.
func (c *Client) open(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	for deadline := time.Now().Add(timeout); ; time.Sleep(100 * time.Millisecond) {
		answer, err := c.ask(ctx, method, path, body)
		if !apierrors.IsTooManyRequests(err) || time.Now().After(deadline) {
			return answer, err
		}
	}
}

func (c *Client) ask(ctx context.Context, method, path string, body any) (io.ReadCloser, error) {
	var sent bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&sent).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.host+path, &sent)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body) // the code alone will do
	var status metav1.Status
	if json.Unmarshal(text, &status) != nil || status.Message == "" {
		status = metav1.Status{Code: int32(response.StatusCode), Message: fmt.Sprintf("%s %s: %s: %.200s", method, path, response.Status, text)}
	}
	return nil, &apierrors.StatusError{ErrStatus: status}
}

func prefix(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

// resource is how the API serves a kind.
type resource struct {
	prefix, plural        string
	namespaced, hasStatus bool
}

func (c *Client) resource(apiVersion, kind string) (resource, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isKind := func(r metav1.APIResource) bool { return r.Kind == kind && !strings.Contains(r.Name, "/") }
	if !slices.ContainsFunc(c.served[apiVersion], isKind) {
		var list metav1.APIResourceList
		if err := c.Call(http.MethodGet, prefix(apiVersion), nil, &list); err != nil && !apierrors.IsNotFound(err) {
			return resource{}, err
		}
		c.served[apiVersion] = list.APIResources
	}
	served := c.served[apiVersion]
	i := slices.IndexFunc(served, isKind)
	if i < 0 {
		return resource{}, fmt.Errorf("the API has no kind %s in %s", kind, apiVersion)
	}
	hasStatus := slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == served[i].Name+"/status" })
	return resource{prefix(apiVersion), served[i].Name, served[i].Namespaced, hasStatus}, nil
}

// path is that of an object or, without a name, of a namespace's collection.
func (r resource) path(namespace, name string) string {
	if r.namespaced {
		return path.Join(r.prefix, "namespaces", cmp.Or(namespace, metav1.NamespaceDefault), r.plural, name)
	}
	return path.Join(r.prefix, r.plural, name)
}

// Delete deletes an object.
func (c *Client) Delete(apiVersion, kind, namespace, name string) error {
	r, err := c.resource(apiVersion, kind)
	if err != nil {
		return err
	}
	return c.Call(http.MethodDelete, r.path(namespace, name), nil, nil)
}
