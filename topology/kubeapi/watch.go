package kubeapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// closeGrace is how long Close lets a client that reads slowly finish its watch.
const closeGrace = time.Second

func (s *Server) serveWatch(w http.ResponseWriter, r *request) error {
	opts, err := r.listOptions()
	if err != nil {
		return err
	}
	if s.closed.Err() != nil {
		return apierrors.NewServiceUnavailable("the server is closed")
	}
	lines, cursor, err := s.startWatch(r, opts)
	if err != nil {
		return err
	}
	ctx := r.http.Context()
	if seconds := opts.TimeoutSeconds; seconds != nil && *seconds > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(*seconds, 1<<31))*time.Second)
		defer cancel()
	}
	bookmarks := time.NewTicker(s.bookmarkEvery)
	defer bookmarks.Stop()
	defer cutWhenDone(s.closed, w, closeGrace)()
	media := runtime.ContentTypeJSON
	if r.protobuf {
		media = runtime.ContentTypeProtobuf + ";stream=watch"
	}
	respondAs(w, media, http.StatusOK, nil)

	for bookmarkDue, last := false, false; ; {
		s.mu.RLock()
		changes, err := r.objects.since(cursor)
		cursor = max(cursor, s.version)
		changed := r.objects.changed
		last = last || s.kindAt(r.GroupVersionResource) == nil
		s.mu.RUnlock()

		for _, rev := range changes {
			if line := r.event(opts.selector, rev); line != nil {
				lines = append(lines, line)
			}
		}
		if err != nil {
			lines, last = append(lines, r.errorEvent(err)), true
		} else if bookmarkDue && opts.AllowWatchBookmarks {
			lines = append(lines, r.bookmark(cursor, nil))
		}
		if !sendLines(w, lines...) || last {
			return nil
		}
		lines, bookmarkDue = nil, false
		select {
		case <-changed:
		case <-bookmarks.C:
			bookmarkDue = true
		case <-ctx.Done():
			bookmarkDue, last = true, true
		case <-s.closed.Done():
			return nil
		}
	}
}

// startWatch returns the events that describe the starting state, if the client
// wants them, and the version that changes follow.
func (s *Server) startWatch(r *request, opts listOptions) (lines [][]byte, cursor uint64, err error) {
	initial := opts.version == 0
	if opts.SendInitialEvents != nil {
		initial = *opts.SendInitialEvents
	}
	if !initial && opts.version != 0 {
		return nil, opts.version, nil
	}
	records, cursor, err := s.snapshot(r.objects, opts.version, false)
	if err != nil || !initial {
		return nil, cursor, err
	}
	for _, record := range opts.pick(records) {
		lines = append(lines, r.storedEvent(watch.Added, record))
	}
	if opts.SendInitialEvents != nil && opts.AllowWatchBookmarks {
		lines = append(lines, r.bookmark(cursor, map[string]string{metav1.InitialEventsAnnotationKey: "true"}))
	}
	return lines, cursor, nil
}

// event returns a change as a watcher with a selector sees it, or nil.
func (r *request) event(sel selector, rev revision) []byte {
	switch was, is := sel.matches(rev.before), !rev.deleted && sel.matches(rev.after); {
	case was && is:
		return r.storedEvent(watch.Modified, rev.after)
	case is:
		return r.storedEvent(watch.Added, rev.after)
	case was && rev.deleted:
		return r.storedEvent(watch.Deleted, rev.after)
	case was:
		// The object left the selector: its last matching state, at the new version.
		return r.madeEvent(watch.Deleted, editJSON(rev.before.as(r.kind), func(object map[string]json.RawMessage) {
			object["metadata"] = editJSON(object["metadata"], func(metadata map[string]json.RawMessage) {
				metadata["resourceVersion"] = mustJSON(formatVersion(rev.version))
			})
		}))
	}
	return nil
}

func (r *request) bookmark(version uint64, annotations map[string]string) []byte {
	return r.madeEvent(watch.Bookmark, mustJSON(metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: r.kind.apiVersion(), Kind: r.kind.Kind},
		ObjectMeta: metav1.ObjectMeta{ResourceVersion: formatVersion(version), Annotations: annotations},
	}))
}

func (r *request) storedEvent(eventType watch.EventType, object *record) []byte {
	if r.protobuf {
		return eventFrame(eventType, envelope(r.kind.apiVersion(), r.kind.Kind, object.protobufAs(r.kind)))
	}
	return eventLine(eventType, r.present(object.as(r.kind)))
}

// madeEvent is for an object, in JSON, that was never stored.
func (r *request) madeEvent(eventType watch.EventType, object []byte) []byte {
	if r.protobuf {
		return eventFrame(eventType, envelope(r.kind.apiVersion(), r.kind.Kind, r.kind.protobufOf(object)))
	}
	return eventLine(eventType, r.present(object))
}

func (r *request) errorEvent(err error) []byte {
	if status := statusOf(err); r.protobuf {
		return eventFrame(watch.Error, envelope(status.APIVersion, status.Kind, mustProtobuf(&status)))
	}
	return errorLine(err)
}
