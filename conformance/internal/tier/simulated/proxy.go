package simulated

import (
	"encoding/binary"
	"math"
	"net/http"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/internal/httprequest"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/controlplane/gateway"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/wire"
)

// An answer of the proxy's own is a payload of no flow, with a status in place of its number.
const noFlow = math.MaxInt32

func statusPayload(status int) []byte { return payloadOf(noFlow, status, headerLength) }

func statusIn(payload []byte) (status int, own bool) {
	return int(binary.BigEndian.Uint32(payload[4:])), binary.BigEndian.Uint32(payload) == noFlow
}

// proxy stands in for the sockets of the Gateway controller's reverse proxy. The controller's planner decides each request.
type proxy struct {
	w       *world
	host    *host
	planner *gateway.Planner
	ports   map[uint16]bool
	clients []*proxyClient
}

func newProxy(w *world, p *process, on *host) *proxy {
	x := &proxy{w: w, host: on, ports: map[uint16]bool{}}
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
	in     assembler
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

func (c *proxyClient) Received(data []byte) {
	x, payload := c.proxy, c.in.add(data)
	if payload == nil {
		return
	}
	f, _, _ := x.w.read(payload)
	if f == nil || f.record.HTTP == nil {
		c.close() // it is no HTTP
		return
	}
	decision := x.planner.Decide(c.stream.Local.Port(), httprequest.Post(f.record.HTTP, f.record.Addr), x.w.random)
	family := timeline.IPv4
	if decision.Backend.Addr().Is6() {
		family = timeline.IPv6
	}
	switch index := objects.FamilyIndex(family); {
	case !decision.Backend.IsValid():
		c.answer(statusPayload(decision.Status))
	case index >= len(x.host.Addrs):
		c.answer(statusPayload(http.StatusBadGateway))
	default:
		c.waiting = true
		u := &upstream{client: c, request: payload}
		u.Stream = wire.Stream{Protocol: wire.TCP, Local: netip.AddrPortFrom(x.host.Addrs[index], x.host.nextPort()), Remote: decision.Backend}
		x.host.net.Dial(&u.Stream, u)
		x.w.clock.After(lostAfter/2, u.Ended)
	}
}

func (c *proxyClient) answer(payload []byte) {
	c.waiting = false
	if c.stream.Write(payload); !c.proxy.ports[c.stream.Local.Port()] {
		c.close()
	}
}

// upstream is the proxy's connection to a backend, for one request.
type upstream struct {
	wire.Stream
	client  *proxyClient
	request []byte
	in      assembler
	done    bool
}

func (u *upstream) Opened() { u.Write(u.request) }
func (u *upstream) Ended()  { u.finish(statusPayload(http.StatusBadGateway)) }

func (u *upstream) Received(data []byte) {
	if payload := u.in.add(data); payload != nil {
		u.finish(payload)
	}
}

func (u *upstream) finish(answer []byte) {
	if !u.done {
		u.done = true
		u.Close()
		u.client.answer(answer)
	}
}
