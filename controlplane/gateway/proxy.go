package gateway

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"sync"
	"time"
)

const (
	dialTimeout, headerTimeout, idleTimeout = 10 * time.Second, time.Minute, 5 * time.Minute
	// drainTime is how long the requests in flight have to finish once their port is closed.
	drainTime = 2 * time.Second
)

// Proxy serves a planner's listeners for HTTP, HTTPS and TLS on real sockets.
type Proxy struct {
	Planner   *Planner
	log       *slog.Logger
	transport *http.Transport
	// servers is used by the planner's goroutine alone.
	servers  map[uint16]*server
	draining sync.WaitGroup
}

type server struct {
	http.Server
	listeners []net.Listener
}

// NewProxy returns a proxy with its planner. It listens on nothing until that has planned a Gateway.
func NewProxy(options Options, log *slog.Logger) *Proxy {
	x := &Proxy{log: log, servers: map[uint16]*server{}, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, DisableCompression: true,
	}}
	options.Sockets = x
	x.Planner = New(options)
	return x
}

// Open implements Sockets.
func (x *Proxy) Open(port uint16) error {
	s := &server{Server: http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { x.serve(port, w, r) }),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: slog.NewLogLogger(x.log.Handler(), slog.LevelDebug),
	}}
	for _, addr := range x.Planner.options.ProxyAddresses {
		listener, err := net.Listen("tcp", netip.AddrPortFrom(addr, port).String())
		if err != nil {
			s.stopListening()
			return err
		}
		s.listeners = append(s.listeners, newDoor(listener, func() *table { return x.Planner.tableOf(port) }, x.log))
	}
	for _, listener := range s.listeners {
		go func() { _ = s.Serve(listener) }() // until it is closed
	}
	x.servers[port] = s
	return nil
}

func (s *server) stopListening() {
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
}

// Close implements Sockets. The port is free when it returns.
func (x *Proxy) Close(port uint16) {
	s := x.servers[port]
	delete(x.servers, port)
	s.SetKeepAlivesEnabled(false)
	s.stopListening()
	x.draining.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		_ = s.Shutdown(ctx) // what is left is cut
		_ = s.Close()
	})
}

// Shutdown closes every port, and waits for the requests in flight. The planner must have stopped.
func (x *Proxy) Shutdown() {
	for port := range x.servers {
		x.Close(port)
	}
	x.draining.Wait()
	x.transport.CloseIdleConnections()
}

// sharedSource is safe for concurrent use.
type sharedSource struct{}

func (sharedSource) Uint64() uint64 { return rand.Uint64() }

func (x *Proxy) serve(port uint16, w http.ResponseWriter, r *http.Request) {
	switch d := x.Planner.Decide(port, r, rand.New(sharedSource{})); {
	case d.Backend.IsValid():
		x.forward(d, w, r)
	case d.Status < http.StatusBadRequest:
		w.Header().Set("Location", d.entry.location(r, d.port))
		d.entry.filterResponse(w.Header())
		w.WriteHeader(d.Status)
	default:
		http.Error(w, http.StatusText(d.Status), d.Status)
	}
}

func (x *Proxy) forward(d Decision, w http.ResponseWriter, r *http.Request) {
	if limit := d.entry.timeout(); limit > 0 {
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		r = r.WithContext(ctx)
	}
	// Without this, the server closes the request's body once the answer begins, and the transport, which may
	// still be reading its end, takes that for a failure and cuts the answer short.
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy := httputil.ReverseProxy{
		Transport: x.transport, BufferPool: buffers{}, ErrorLog: slog.NewLogLogger(x.log.Handler(), slog.LevelDebug),
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.URL.Scheme, pr.Out.URL.Host = "http", d.Backend.String()
			pr.SetXForwarded()
			d.entry.filterRequest(pr.Out)
		},
		ModifyResponse: func(response *http.Response) error {
			d.entry.filterResponse(response.Header)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			status := http.StatusBadGateway
			if errors.Is(err, context.DeadlineExceeded) {
				status = http.StatusGatewayTimeout
			}
			if !errors.Is(err, context.Canceled) {
				x.log.Warn("a backend did not answer", "backend", d.Backend, "error", err)
			}
			http.Error(w, http.StatusText(status), status)
		},
	}
	proxy.ServeHTTP(w, r)
}

const bufferSize = 32 << 10

var spareBuffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// buffers saves each request the allocation of one.
type buffers struct{}

func (buffers) Get() []byte  { return spareBuffers.Get().(*[bufferSize]byte)[:] }
func (buffers) Put(b []byte) { spareBuffers.Put((*[bufferSize]byte)(b)) }
