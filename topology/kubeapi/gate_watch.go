package kubeapi

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
)

// maxBacklog bounds the events kept for one watch, queued or unread. Beyond it
// the client must relist.
const maxBacklog = 1 << 18

var errExpired = apierrors.NewResourceExpired("too old resource version")

// gatedEvent is a watch event on its way through a gate.
type gatedEvent struct {
	eventType   watch.EventType
	name        string // empty for a bookmark or an error
	version     uint64
	endsInitial bool // the bookmark that ends the initial events of a watch-list
	line        []byte
}

// stream is one open watch. Gate.mu guards all that changes in it.
type stream struct {
	res       *gatedResource
	selection selection
	request   *http.Request

	initial  bool          // a watch-list whose initial events are still arriving
	seen     uint64        // the newest version that has arrived
	progress chan struct{} // closed and replaced at each arrival, and at the end

	queued []gatedEvent  // held back, in order of arrival
	ready  [][]byte      // to be written to the client
	ended  bool          // nothing more will become ready
	wake   chan struct{} // has a value when ready or ended may have changed
}

func (g *Gate) serveWatch(up context.Context, w http.ResponseWriter, r *http.Request, rt route) error {
	query := r.URL.Query()
	from, err := parseVersion(query.Get("resourceVersion"))
	if err != nil {
		return err
	}
	s := &stream{
		selection: selectionOf(r, rt), request: r.Clone(context.Background()), initial: flag(query, "sendInitialEvents"),
		progress: make(chan struct{}), wake: make(chan struct{}, 1),
	}
	g.mu.Lock()
	s.res = g.resource(rt.Resource)
	admitted := s.initial || from == 0 || s.res.resumes.admit(resumePoint{s.selection, from})
	if admitted {
		s.res.streams.Insert(s)
		if !s.initial {
			s.seen = from
		}
	}
	g.mu.Unlock()
	if !admitted {
		respond(w, http.StatusOK, errorLine(errExpired))
		return nil
	}
	end := func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		s.end()
	}
	defer end()

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	answer := g.call(r.WithContext(ctx))
	if answer.code != http.StatusOK {
		refusal, err := answer.buffer()
		if err == nil {
			refusal.send(w)
		}
		return err
	}
	go func() {
		defer answer.close()
		defer end()
		g.receive(s, json.NewDecoder(answer.body))
	}()
	defer func() {
		cancel()
		answer.close()
	}()

	respond(w, http.StatusOK, nil)
	for {
		g.mu.Lock()
		lines, ended := s.ready, s.ended
		s.ready = nil
		g.mu.Unlock()
		if up.Err() != nil || !sendLines(w, lines...) || ended {
			return nil
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return nil
		}
	}
}

// receive feeds a stream until the upstream watch ends or stops making sense.
func (g *Gate) receive(s *stream, upstream *json.Decoder) {
	for {
		var raw struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if upstream.Decode(&raw) != nil {
			return
		}
		e := readEvent(raw.Type, raw.Object)
		g.mu.Lock()
		if !s.ended {
			s.arrive(e)
		}
		g.mu.Unlock()
	}
}

func readEvent(eventType watch.EventType, object []byte) gatedEvent {
	e := gatedEvent{eventType: eventType, line: eventLine(eventType, object)}
	if eventType == watch.Error {
		return e
	}
	var head struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	err := json.Unmarshal(object, &head)
	if err == nil {
		e.version, err = parseVersion(head.Metadata.ResourceVersion)
	}
	if err != nil {
		return gatedEvent{eventType: watch.Error, line: errorLine(badUpstream(err))}
	}
	if eventType == watch.Bookmark {
		e.endsInitial = head.Metadata.Annotations[metav1.InitialEventsAnnotationKey] == "true"
	} else {
		e.name = key{head.Metadata.Namespace, head.Metadata.Name}.String()
	}
	return e
}

func (s *stream) arrive(e gatedEvent) {
	resumes := &s.res.resumes
	s.seen = max(s.seen, e.version)
	resumes.seen = max(resumes.seen, e.version)
	if e.endsInitial {
		s.initial = false
		resumes.synced(e.version)
	}
	switch {
	case e.eventType == watch.Error:
		s.ready = append(s.ready, e.line)
		s.end()
	case len(s.queued)+len(s.ready) >= maxBacklog:
		s.expire()
	case e.name != "" && s.res.holds(e.name):
		s.queued = append(s.queued, e)
		if s.res.withheld[e.name] == nil {
			s.res.withheld[e.name] = sets.New[selection]()
		}
		s.res.withheld[e.name].Insert(s.selection)
	case e.endsInitial && (len(s.queued) > 0 || s.res.reveals(s.selection, nil)):
		s.queued = append(s.queued, e)
	case len(s.queued) == 0:
		s.ready = append(s.ready, e.line)
	case e.eventType != watch.Bookmark:
		s.ready = append(s.ready, e.line)
		s.reordered()
	}
	s.signal()
}

// reordered stops the client from resuming from any version sent so far. Nobody
// resumes from the middle of the initial events, whose order means nothing.
func (s *stream) reordered() {
	if !s.initial {
		s.res.resumes.reordered(s.selection, s.seen)
	}
}

// release delivers the queued events of the named objects, or of all.
func (s *stream) release(names []string) {
	if len(names) == 0 {
		for _, e := range s.queued {
			s.ready = append(s.ready, e.line)
		}
		s.queued = nil
	}
	for _, name := range names {
		s.queued = slices.DeleteFunc(s.queued, func(e gatedEvent) bool {
			if e.name != name || e.endsInitial {
				return false
			}
			s.ready = append(s.ready, e.line)
			s.reordered()
			return true
		})
		if len(s.queued) > 0 && s.queued[0].endsInitial && !s.res.reveals(s.selection, nil) {
			s.ready, s.queued = append(s.ready, s.queued[0].line), s.queued[1:]
		}
	}
	s.signal()
}

func (s *stream) expire() {
	s.ready = append(s.ready, errorLine(errExpired))
	s.end()
}

// end drops the queued events. The client gets them again when it resumes, or
// relists if any event overtook them.
func (s *stream) end() {
	s.ended, s.queued = true, nil
	s.res.streams.Delete(s)
	s.signal()
}

func (s *stream) signal() {
	close(s.progress)
	s.progress = make(chan struct{})
	select {
	case s.wake <- struct{}{}:
	default:
	}
}
