package kubeapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// This file is the part of the wire protocol that Server and Gate share.

// route is what the path of a resource request names.
type route struct {
	schema.GroupVersionResource
	key
	subresource string
	watch       bool
}

// parseRoute reports false for a path that names no resource, such as a
// discovery path.
func parseRoute(u *url.URL) (route, bool) {
	var rt route
	parts := strings.Split(strings.Trim(u.Path, "/"), "/")
	switch {
	case len(parts) > 2 && parts[0] == "api":
		rt.Version, parts = parts[1], parts[2:]
	case len(parts) > 3 && parts[0] == "apis":
		rt.Group, rt.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return rt, false
	}
	if len(parts) > 1 && parts[0] == "watch" {
		rt.watch, parts = true, parts[1:]
	}
	if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" && parts[2] != "finalize" {
		rt.namespace, parts = parts[1], parts[2:]
	}
	rt.Resource = parts[0]
	if len(parts) > 1 {
		rt.name, rt.subresource = parts[1], strings.Join(parts[2:], "/")
	} else if flag(u.Query(), "watch") {
		rt.watch = true
	}
	return rt, true
}

// IsWatch reports whether a request opens a watch.
func IsWatch(r *http.Request) bool {
	rt, ok := parseRoute(r.URL)
	return ok && rt.watch && r.Method == http.MethodGet
}

// flag reads a boolean query parameter by the rules of Kubernetes.
func flag(query url.Values, name string) (set bool) {
	values := query[name]
	_ = runtime.Convert_Slice_string_To_bool(&values, &set, nil) // never fails
	return set
}

// view is the form in which a client wants objects.
type view int

const (
	viewWhole view = iota
	viewMetadata
)

// negotiate picks the first form in an Accept header that is JSON and holds
// objects, which rules out tables.
func negotiate(accept string) (view, bool) {
	for clause := range strings.SplitSeq(accept, ",") {
		media, params, err := mime.ParseMediaType(clause)
		if err != nil || !slices.Contains([]string{runtime.ContentTypeJSON, "application/*", "*/*"}, media) {
			continue
		}
		switch params["as"] {
		case "":
			return viewWhole, true
		case "PartialObjectMetadata", "PartialObjectMetadataList":
			return viewMetadata, true
		}
	}
	return viewWhole, accept == ""
}

func failure(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	}}
}

func statusOf(err error) metav1.Status {
	var known apierrors.APIStatus
	if !errors.As(err, &known) {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return status
}

func respond(w http.ResponseWriter, code int, body []byte) {
	respondAs(w, runtime.ContentTypeJSON, code, body)
}

func respondAs(w http.ResponseWriter, media string, code int, body []byte) {
	w.Header().Set("Content-Type", media)
	w.WriteHeader(code)
	_, _ = w.Write(body) // a client that has left needs no answer
}

func respondError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	respond(w, int(status.Code), mustJSON(status))
}

func eventLine(eventType watch.EventType, object []byte) []byte {
	return fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", eventType, object)
}

func errorLine(err error) []byte { return eventLine(watch.Error, mustJSON(statusOf(err))) }

// sendLines writes watch events and flushes them. It reports whether the client
// is still there.
func sendLines(w http.ResponseWriter, lines ...[]byte) bool {
	// Written one by one, every few would cost a system call.
	for some := range slices.Chunk(lines, 128) {
		if _, err := w.Write(bytes.Join(some, nil)); err != nil {
			return false
		}
	}
	err := http.NewResponseController(w).Flush()
	return err == nil || errors.Is(err, http.ErrNotSupported)
}

// cutWhenDone makes writes to w fail, even blocked ones, from grace after ctx
// ends. The handler must call the returned function before it returns.
func cutWhenDone(ctx context.Context, w http.ResponseWriter, grace time.Duration) (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(done)
		// A writer without deadlines is no connection, and so has nothing to cut.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(grace))
	})
	return func() {
		if ctx.Err() != nil || !cancel() {
			<-done
		}
	}
}
