package simulated

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/frames"
	"github.com/throughline/throughline/controlplane/gateway"
	"github.com/throughline/throughline/sim/wire"
)

// proxy stands in for the sockets of the Gateway controller's reverse proxy. The controller's planner decides each request.
type proxy struct {
	host    *host
	planner *gateway.Planner
	ports   map[uint16]bool
	clients []*proxyClient
}

func newProxy(p *process, on *host) *proxy {
	x := &proxy{host: on, ports: map[uint16]bool{}}
	on.net.Serve(x)
	p.cleanup = append(p.cleanup, func() {
		on.net.Unserve(x)
		for _, c := range x.clients {
			c.stream.Reset()
		}
	})
	return x
}

// Open implements gateway.Sockets.
func (x *proxy) Open(port uint16) error {
	x.ports[port] = true
	return nil
}

// Close implements gateway.Sockets. Requests in flight are still answered.
func (x *proxy) Close(port uint16) {
	delete(x.ports, port)
	for _, c := range slices.Clone(x.clients) {
		if c.stream.Local.Port() == port && !c.waiting {
			c.close()
		}
	}
}

func (*proxy) Datagram(_, _ netip.AddrPort, _ []byte) ([]byte, bool) { return nil, false }

func (x *proxy) Accept(stream *wire.Stream) wire.Handler {
	if stream.Protocol != wire.TCP || !x.ports[stream.Local.Port()] {
		return nil
	}
	c := &proxyClient{proxy: x, stream: stream}
	x.clients = append(x.clients, c)
	return c
}

// proxyClient is a connection that the proxy has accepted.
type proxyClient struct {
	proxy  *proxy
	stream *wire.Stream
	in     traffic.Backlog
	// waiting means that its request is with a backend.
	waiting bool
}

func (*proxyClient) Opened() {}

func (c *proxyClient) Ended() {
	c.proxy.clients = slices.DeleteFunc(c.proxy.clients, func(other *proxyClient) bool { return other == c })
}

func (c *proxyClient) close() {
	c.stream.Close()
	c.Ended()
}

func (c *proxyClient) Received(data []byte) { c.in.Read(data, c.serve) }

func (c *proxyClient) serve(stream []byte) (used int) {
	request, payload, used, err := traffic.NextRequest(stream)
	if errors.Is(err, traffic.ErrIncomplete) {
		return 0
	}
	if err != nil {
		c.close()
		return len(stream)
	}
	x := c.proxy
	decision := x.planner.Decide(c.stream.Local.Port(), request, x.host.s.random)
	source := slices.IndexFunc(x.host.addrs, func(own netip.Addr) bool { return own.Is4() == decision.Backend.Addr().Is4() })
	switch {
	case !decision.Backend.IsValid():
		c.answer(decision.Status, nil)
	case source < 0:
		c.answer(http.StatusBadGateway, nil)
	default:
		c.waiting = true
		u := &upstream{client: c, request: payload}
		u.Stream = wire.Stream{Protocol: wire.TCP, Local: netip.AddrPortFrom(x.host.addrs[source], x.host.net.NextPort()), Remote: decision.Backend}
		x.host.net.Dial(&u.Stream, u)
		x.host.s.clock.After(frames.Timeout/2, u.Ended)
	}
	return used
}

func (c *proxyClient) answer(status int, body []byte) {
	c.waiting = false
	c.stream.Write(traffic.Response(status, body))
	if !c.proxy.ports[c.stream.Local.Port()] {
		c.close()
	}
}

// upstream is the proxy's connection to a backend, for one request. It carries the body alone.
type upstream struct {
	wire.Stream
	client  *proxyClient
	request []byte
	in      traffic.Backlog
	done    bool
}

func (u *upstream) Opened() { u.Write(u.request) }
func (u *upstream) Ended()  { u.finish(http.StatusBadGateway, nil) }

func (u *upstream) Received(data []byte) {
	u.in.Read(data, func(stream []byte) int {
		payload := traffic.NextPayload(stream)
		if payload != nil {
			u.finish(http.StatusOK, payload)
		}
		return len(payload)
	})
}

func (u *upstream) finish(status int, body []byte) {
	if !u.done {
		u.done = true
		u.Close()
		u.client.answer(status, body)
	}
}
