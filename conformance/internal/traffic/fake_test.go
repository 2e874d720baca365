package traffic

import (
	"bytes"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
)

const (
	ms                = time.Millisecond
	overdue, lost     = 200 * ms, time.Second
	fakeTick, backend = 3 * ms, "backend"
)

var clientAddr, serverAddr = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddrPort("192.0.2.2:80")

// fake is a Transport and a Host on which nothing arrives unless the test passes it on.
type fake struct {
	sync.Mutex
	sim.Clock
	*Engine
	// stalled is the time for which the transport has not run.
	stalled  time.Duration
	port     uint16
	busy     map[uint16]bool
	conns    []*fakeConn
	servers  map[timeline.Protocol]Server
	injected [][]byte
}

func newFake(t *testing.T) *fake {
	f := &fake{busy: map[uint16]bool{}, servers: map[timeline.Protocol]Server{}}
	patience := Patience{Overdue: overdue, Lost: lost}
	f.Engine = New(f, Tuning{
		Tick: fakeTick, CloseEvery: 1, Connect: patience, Datagram: patience, HTTP: patience, Stream: Patience{Overdue: overdue, Lost: 3 * lost},
	}, 1)
	ports := []timeline.Port{{Protocol: timeline.TCP, Port: serverAddr.Port()}, {Protocol: timeline.UDP, Port: serverAddr.Port()}}
	if _, err := f.Serve(f, backend, []netip.Addr{serverAddr.Addr()}, ports); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.Err(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *fake) Uptime() time.Duration { return f.Now() - f.stalled }
func (*fake) Flush()                  {}

func (f *fake) At(at history.Time, run func()) {
	f.After(max(at+fakeTick-1, f.Now()+fakeTick).Truncate(fakeTick)-f.Now(), run)
}

func (f *fake) NextPort() uint16 {
	f.port++
	return f.port
}

func (f *fake) Bind(s Socket, handler Handler) (Conn, error) {
	if f.busy[s.Local.Port()] {
		return nil, ErrPortInUse
	}
	f.conns = append(f.conns, &fakeConn{Socket: s, handler: handler})
	return f.conns[len(f.conns)-1], nil
}

func (f *fake) Listen(protocol timeline.Protocol, _ netip.AddrPort, server Server) (func(), error) {
	f.servers[protocol] = server
	return func() { delete(f.servers, protocol) }, nil
}

func (f *fake) Inject(packet []byte) error {
	f.injected = append(f.injected, bytes.Clone(packet))
	return nil
}

// start opens a flow, and lets it send one probe in each of the ticks that follow.
func (f *fake) start(spec timeline.Flow, ticks int) *Flow {
	flow := f.Open(f, history.Flow{Flow: spec, Client: clientAddr, Addr: serverAddr})
	flow.Pace(fakeTick)
	f.Advance(time.Duration(ticks) * fakeTick)
	return flow
}

// exchange passes what the client has written to the backend in pieces of a size, and returns the answer.
func (f *fake) exchange(c *fakeConn, piece int) []byte {
	written := c.take()
	if c.Protocol == timeline.UDP {
		return f.servers[timeline.UDP].Answer(written, c.Local)
	}
	if c.peer == nil {
		c.peer = &fakeConn{}
		c.peer.handler = f.servers[timeline.TCP].Accept(c.peer, c.Local)
	}
	for part := range slices.Chunk(written, piece) {
		c.peer.handler.Received(part, c.Local)
	}
	return c.peer.take()
}

type fakeConn struct {
	Socket
	handler Handler
	peer    *fakeConn
	written []byte
	// end is how it was first closed.
	end string
}

func (c *fakeConn) Connect() {
	if c.Protocol == timeline.UDP {
		c.handler.Connected()
	}
}

func (c *fakeConn) Write(data []byte) { c.written = append(c.written, data...) }
func (c *fakeConn) Close()            { c.finish("closed") }
func (c *fakeConn) Reset()            { c.finish("reset") }

func (c *fakeConn) finish(how string) {
	if c.end == "" {
		c.end = how
	}
}

func (c *fakeConn) take() (written []byte) {
	written, c.written = c.written, nil
	return written
}

func flowOf(protocol timeline.Protocol, mode timeline.Mode) timeline.Flow {
	return timeline.Flow{To: timeline.Destination{Protocol: protocol}, Mode: mode}
}

func wantOutcomes(t *testing.T, f *Flow, want ...history.Outcome) {
	t.Helper()
	var got []history.Outcome
	for _, p := range f.record.Probes {
		got = append(got, p.Outcome)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the outcomes are %v, want %v", got, want)
	}
}

func (*fakeConn) CloseWrite() {}
