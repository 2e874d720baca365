package kubeapi

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/internal/awake"
)

// catchUpLimit bounds the wait for an upstream that has stalled.
const catchUpLimit = 5 * time.Second

// catchUp waits until the open watches of a resource have brought to the gate
// every change that is already stored. Without it, whether a change made just
// before Hold or Release counts as queued would be a race.
func (g *Gate) catchUp(resource string) {
	g.mu.Lock()
	streams := g.resource(resource).streams.UnsortedList()
	g.mu.Unlock()
	ctx, cancel := awake.WithTimeout(context.Background(), catchUpLimit)
	defer cancel()
	for _, s := range streams {
		g.catchUpStream(ctx, s)
	}
}

// catchUpStream cannot simply wait for the newest resource version, which may
// belong to an object that the watch does not select. But a watch has caught up
// when its selection, as of the last event, is the same as now.
func (g *Gate) catchUpStream(ctx context.Context, s *stream) {
	want, newest, ok := g.versionsAt(ctx, s, 0)
	if !ok {
		return
	}
	var newestObject uint64
	for _, version := range want {
		newestObject = max(newestObject, version)
	}
	for {
		g.mu.Lock()
		seen, initial, ended, progress := s.seen, s.initial, s.ended, s.progress
		g.mu.Unlock()
		switch {
		case ended:
			return
		case initial, seen < newestObject:
		case seen >= newest, seen == 0:
			return
		default: // only deletions can be on their way
			if have, _, ok := g.versionsAt(ctx, s, seen); !ok || maps.Equal(have, want) {
				return
			}
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return
		}
	}
}

// versionsAt lists what a stream selects at a version, or now for 0. It returns
// the version of each object and of the list.
func (g *Gate) versionsAt(ctx context.Context, s *stream, version uint64) (map[string]uint64, uint64, bool) {
	if s.selection.scope.name != "" || strings.Contains(s.request.URL.Path, "/watch/") {
		return nil, 0, false // the deprecated watch paths have no list at the same place
	}
	query := url.Values{"labelSelector": {s.selection.labels}, "fieldSelector": {s.selection.fields}}
	if version != 0 {
		query.Set("resourceVersion", formatVersion(version))
		query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	}
	r := s.request.Clone(ctx)
	r.URL.RawQuery, r.Body = query.Encode(), http.NoBody
	r.Header.Set("Accept", "application/json")
	answer, err := g.call(r).buffer()
	if err != nil || answer.code != http.StatusOK {
		return nil, 0, false
	}
	list, err := answer.list()
	versions := make(map[string]uint64, len(list.Items))
	for _, item := range list.Items {
		versions[item.name()] = item.Metadata.ResourceVersion
	}
	return versions, list.Metadata.ResourceVersion, err == nil
}
