package traffic

import (
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestFlowsOfOnePaceTakeTheTicksInTurn(t *testing.T) {
	f := newFake(t)
	var flows []*Flow
	for range 3 {
		flow := f.start(flowOf(timeline.UDP, timeline.Held), 0)
		flow.phase = 0
		flow.Pace(3 * fakeTick)
		flows = append(flows, flow)
	}
	f.Advance(6 * fakeTick)
	for i, flow := range flows {
		first := time.Duration(i+1) * fakeTick
		if p := flow.record.Probes; len(p) != 2 || p[0].Sent != first || p[1].Sent != first+3*fakeTick {
			t.Errorf("flow %d sent %+v", i, p)
		}
	}
}

func TestAFastFlowSendsATicksWorthAtOnceAndNoneWithoutAPace(t *testing.T) {
	f := newFake(t)
	flow := f.start(flowOf(timeline.UDP, timeline.Held), 0)
	flow.Pace(ms)
	f.Advance(2 * fakeTick)
	f.SendNow(func(*history.Flow) bool { return true })
	f.SendNow(func(*history.Flow) bool { return false })
	flow.Pace(0)
	f.SendNow(func(*history.Flow) bool { return true })
	f.Advance(10 * fakeTick)
	if sent := len(flow.record.Probes); sent != 2*3+1 {
		t.Errorf("it sent %d probes", sent)
	}
}

func TestUnansweredProbesFillAWindowUntilTheyAreOverdue(t *testing.T) {
	fixed, routed := flowOf(timeline.UDP, timeline.New), flowOf(timeline.TCP, timeline.New)
	fixed.SourcePort, routed.HTTP = 5000, &timeline.Request{Path: "/"}
	for _, c := range []struct {
		spec          timeline.Flow
		before, after int
	}{
		{flowOf(timeline.UDP, timeline.Held), window, 2 * window}, {flowOf(timeline.TCP, timeline.New), window, 2 * window},
		{routed, httpWindow, 2 * httpWindow}, {flowOf(timeline.TCP, timeline.Held), 1, 1}, {fixed, 1, 1},
	} {
		f := newFake(t)
		flow := f.start(c.spec, int(overdue/fakeTick))
		before := len(flow.record.Probes)
		f.Advance(overdue)
		if after := len(flow.record.Probes); before != c.before || after != c.after {
			t.Errorf("%+v sent %d probes and then %d, want %d and %d", c.spec, before, after, c.before, c.after)
		}
	}
}

func TestAProbeAgesOnlyWhileTheTransportRunsAndALateAnswerCounts(t *testing.T) {
	f := newFake(t)
	flow := f.start(flowOf(timeline.UDP, timeline.Held), 1)
	flow.Pace(0)
	p := &flow.record.Probes[0]
	f.stalled = time.Minute
	f.Advance(time.Minute + overdue - fakeTick)
	if p.Overdue {
		t.Fatal("a stall made the probe overdue")
	}
	f.Advance(2 * fakeTick)
	if !p.Overdue || p.Outcome != history.Pending {
		t.Fatalf("the probe is %+v", p)
	}
	f.Advance(lost - overdue)
	wantOutcomes(t, flow, history.Lost)

	elsewhere := netip.MustParseAddrPort("192.0.2.3:80")
	f.conns[0].handler.Received(f.exchange(f.conns[0], 0), elsewhere)
	want := history.Arrival{At: f.Now(), Pod: backend, Protocol: timeline.UDP, Backend: serverAddr, Source: f.conns[0].Local}
	if p.Outcome != history.Answered || p.Corrupt || p.AnswerFrom != elsewhere || !slices.Equal(p.Arrivals, []history.Arrival{want}) {
		t.Errorf("the probe is %+v", p)
	}
}

func TestAHeldConnectionReportsHowItEndedAndIsOpenedAgain(t *testing.T) {
	f := newFake(t)
	flow := f.start(flowOf(timeline.TCP, timeline.Held), 1)
	f.conns[0].handler.Refused()
	f.Advance(fakeTick)
	second := f.conns[1]
	second.handler.Connected()
	second.handler.Received(f.exchange(second, 7), serverAddr)
	second.handler.Ended() // between two probes
	f.Advance(2 * fakeTick)
	f.conns[2].handler.Connected()
	f.Advance(2 * lost)
	wantOutcomes(t, flow, history.Refused, history.Answered, history.Reset, history.Pending)
	f.Advance(lost + 2*fakeTick)
	flow.Close()
	wantOutcomes(t, flow, history.Refused, history.Answered, history.Reset, history.Lost, history.Pending)
	for seq, p := range flow.record.Probes {
		if p.Fresh != (seq != 2) || p.Done < p.Sent {
			t.Errorf("probe %d is %+v", seq, p)
		}
	}
	if slices.ContainsFunc(f.conns, func(c *fakeConn) bool { return c.end != "reset" }) {
		t.Error("a connection was left open")
	}
}

func TestAChangedByteMakesAProbeCorrupt(t *testing.T) {
	routed := flowOf(timeline.TCP, timeline.Held)
	routed.HTTP = &timeline.Request{Path: "/"}
	for _, spec := range []timeline.Flow{flowOf(timeline.UDP, timeline.Held), flowOf(timeline.TCP, timeline.Held), routed} {
		for _, changed := range []string{"nothing", "request", "answer"} {
			f := newFake(t)
			spec.Sizes = []int{200}
			flow := f.start(spec, 1)
			c := f.conns[0]
			if spec.To.Protocol == timeline.TCP {
				c.handler.Connected()
			}
			if changed == "request" {
				c.written[len(c.written)-1]++
			}
			answer := f.exchange(c, 33)
			if changed == "answer" {
				answer[len(answer)-1]++
			}
			c.handler.Received(answer, serverAddr)
			p := flow.record.Probes[0]
			if p.Outcome != history.Answered || len(p.Arrivals) != 1 || p.Corrupt != (changed != "nothing") || (p.Status == http.StatusOK) != (spec.HTTP != nil) {
				t.Errorf("%+v with %s changed: %+v", spec, changed, p)
			}
		}
	}
}

func TestAStatusIsAnAnswer(t *testing.T) {
	routed, health := flowOf(timeline.TCP, timeline.New), flowOf(timeline.TCP, timeline.New)
	routed.HTTP, health.To.Via = &timeline.Request{Path: "/"}, timeline.HealthCheck
	for _, spec := range []timeline.Flow{routed, health} {
		f := newFake(t)
		flow := f.start(spec, 1)
		f.conns[0].handler.Connected()
		for part := range slices.Chunk(Response(http.StatusServiceUnavailable, []byte("no endpoints")), 5) {
			if f.conns[0].end == "" {
				f.conns[0].handler.Received(part, serverAddr)
			}
		}
		if p := flow.record.Probes[0]; p.Outcome != history.Answered || p.Status != http.StatusServiceUnavailable || p.Corrupt || f.conns[0].end != "closed" {
			t.Errorf("%+v: %+v, and the connection is %q", spec, p, f.conns[0].end)
		}
	}
}

func TestARefusalIsAboutTheNewestDatagramAndAOneWayProbeEndsAtTheBackend(t *testing.T) {
	f := newFake(t)
	held := f.start(flowOf(timeline.UDP, timeline.Held), 2)
	held.Pace(0)
	f.conns[0].handler.Refused()
	wantOutcomes(t, held, history.Pending, history.Refused)

	oneWay := f.start(flowOf(timeline.UDP, timeline.OneWay), 1)
	if f.exchange(f.conns[1], 0) != nil {
		t.Error("a one-way probe was answered")
	}
	wantOutcomes(t, oneWay, history.Answered)
}

func TestAPortInUseIsPassedOverUnlessItIsFixed(t *testing.T) {
	f := newFake(t)
	f.busy[1] = true
	free := f.start(flowOf(timeline.UDP, timeline.New), 1)
	if p := free.record.Probes; len(p) != 1 || p[0].SourcePort != 2 {
		t.Errorf("the flow sent %+v", p)
	}
	spec := flowOf(timeline.UDP, timeline.New)
	spec.SourcePort = 1
	fixed := f.start(spec, 3)
	wantOutcomes(t, fixed)
	f.busy[1] = false
	f.Advance(fakeTick)
	wantOutcomes(t, fixed, history.Pending)
}

func TestAForwardedSYNOrPayloadGivesItsProbeAnEntry(t *testing.T) {
	f := newFake(t)
	streams := f.start(flowOf(timeline.TCP, timeline.New), 2)
	frame := gopacket.NewSerializeBuffer()
	err := gopacket.SerializeLayers(frame, gopacket.SerializeOptions{FixLengths: true},
		&layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{Version: 4, Protocol: layers.IPProtocolTCP, SrcIP: clientAddr.AsSlice(), DstIP: serverAddr.Addr().AsSlice()},
		&layers.TCP{SYN: true, SrcPort: layers.TCPPort(streams.record.Probes[1].SourcePort), DstPort: layers.TCPPort(serverAddr.Port())})
	if err != nil {
		t.Fatal(err)
	}
	streams.Pace(0)
	f.Forwarded(frame.Bytes(), "a")
	f.Advance(f.tuning.Connect.Lost - 2*fakeTick)
	f.Forwarded(frame.Bytes(), "b")
	f.Forwarded(append([]byte("headers"), streams.payload(0)...), "c")
	if p := streams.record.Probes; p[0].Entry != "c" || p[1].Entry != "a" || p[1].Reentry != "b" {
		t.Errorf("the probes are %+v", p)
	}
	f.Advance(4 * fakeTick)
	wantOutcomes(t, streams, history.Lost, history.Pending)
	f.Advance(f.tuning.Connect.Lost)
	wantOutcomes(t, streams, history.Lost, history.Lost)
}
