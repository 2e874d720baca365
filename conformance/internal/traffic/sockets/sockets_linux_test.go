package sockets

import (
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

const testPort = 8080

// bench is a client and a backend in two pods of one node, with no balancer between them.
type bench struct {
	*traffic.Engine
	t              *testing.T
	client, server *network.Host
	from           *Host
	backend        *traffic.Backend
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBench(t *testing.T) *bench {
	n, err := network.New(true)
	if err != nil {
		t.Fatalf("this test needs root: %v", err)
	}
	node, began := must(n.AddNode()), time.Now()
	loop := must(Start(func() history.Time { return time.Since(began) }, 1))
	b := &bench{t: t, Engine: loop.Engine}
	b.client, b.server = must(n.AddPod(node, network.PodOptions{})), must(n.AddPod(node, network.PodOptions{}))
	inside := func(h *network.Host) *Host {
		return loop.Host(Namespace{Index: h.Index, NextHop: h.NextHop, Do: func(f func() error) error { return n.In(h, f) }})
	}
	var ports []timeline.Port
	for _, protocol := range []timeline.Protocol{timeline.TCP, timeline.UDP, timeline.SCTP} {
		ports = append(ports, timeline.Port{Protocol: protocol, Port: testPort})
	}
	b.from, b.backend = inside(b.client), must(b.Serve(inside(b.server), "server", b.server.Addrs, ports))
	t.Cleanup(func() {
		if err := b.Err(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func (b *bench) open(spec timeline.Flow, to netip.Addr) *traffic.Flow {
	return b.openFrom(b.from, spec, to)
}

func (b *bench) openFrom(from traffic.Host, spec timeline.Flow, to netip.Addr) *traffic.Flow {
	record := history.Flow{Flow: spec, Client: b.client.Addrs[0], Addr: netip.AddrPortFrom(to, testPort)}
	record.To.Family = timeline.IPv4
	if to.Is6() {
		record.To.Family, record.Client = timeline.IPv6, b.client.Addrs[1]
	}
	f := b.Open(from, record)
	b.t.Cleanup(f.Close)
	return f
}

// await returns the flow's first probes, once that many have met their fate.
func (b *bench) await(f *traffic.Flow, count int) (probes []history.Probe) {
	b.t.Helper()
	f.Pace(tick)
	defer f.Pace(0)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(tick) {
		f.View(func(record *history.Flow) { probes = slices.Clone(record.Probes[:min(count, len(record.Probes))]) })
		if len(probes) == count && !slices.ContainsFunc(probes, func(p history.Probe) bool { return p.Outcome == history.Pending }) {
			return probes
		}
	}
	b.t.Fatalf("the flow got no further than %+v", probes)
	return nil
}

func flowOf(protocol timeline.Protocol, mode timeline.Mode, sizes ...int) timeline.Flow {
	return timeline.Flow{To: timeline.Destination{Protocol: protocol}, Mode: mode, Sizes: sizes}
}

func TestEveryKindOfFlowIsAnsweredAndRecorded(t *testing.T) {
	b := newBench(t)
	options := flowOf(timeline.TCP, timeline.New)
	options.Options = true
	for _, spec := range []timeline.Flow{
		flowOf(timeline.TCP, timeline.Held, 48, timeline.MaxSize), flowOf(timeline.TCP, timeline.New), options,
		flowOf(timeline.UDP, timeline.Held, 48, 9000), flowOf(timeline.UDP, timeline.New),
		flowOf(timeline.UDP, timeline.Unconnected), flowOf(timeline.UDP, timeline.OneWay),
		flowOf(timeline.SCTP, timeline.Held), flowOf(timeline.SCTP, timeline.New),
	} {
		for family, addr := range b.server.Addrs {
			ports := map[uint16]bool{}
			for seq, p := range b.await(b.open(spec, addr), 4) {
				want := history.Arrival{
					Pod: "server", Protocol: spec.To.Protocol, Backend: netip.AddrPortFrom(addr, testPort),
					Source: netip.AddrPortFrom(b.client.Addrs[family], p.SourcePort),
				}
				if len(p.Arrivals) == 1 {
					want.At = p.Arrivals[0].At
				}
				if p.Outcome != history.Answered || p.Corrupt || p.AnswerFrom.IsValid() || p.Fresh != (spec.Fresh() || seq == 0) ||
					!slices.Equal(p.Arrivals, []history.Arrival{want}) || want.At < p.Sent || want.At > p.Done {
					t.Errorf("%+v to %s: probe %d is %+v", spec, addr, seq, p)
				}
				ports[p.SourcePort] = true
			}
			if len(ports) != map[bool]int{false: 1, true: 4}[spec.Fresh()] {
				t.Errorf("%+v used the ports %v", spec, ports)
			}
		}
	}
}

func TestResetsRefusalsAndSilenceAreToldApart(t *testing.T) {
	b := newBench(t)
	var flows []*traffic.Flow
	for _, protocol := range []timeline.Protocol{timeline.TCP, timeline.UDP, timeline.SCTP} {
		flows = append(flows, b.open(flowOf(protocol, timeline.Held), b.server.Addrs[1]))
		b.await(flows[len(flows)-1], 1)
	}
	b.backend.Close()
	for i, want := range [][]history.Outcome{
		{history.Answered, history.Reset, history.Refused}, {history.Answered, history.Refused}, {history.Answered, history.Reset, history.Refused},
	} {
		var sent int
		flows[i].View(func(f *history.Flow) { sent = len(f.Probes) })
		var got []history.Outcome
		for _, p := range b.await(flows[i], sent+2) {
			got = append(got, p.Outcome)
		}
		if got = slices.Compact(got); !slices.Equal(got, want) {
			t.Errorf("flow %d: got %v, want %v", i, got, want)
		}
	}
	if p := b.await(b.open(flowOf(timeline.TCP, timeline.New), network.ClusterIPs.Addr(0, 1)), 1)[0]; p.Outcome != history.Lost || !p.Overdue {
		t.Errorf("a connection to nowhere is %+v", p)
	}
}

func TestOnlyItsDefectKeepsACraftedPacketFromArriving(t *testing.T) {
	const ipv4Defects, ipv6Defects = 7, 5
	b := newBench(t)
	for _, addr := range b.server.Addrs {
		f := b.open(flowOf(timeline.UDP, timeline.Malformed), addr)
		defects := map[string]bool{}
		for _, p := range b.await(f, 4*ipv4Defects) {
			defects[p.Defect] = true
			if (p.Defect == "") != (len(p.Arrivals) == 1) {
				t.Errorf("to %s: %+v", addr, p)
			}
		}
		if want := map[bool]int{true: ipv4Defects, false: ipv6Defects}[addr.Is4()]; len(defects) != want+1 {
			t.Errorf("to %s, the defects were %v", addr, defects)
		}
	}
}

// capture keeps a flow's packets off the link, and gives them to a function.
type capture struct {
	*Host
	inject func([]byte) error
}

func (c capture) Inject(packet []byte) error { return c.inject(packet) }

func TestACraftedPacketArrivesOnceItsDefectIsMended(t *testing.T) {
	b := newBench(t)
	for _, addr := range b.server.Addrs {
		// The first defect is in a checksum.
		mend := capture{b.from, func(spoiled []byte) error {
			packet := gopacket.NewPacket(spoiled, map[bool]gopacket.LayerType{true: layers.LayerTypeIPv4, false: layers.LayerTypeIPv6}[addr.Is4()], gopacket.Default)
			udp, ok := packet.TransportLayer().(*layers.UDP)
			if !ok {
				return nil
			}
			mended := gopacket.NewSerializeBuffer()
			if err := errors.Join(udp.SetNetworkLayerForChecksum(packet.NetworkLayer()), gopacket.SerializePacket(mended, gopacket.SerializeOptions{ComputeChecksums: true}, packet)); err != nil {
				return err
			}
			return b.from.Inject(mended.Bytes())
		}}
		if p := b.await(b.openFrom(mend, flowOf(timeline.UDP, timeline.Malformed), addr), 2)[1]; p.Defect == "" || len(p.Arrivals) != 1 {
			t.Errorf("a mended packet to %s is %+v", addr, p)
		}
	}
}
