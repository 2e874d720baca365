package simulated

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"

	"github.com/throughline/throughline/sim/wire"
)

// healthServer takes TCP connections on one port of all a node's addresses. Without a handler, it only does that.
type healthServer struct {
	host    *wire.Host
	port    uint16
	handler http.Handler
	closed  bool
}

// Serve implements datapath.Host.
func (h agentHost) Serve(address string, handler http.Handler) (io.Closer, error) {
	port, err := strconv.ParseUint(strings.TrimPrefix(address, ":"), 10, 16)
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", address, err)
	}
	if h.process.ctx.Err() != nil {
		return nil, errKilled
	}
	server := &healthServer{host: h.net, port: uint16(port), handler: handler}
	h.net.Serve(server)
	h.process.cleanup = append(h.process.cleanup, func() { _ = server.Close() })
	return server, nil
}

func (s *healthServer) Close() error {
	s.closed = true
	s.host.Unserve(s)
	return nil
}

func (*healthServer) Datagram(_, _ netip.AddrPort, _ []byte) ([]byte, bool) { return nil, false }

func (s *healthServer) Accept(stream *wire.Stream) wire.Handler {
	if stream.Protocol != wire.TCP || stream.Local.Port() != s.port {
		return nil
	}
	return healthConnection{s, stream}
}

type healthConnection struct {
	server *healthServer
	stream *wire.Stream
}

func (healthConnection) Opened() {}
func (healthConnection) Ended()  {}

func (c healthConnection) Received([]byte) {
	if status, answered := c.answer(); answered {
		c.stream.Write(fmt.Appendf(nil, "HTTP/1.0 %d\r\n\r\n", status))
	} else {
		c.stream.Reset()
	}
}

func (c healthConnection) answer() (status int, answered bool) {
	if c.server.closed || c.server.handler == nil {
		return 0, false
	}
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			panic(cause)
		}
	}()
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, net.TCPAddrFromAddrPort(c.stream.Local))
	recorder := httptest.NewRecorder()
	c.server.handler.ServeHTTP(recorder, (&http.Request{Method: http.MethodGet}).WithContext(ctx))
	return recorder.Code, true
}
