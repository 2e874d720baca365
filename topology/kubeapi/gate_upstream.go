package kubeapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// askForJSON rewrites a read so that the gate can understand its answer.
func askForJSON(r *http.Request, rt route) error {
	v, err := acceptedView(r)
	if err != nil {
		return err
	}
	accept := runtime.ContentTypeJSON
	if v == viewMetadata {
		accept += ";g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
		if rt.name == "" && !rt.watch {
			accept += "List"
		}
	}
	r.Header.Set("Accept", accept)
	r.Header.Del("Accept-Encoding")
	return nil
}

// identity is what the gate reads of an object or a list.
type identity struct {
	Metadata struct {
		Namespace       string `json:"namespace"`
		Name            string `json:"name"`
		ResourceVersion uint64 `json:"resourceVersion,string"`
		Continue        string `json:"continue"`
	} `json:"metadata"`
	Items []identity `json:"items"`
}

func (id identity) name() string { return key{id.Metadata.Namespace, id.Metadata.Name}.String() }

func badUpstream(err error) error {
	return failure(http.StatusBadGateway, metav1.StatusReasonUnknown, fmt.Sprintf("cannot read the upstream answer: %v", err))
}

// upstreamAnswer is the answer of the upstream handler, as it is being written.
type upstreamAnswer struct {
	code   int
	header http.Header
	body   *io.PipeReader
	done   chan struct{}
}

// pipeWriter is the http.ResponseWriter behind an upstreamAnswer.
type pipeWriter struct {
	header  http.Header
	body    *io.PipeWriter
	once    sync.Once
	answer  *upstreamAnswer
	started chan struct{}
}

func (p *pipeWriter) Header() http.Header { return p.header }

func (p *pipeWriter) WriteHeader(code int) {
	if code < http.StatusOK {
		return
	}
	p.once.Do(func() {
		p.answer.code, p.answer.header = code, p.header.Clone()
		close(p.started)
	})
}

func (p *pipeWriter) Write(data []byte) (int, error) {
	p.Flush()
	if len(data) == 0 {
		return 0, nil
	}
	return p.body.Write(data)
}

func (p *pipeWriter) Flush() { p.WriteHeader(http.StatusOK) }

// call runs the upstream handler until it has sent its header. The caller must
// close the answer, and end r's context first if the answer may be endless.
func (g *Gate) call(r *http.Request) *upstreamAnswer {
	reader, writer := io.Pipe()
	answer := &upstreamAnswer{body: reader, done: make(chan struct{})}
	p := &pipeWriter{header: http.Header{}, body: writer, answer: answer, started: make(chan struct{})}
	go func() {
		defer close(answer.done)
		defer func() {
			var err error
			if cause := recover(); cause != nil {
				// This is how a reverse proxy reports a broken connection.
				if err, _ = cause.(error); !errors.Is(err, http.ErrAbortHandler) {
					panic(cause)
				}
			}
			p.Flush()
			writer.CloseWithError(err)
		}()
		g.upstream.ServeHTTP(p, r)
	}()
	<-p.started
	return answer
}

func (a *upstreamAnswer) close() {
	a.body.CloseWithError(io.ErrClosedPipe)
	<-a.done
}

// bufferedAnswer is a whole answer to a get or list.
type bufferedAnswer struct {
	code   int
	header http.Header
	body   []byte
}

func (a *upstreamAnswer) buffer() (bufferedAnswer, error) {
	defer a.close()
	body, err := io.ReadAll(a.body)
	if err != nil {
		return bufferedAnswer{}, badUpstream(err)
	}
	return bufferedAnswer{a.code, a.header, body}, nil
}

// list reads a successful answer as a list; any other answer has no items.
func (a bufferedAnswer) list() (list identity, err error) {
	if a.code == http.StatusOK {
		if err := json.Unmarshal(a.body, &list); err != nil {
			return list, badUpstream(err)
		}
	}
	return list, nil
}

func (a bufferedAnswer) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), a.header)
	w.WriteHeader(a.code)
	_, _ = w.Write(a.body) // a client that has left needs no answer
}
