package probe

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/httprequest"
)

// A proxy is a process of its own, which a busy machine may keep waiting. It always answers, so nothing waits for its silence.
const (
	requestOverdue = time.Second
	requestTimeout = 15 * time.Second
	// requestWindow bounds a flow's requests in flight.
	requestWindow = 16
)

// httpRequest wraps a probe's payload.
func (f *Flow) httpRequest(payload []byte) []byte {
	r := httprequest.Post(f.record.HTTP, f.record.Addr)
	text := bytes.NewBuffer(fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", r.Method, r.RequestURI, r.Host, len(payload)))
	_ = r.Header.Write(text) // a buffer takes every write
	return append(append(text.Bytes(), "\r\n"...), payload...)
}

// errIncomplete means that more of a message must be read.
var errIncomplete = errors.New("incomplete message")

// nextBody parses the HTTP message at the start of a stream, and returns its body and what follows it.
func nextBody(stream []byte, parse func(*bufio.Reader) (io.ReadCloser, error)) (body, rest []byte, err error) {
	if !bytes.Contains(stream, []byte("\r\n\r\n")) {
		return nil, nil, errIncomplete
	}
	reader := bufio.NewReaderSize(bytes.NewReader(stream), len(stream))
	content, err := parse(reader)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = content.Close() }()
	if body, err = io.ReadAll(content); err != nil {
		return nil, nil, errIncomplete
	}
	return body, stream[len(stream)-reader.Buffered():], nil
}

func (c *streamClient) readResponse() {
	var status int
	var last bool
	body, rest, err := nextBody(c.in, func(r *bufio.Reader) (io.ReadCloser, error) {
		response, err := http.ReadResponse(r, nil)
		if err != nil {
			return nil, err
		}
		status, last = response.StatusCode, response.Close
		return response.Body, nil
	})
	if errors.Is(err, errIncomplete) {
		return
	}
	p := &c.flow.record.Probes[c.seq]
	m, isProbe := decode(body)
	p.Retransmitted = p.Retransmitted || c.engine.now()-p.Sent > slowAnswer && c.lostSegment()
	p.Status, c.in = status, c.in[:0]
	p.Corrupt = p.Corrupt || err != nil || len(rest) > 0 ||
		status == http.StatusOK && (!isProbe || !m.intact || m.kind != answer || m.flow != c.flow.number || m.seq != c.seq)
	if c.flow.finish(c.seq, history.Answered); last || p.Corrupt {
		c.flow.drop(c, !p.Corrupt)
	}
}

// isRequest tells HTTP from a bare probe by its first byte.
func isRequest(stream []byte) bool { return len(stream) > 0 && stream[0] == http.MethodPost[0] }

// answerRequests answers every whole request that has been read.
func (s *stream) answerRequests(take func(payload []byte) bool) error {
	for isRequest(s.in) {
		body, rest, err := nextBody(s.in, func(r *bufio.Reader) (io.ReadCloser, error) {
			request, err := http.ReadRequest(r)
			if err != nil {
				return nil, err
			}
			return request.Body, nil
		})
		switch {
		case errors.Is(err, errIncomplete):
			return nil
		case err != nil || !take(body):
			return errNoRequest
		}
		s.in = append(s.in[:0], rest...)
		if err := s.write(fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\n\r\n%s", len(body), body)); err != nil {
			return err
		}
	}
	return nil
}
