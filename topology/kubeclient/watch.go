package kubeclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Event is one version of an object.
type Event struct {
	APIVersion, Kind string
	metav1.ObjectMeta
	Deleted bool
	// Body names its API version and kind. For a deletion it is the last version.
	Body json.RawMessage
}

// Watch tells of every object of a kind, in all namespaces, and returns. It then tells of each change, from
// another goroutine. It skips no version: if it cannot go on, it calls failed, unless ctx has ended.
func (c *Client) Watch(ctx context.Context, apiVersion, kind string, tell func(Event), failed func(error)) error {
	r, err := c.resource(apiVersion, kind)
	if err != nil {
		return err
	}
	w := watch{Client: c, path: path.Join(r.prefix, r.plural), blank: Event{APIVersion: apiVersion, Kind: kind}, tell: tell}
	var list struct {
		Metadata metav1.ListMeta
		Items    []map[string]any
	}
	if err := c.Call(http.MethodGet, w.path, nil, &list); err != nil {
		return err
	}
	for _, item := range list.Items {
		item["apiVersion"], item["kind"] = apiVersion, kind
		body, err := json.Marshal(item)
		if err == nil {
			err = w.take("ADDED", body)
		}
		if err != nil {
			return err
		}
	}
	w.version = list.Metadata.ResourceVersion
	go func() {
		var err error
		for err == nil { // the API ends each watch after some time
			err = w.follow(ctx)
		}
		if ctx.Err() == nil {
			failed(fmt.Errorf("watch %s: %w", r.plural, err))
		}
	}()
	return nil
}

type watch struct {
	*Client
	path, version string
	blank         Event
	tell          func(Event)
}

func (w *watch) follow(ctx context.Context) error {
	stream, err := w.open(ctx, http.MethodGet, w.path+"?watch=1&allowWatchBookmarks=true&resourceVersion="+w.version, nil)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for decoder := json.NewDecoder(stream); decoder.More(); {
		var event struct {
			Type   string
			Object json.RawMessage
		}
		if err := decoder.Decode(&event); err != nil {
			return err
		}
		if err := w.take(event.Type, event.Object); err != nil {
			return err
		}
	}
	return nil
}

func (w *watch) take(verb string, body json.RawMessage) error {
	var object struct{ Metadata metav1.ObjectMeta }
	if err := json.Unmarshal(body, &object); err != nil || verb == "ERROR" {
		return fmt.Errorf("the API says %.300s", body)
	}
	if w.version = object.Metadata.ResourceVersion; verb != "BOOKMARK" {
		event := w.blank
		event.ObjectMeta, event.Deleted, event.Body = object.Metadata, verb == "DELETED", body
		w.tell(event)
	}
	return nil
}
