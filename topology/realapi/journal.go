package realapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/throughline/throughline/topology/kubeapi"
)

// journal reports every change from etcd itself, in order, whoever made it. It also holds back each of
// the API's answers until what that may reveal has been reported. Without this, a target could act on a
// change before the history has it, and be blamed for that.
type journal struct {
	etcd     etcd
	onChange func(kubeapi.Change)
	// applied maps a group and kind to the API version in which an object of it was last applied.
	applied sync.Map

	mu       sync.Mutex
	reported int64
	err      error
	progress chan struct{} // closed and replaced when either of those changes
}

// startJournal first reports the objects of a fresh server that may matter to a check.
func startJournal(ctx context.Context, e etcd, onChange func(kubeapi.Change)) (*journal, error) {
	stored, err := e.everything()
	if err != nil {
		return nil, err
	}
	j := &journal{etcd: e, onChange: onChange, reported: stored.Header.Revision, progress: make(chan struct{})}
	for _, entry := range stored.Entries {
		if key := string(entry.Key); strings.HasPrefix(key, "/registry/namespaces/") || strings.HasPrefix(key, "/registry/servicecidrs/") {
			if err := j.report(entry, false); err != nil {
				return nil, err
			}
		}
	}
	go func() { j.advance(0, e.watch(ctx, stored.Header.Revision, j.take)) }()
	return j, nil
}

func (j *journal) take(events []event) error {
	for _, e := range events {
		deleted := e.Type == "DELETE"
		if deleted {
			e.Entry.Value = e.Previous.Value
		}
		if err := j.report(e.Entry, deleted); err != nil {
			return err
		}
	}
	j.advance(events[len(events)-1].Entry.Revision, nil)
	return nil
}

// report leaves out the server's bookkeeping.
func (j *journal) report(e entry, deleted bool) error {
	if e.isServersOwn() || strings.HasPrefix(string(e.Key), "/registry/ipaddresses/") {
		return nil
	}
	object, err := e.object()
	if err != nil {
		return err
	}
	object.SetManagedFields(nil)
	// A custom resource may be stored in an older version. With no webhook to convert it, only that name differs.
	if version, ok := j.applied.Load(object.GroupVersionKind().GroupKind()); ok && !isBuiltin(string(e.Key)) {
		object.SetAPIVersion(version.(string))
	}
	body, err := json.Marshal(object.Object)
	if err == nil {
		j.onChange(kubeapi.Change{
			APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(),
			Deleted: deleted, Object: body,
		})
	}
	return err
}

func (j *journal) advance(revision int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.reported, j.err = max(j.reported, revision), err
	close(j.progress)
	j.progress = make(chan struct{})
}

// await returns once a revision has been reported.
func (j *journal) await(ctx context.Context, revision int64) error {
	for {
		j.mu.Lock()
		reported, err, progress := j.reported, j.err, j.progress
		j.mu.Unlock()
		if err != nil || reported >= revision {
			return err
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// guard holds back the answers of the API behind next.
func (j *journal) guard(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		if kubeapi.IsWatch(r) && response.StatusCode == http.StatusOK {
			response.Body = &guardedEvents{Closer: response.Body, ctx: r.Context(), journal: j, decoder: json.NewDecoder(response.Body)}
			return response, nil
		}
		revision, err := j.etcd.revision()
		if err == nil {
			err = j.await(r.Context(), revision)
		}
		if err != nil {
			_ = response.Body.Close()
			return nil, err
		}
		return response, nil
	})
}

// guardedEvents is the body of a watch in JSON.
type guardedEvents struct {
	io.Closer
	ctx     context.Context
	journal *journal
	decoder *json.Decoder
	unread  []byte
}

func (g *guardedEvents) Read(into []byte) (int, error) {
	if len(g.unread) == 0 {
		var line json.RawMessage
		if err := g.decoder.Decode(&line); err != nil {
			return 0, err
		}
		var event struct {
			Object struct {
				Metadata struct {
					ResourceVersion int64 `json:"resourceVersion,string"`
				} `json:"metadata"`
			} `json:"object"`
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return 0, fmt.Errorf("read a watch event: %w", err)
		}
		if err := g.journal.await(g.ctx, event.Object.Metadata.ResourceVersion); err != nil {
			return 0, err
		}
		line = append(line, '\n')
		g.unread = line
	}
	n := copy(into, g.unread)
	g.unread = g.unread[n:]
	return n, nil
}
