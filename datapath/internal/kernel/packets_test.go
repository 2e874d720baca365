package kernel

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
	"pgregory.net/rapid"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// forAnyRequest checks a property of requests to vip from every origin, each on a flow of its own.
func forAnyRequest(t *testing.T, pool func(family) plan.Pool, property func(t *rapid.T, r *rig, device int, request packet)) {
	r := newRig(t)
	for _, f := range families {
		r.serve(f.vip(), entryOf(pool(f)))
	}
	port := 1000
	rapid.Check(t, func(rt *rapid.T) {
		r.t = rt
		defer func() { r.t = t }()
		port++
		f := rapid.SampledFrom(families).Draw(rt, "family")
		request := f.request(rapid.SampledFrom(protocols).Draw(rt, "protocol"), port)
		device := rapid.SampledFrom([]int{podNet, uplink, FromNode}).Draw(rt, "device")
		request.src = f.at(map[int]int{podNet: pods, uplink: outsiders, FromNode: nodes}[device], 1, port)
		request.seq, request.options = rapid.Uint32().Draw(rt, "seq"), rapid.Bool().Draw(rt, "options")
		request.noChecksum = rapid.Bool().Draw(rt, "no checksum")
		pattern := rapid.SliceOfN(rapid.Byte(), 1, 7).Draw(rt, "pattern")
		request.payload = bytes.Repeat(pattern, 1400)[:rapid.IntRange(0, 1400).Draw(rt, "size")]
		property(rt, r, device, request)
	})
}

func threeBackends(f family) plan.Pool { return f.pool(11, 12, 13) }

func TestTranslationKeepsEveryChecksum(t *testing.T) {
	forAnyRequest(t, threeBackends, func(t *rapid.T, r *rig, device int, request packet) {
		seen := r.connect(device, request)
		if masqueraded := seen.src != request.src; seen.dst.Port() != 8080 || masqueraded != (device == uplink) {
			t.Fatalf("%v became %v", request, seen)
		}
	})
}

func TestADamagedPayloadStaysDetectable(t *testing.T) {
	forAnyRequest(t, threeBackends, func(_ *rapid.T, r *rig, device int, request packet) {
		request.payload = append(request.payload, 0)
		damage := func(frame []byte) []byte {
			frame[len(frame)-1] ^= 1
			return frame
		}
		r.expectFrame(device, damage(request.frame()), damage(r.pass(device, request).frame()))
	})
}

func TestFragmentsFollowTheirFirst(t *testing.T) {
	forAnyRequest(t, threeBackends, func(t *rapid.T, r *rig, device int, request packet) {
		request.payload = append(request.payload, make([]byte, 100)...)
		size, seen := 8*rapid.IntRange(3, 12).Draw(t, "piece"), r.connect(device, request)
		if request.protocol == plan.SCTP {
			if fate, _ := r.run(device, request.fragments(7, size)[0]); fate != Dropped {
				t.Fatalf("a fragment whose CRC cannot be mended met fate %d", fate)
			}
			r.wait(time.Minute)
			r.check(r.Sweep())
			return
		}
		for device, pair := range map[int][2]packet{device: {request, seen}, podNet: {seen.answer(), request.answer()}} {
			in, want := pair[0].fragments(7, size), pair[1].fragments(7, size)
			r.expectFrame(device, in[0], want[0])
			order := make([]int, len(in)-1)
			for i := range order {
				order[i] = i + 1
			}
			for _, i := range rapid.Permutation(order).Draw(t, "order") {
				r.expectFrame(device, in[i], want[i])
			}
		}
		if left := r.entries("fragments"); left != 0 {
			t.Fatalf("%d datagrams are still remembered", left)
		}
	})
}

func TestICMPErrorsQuoteWhatTheirReceiverSent(t *testing.T) {
	forAnyRequest(t, threeBackends, func(t *rapid.T, r *rig, device int, request packet) {
		seen := r.connect(device, request)
		// A quoted CRC is not mended, so for SCTP the quote stops short of it.
		quoted := request.transportOffset() - ethernetLength + 8
		if request.protocol != plan.SCTP {
			quoted += rapid.IntRange(0, 200).Draw(t, "more")
		}
		// Half of a quoted TCP checksum cannot be mended either.
		if request.protocol == plan.TCP && quoted == request.transportOffset()-ethernetLength+17 {
			quoted++
		}
		router := seen.dst.Addr().Next().Next().Next()
		r.expectFrame(uplink, seen.unreachable(router, quoted), request.unreachable(request.dst.Addr(), quoted))
		r.expectFrame(device, request.answer().unreachable(request.src.Addr(), quoted), seen.answer().unreachable(seen.src.Addr(), quoted))
		unrelated := seen.between(seen.src, netip.AddrPortFrom(seen.dst.Addr(), 9)).unreachable(router, quoted)
		r.expectFrame(uplink, unrelated, unrelated)
	})
}

func TestNoBackendMeansARefusal(t *testing.T) {
	forAnyRequest(t, func(family) plan.Pool { return plan.Pool{} }, func(_ *rapid.T, r *rig, device int, request packet) {
		if request.protocol != plan.TCP {
			r.expectFrame(device, request.frame(), request.unreachable(request.dst.Addr(), 128))
			return
		}
		reset := packet{protocol: plan.TCP, src: request.dst, dst: request.src}
		reset.ack = request.seq + uint32(len(request.payload)) + 1
		r.expectFrame(device, request.frame(), reset.with("RA").frame())
		request.ack, reset.seq, reset.ack = 77, 77, 0
		r.expectFrame(device, request.with("A").frame(), reset.with("R").frame())
		r.expectDrop(device, request.with("R"))
	})
}

func TestMalformedPacketsAreNeverTranslated(t *testing.T) {
	forAnyRequest(t, threeBackends, func(t *rapid.T, r *rig, device int, request packet) {
		r.connect(device, request)
		frame, transport, l4 := request.frame(), request.transport(), request.transportOffset()
		edited := func(offset int, values ...byte) []byte {
			damaged := slices.Clone(frame)
			copy(damaged[offset:], values)
			return damaged
		}
		plain := request
		plain.options = false
		header := map[plan.Protocol]int{plan.TCP: 20, plan.UDP: 8, plan.SCTP: 16}[request.protocol]
		short := rapid.IntRange(0, header-1).Draw(t, "short")
		tiny := request.envelope()
		tiny.id, tiny.more = 9, true
		bad := [][]byte{
			frame[:rapid.IntRange(plain.transportOffset(), len(frame)-1).Draw(t, "cut")],
			// What follows the packet's stated end must not be taken for its header.
			append(request.envelope().wrap(transport[:short]), transport[short:]...),
			tiny.wrap(transport[:short&^7]),
			edited(ethernetLength, 0x55),
		}
		if request.src.Addr().Is4() {
			bad = append(bad, edited(ethernetLength, 0x44), edited(ethernetLength+2, 0, 0), edited(ethernetLength+2, 0, 19))
		}
		if request.protocol == plan.TCP {
			bad = append(bad, edited(l4+12, 4<<4), request.envelope().wrap(edited(l4+12, 15<<4)[l4:l4+20]))
		}
		if request.protocol == plan.UDP {
			bad = append(bad, edited(l4+4, 0, 7), edited(l4+4, binary.BigEndian.AppendUint16(nil, uint16(len(transport)+1))...))
		}
		before := r.counters().Malformed
		for _, frame := range bad {
			r.expectFrame(device, frame, frame)
		}
		if counted := r.counters().Malformed - before; counted == 0 {
			t.Fatalf("none of %d malformed packets was counted", len(bad))
		}
	})
}

func TestOnlyTheNodeReachesLoopbackPorts(t *testing.T) {
	r, f := newRig(t), family(4)
	r.serve(netip.MustParseAddrPort("0.0.0.0:30080"), entryOf(f.pool(11)))
	request := packet{protocol: plan.TCP, src: netip.MustParseAddrPort("127.0.0.1:1000"), dst: netip.MustParseAddrPort("127.0.0.1:30080"), flags: "S"}
	if seen := r.connect(FromNode, request); seen.src.Addr() != f.addr(nodes, 1) {
		t.Errorf("the backend saw %v", seen)
	}
	for _, device := range []int{uplink, podNet} {
		for _, p := range []packet{request, request.between(f.at(outsiders, 1, 1000), request.dst), request.between(request.src, f.at(nodes, 1, 30080))} {
			r.expect(device, p, p)
		}
	}
}

func TestIPv6CannotPoseAsIPv4(t *testing.T) {
	r, request := newRig(t), family(4).request(plan.UDP, 1000)
	r.serve(request.dst, entryOf(family(4).pool(11)))
	mapped := func(addr netip.AddrPort) netip.Addr { return netip.AddrFrom16(addr.Addr().As16()) }
	frame := envelope{src: mapped(request.src), dst: mapped(request.dst), protocol: layers.IPProtocolUDP}.wrap(request.transport())
	r.expectFrame(podNet, frame, frame)
}

func TestAnSCTPChecksumThatIsLeftToTheDeviceStaysZero(t *testing.T) {
	inBothFamilies(t, func(_ *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1)))
		offloaded := func(p packet) []byte {
			frame := p.frame()
			clear(frame[p.transportOffset()+8:][:4])
			return frame
		}
		request := f.request(plan.SCTP, 1000)
		r.expectFrame(podNet, offloaded(request), offloaded(r.pass(podNet, request)))
	})
}
