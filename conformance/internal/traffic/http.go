package traffic

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/httprequest"
)

// HealthRequest is what a health check sends.
const HealthRequest = "GET /healthz HTTP/1.0\r\n\r\n"

// ErrIncomplete means that more of an HTTP message must be read.
var ErrIncomplete = errors.New("incomplete message")

// StatusOf reads the first line of a response, once that is whole. What is no HTTP has the status 0.
func StatusOf(stream []byte) (status int, whole bool) {
	line, _, whole := bytes.Cut(stream, []byte("\n"))
	if fields := bytes.Fields(line); len(fields) > 1 && bytes.HasPrefix(line, []byte("HTTP/")) {
		status, _ = strconv.Atoi(string(fields[1]))
	}
	return status, whole
}

// httpRequest wraps a probe's payload.
func httpRequest(f *history.Flow, payload []byte) []byte {
	r := httprequest.Post(f.HTTP, f.Addr)
	text := bytes.NewBuffer(fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", r.Method, r.RequestURI, r.Host, len(payload)))
	_ = r.Header.Write(text) // a buffer takes every write
	return append(append(text.Bytes(), "\r\n"...), payload...)
}

// Response returns an HTTP response that leaves the connection open.
func Response(status int, body []byte) []byte {
	const format = "HTTP/1.1 %d %s\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\n\r\n%s"
	return fmt.Appendf(nil, format, status, http.StatusText(status), len(body), body)
}

// NextRequest parses the HTTP request at the start of a stream, and says how long it is.
func NextRequest(stream []byte) (request *http.Request, body []byte, length int, err error) {
	body, length, err = nextBody(stream, func(r *bufio.Reader) (_ io.ReadCloser, err error) {
		if request, err = http.ReadRequest(r); err != nil {
			return nil, err
		}
		return request.Body, nil
	})
	return request, body, length, err
}

// responseHead is what a client needs of a response's head.
type responseHead struct {
	status int
	closes bool
}

func nextResponse(stream []byte) (head responseHead, body []byte, length int, err error) {
	body, length, err = nextBody(stream, func(r *bufio.Reader) (io.ReadCloser, error) {
		response, err := http.ReadResponse(r, nil)
		if err != nil {
			return nil, err
		}
		head = responseHead{response.StatusCode, response.Close}
		return response.Body, nil
	})
	return head, body, length, err
}

func nextBody(stream []byte, parse func(*bufio.Reader) (io.ReadCloser, error)) (body []byte, length int, err error) {
	if !bytes.Contains(stream, []byte("\r\n\r\n")) {
		return nil, 0, ErrIncomplete
	}
	reader := bufio.NewReaderSize(bytes.NewReader(stream), len(stream))
	content, err := parse(reader)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = content.Close() }()
	if body, err = io.ReadAll(content); err != nil {
		return nil, 0, ErrIncomplete
	}
	return body, len(stream) - reader.Buffered(), nil
}
