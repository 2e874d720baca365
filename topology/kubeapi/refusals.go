package kubeapi

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// maxUnserved bounds the record of requests that could not be served.
const maxUnserved = 100

// Refusals records the requests that an API had no way to serve. It is safe for concurrent use.
type Refusals struct {
	mu    sync.Mutex
	lines map[string]bool
}

// Note records a request.
func (r *Refusals) Note(request *http.Request, reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lines == nil {
		r.lines = map[string]bool{}
	}
	if len(r.lines) < maxUnserved {
		r.lines[lineOf(request.Method, request.URL.Path, reason)] = true
	}
}

func lineOf(method, path, reason string) string {
	return fmt.Sprintf("%.20s %.300s: %.200s", method, path, reason)
}

const noSuchObject = "404, there is no such object"

// NoteMissing records a read of an object that does not exist.
func (r *Refusals) NoteMissing(request *http.Request) { r.Note(request, noSuchObject) }

// NoteFound forgets that an object was missing, once a request for it succeeds, or one that makes an object of its kind.
func (r *Refusals) NoteFound(request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.lines) == 0 {
		return
	}
	delete(r.lines, lineOf(http.MethodGet, request.URL.Path, noSuchObject))
	if request.Method == http.MethodPost {
		maps.DeleteFunc(r.lines, func(line string, _ bool) bool {
			return strings.HasPrefix(line, http.MethodGet+" "+request.URL.Path+"/") && strings.HasSuffix(line, noSuchObject)
		})
	}
}

// Unserved lists the first 100 distinct requests, sorted, each as "METHOD path: reason".
func (r *Refusals) Unserved() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.lines))
}
