package policy

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket/layers"
	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/controlplane/policy/policytest"
	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/plan"
)

const (
	tcp, udp = corev1.ProtocolTCP, corev1.ProtocolUDP

	shutIn    = `{podSelector: {matchLabels: {"n": "0"}}}`
	shutOut   = `{podSelector: {matchLabels: {"n": "0"}}, policyTypes: [Egress]}`
	openTo80  = `{podSelector: {matchLabels: {"n": "0"}}, ingress: [{ports: [{port: 80}, {port: 80, protocol: UDP}]}]}`
	ethernet  = 14
	ipv4Flags = ethernet + 6
)

func bothFamilies(t *testing.T, test func(t *testing.T, family int)) {
	for family, name := range []string{"IPv4", "IPv6"} {
		t.Run(name, func(t *testing.T) { test(t, family) })
	}
}

func TestOnlyRepliesPassAPodThatIsShut(t *testing.T) {
	bothFamilies(t, func(t *testing.T, family int) {
		for _, protocol := range policytest.Protocols {
			r := newRig(t).with(shutIn)
			c := r.call(family, 0, 1, protocol, 80)
			r.expect(false, "a reply to nothing", c.reply())
			r.expect(true, "a request and its reply", c, c.reply())
			other := c.reply()
			other.From = netip.AddrPortFrom(other.From.Addr(), 81)
			r.expect(false, "a reply from another port", other)
			if protocol != udp {
				r.expect(false, "a new connection on the same ports", c.reply().with("S"))
			}
		}
	})
}

func TestAPodReachesItsNodeAndItsNodeReachesIt(t *testing.T) {
	bothFamilies(t, func(t *testing.T, family int) {
		r := newRig(t).with(shutIn, shutOut)
		r.expect(true, "traffic with the node", r.call(family, 0, self, tcp, 80), r.call(family, self, 0, tcp, 80))
		for _, pretended := range []int{self, 0} {
			if r.carries(stranger, 0, r.call(family, pretended, 0, tcp, 80).Frame()) {
				t.Errorf("a packet from the uplink passed for host %d's", pretended)
			}
		}
	})
}

func TestAPodSendsOnlyFromItsOwnAddresses(t *testing.T) {
	bothFamilies(t, func(t *testing.T, family int) {
		r := newRig(t).with()
		for _, pretended := range []int{2, 1, self, stranger} {
			if r.carries(0, 3, r.call(family, pretended, 3, udp, 80).Frame()) {
				t.Errorf("pod 0 sent as host %d", pretended)
			}
		}
		if text, err := r.Describe(); err != nil || !strings.Contains(text, "denied-ingress=0 denied-egress=0 spoofed=4 ") {
			t.Errorf("got %q, %v", text, err)
		}
	})
}

func TestNeighboursAreStillFound(t *testing.T) {
	r := newRig(t).with(shutIn, shutOut)
	arp := append(make([]byte, 12, 60), 0x08, 0x06)[:60]
	solicitation := append([]byte{135}, make([]byte, 23)...)
	for to, want := range map[string]bool{"ff02::1:ff00:c8": true, "fe80::1": true, "2001:db8::c8": true, "2001:db8::1": false} {
		if r.carries(0, stranger, policytest.Frame(netip.MustParseAddr("fe80::2"), netip.MustParseAddr(to), layers.IPProtocolICMPv6, solicitation)) != want {
			t.Errorf("a solicitation to %s passes: %t", to, !want)
		}
	}
	if !r.carries(0, stranger, arp) {
		t.Error("ARP was dropped")
	}
}

func TestRevocationEndsAConnectionInBothDirections(t *testing.T) {
	bothFamilies(t, func(t *testing.T, family int) {
		r := newRig(t).with(`{podSelector: {matchLabels: {"n": "0"}}, ingress: [{from: [{podSelector: {matchLabels: {"n": "1"}}}]}]}`)
		c := r.call(family, 1, 0, udp, 80)
		r.expect(true, "at first", c, c.reply())
		r.api.Put(policytest.Pod(1, "x", nil))
		r.settle()
		r.expect(false, "once the peer has left the set", c.reply(), c)
		r.with()
		r.expect(true, "once it is back", c.reply(), c)
		r.with(shutIn)
		r.expect(false, "under other rules", c.reply(), c)
	})
}

func TestConnectionsExpire(t *testing.T) {
	config := kernel.Defaults()
	for _, c := range []struct {
		protocol corev1.Protocol
		flags    []string
		timeout  time.Duration
	}{
		{udp, []string{""}, config.UDPTimeout},
		{tcp, []string{"S"}, time.Minute},
		{tcp, []string{"S", "A"}, config.TCPTimeout},
		{tcp, []string{"S", "A", "FA"}, time.Hour},
		{tcp, []string{"S", "A", "R"}, 10 * time.Second},
		{corev1.ProtocolSCTP, []string{"S", ""}, 210 * time.Second},
	} {
		r := newRig(t).with(shutIn)
		kept, lapsed := r.call(0, 0, 1, c.protocol, 80), r.call(0, 0, 1, c.protocol, 80)
		for _, flags := range c.flags {
			r.expect(true, "sending", kept.with(flags), lapsed.with(flags))
		}
		r.wait(c.timeout)
		r.expect(true, "at the timeout", kept.reply())
		r.wait(time.Nanosecond)
		r.expect(false, "after the timeout", lapsed.reply())
		r.check(r.Sweep())
		if counters, err := r.Counters(); err != nil || counters.Connections != 1 {
			t.Errorf("%+v: the sweep left %d connections, %v", c, counters.Connections, err)
		}
	}
}

func TestAFullTableGivesUpOnlyWhatIsNotLive(t *testing.T) {
	r := newRig(t).with(shutIn)
	held := r.call(0, 0, 1, tcp, 80)
	r.expect(true, "opening", held, held.with("A"))
	for range 3 * smallLimits.Connections {
		r.expect(true, "a datagram that is never answered", r.call(0, 2, 1, udp, 80))
	}
	for range smallLimits.Connections - 1 {
		next := r.call(0, 0, 1, udp, 80)
		r.expect(true, "a flow in the midst of them", next, next.reply(), next)
	}
	r.expect(true, "an allowed packet that finds no room", r.call(0, 2, 1, udp, 80))
	if counters, err := r.Counters(); err != nil || counters.Full != 1 {
		t.Errorf("the counters are %+v, %v", counters, err)
	}
	r.expect(true, "the held connection", held.reply())
	r.expect(false, "a denied packet", r.call(0, 1, 0, udp, 80))
	r.wait(2 * time.Minute)
	next := r.call(0, 0, 1, udp, 80)
	r.expect(true, "a flow after the others have expired", next, next.reply())
}

// fragment returns a part of a datagram. The first holds the UDP header.
func fragment(c call, id, offset uint16, more bool) []byte {
	protocol, content := c.Segment()
	from, to := c.From.Addr(), c.To.Addr()
	if from.Is6() {
		header := binary.BigEndian.AppendUint16([]byte{byte(protocol), 0}, offset|map[bool]uint16{true: 1}[more])
		return policytest.Frame(from, to, layers.IPProtocolIPv6Fragment, slices.Concat(binary.BigEndian.AppendUint32(header, uint32(id)), content))
	}
	frame := policytest.Frame(from, to, protocol, content)
	binary.BigEndian.PutUint16(frame[ipv4Flags-2:], id)
	binary.BigEndian.PutUint16(frame[ipv4Flags:], offset/8|map[bool]uint16{true: 0x2000}[more])
	return frame
}

func TestFragmentsFollowTheirFirst(t *testing.T) {
	bothFamilies(t, func(t *testing.T, family int) {
		r := newRig(t).with(openTo80)
		allowed, denied := r.call(family, 1, 0, udp, 80), r.call(family, 1, 0, udp, 81)
		for id := range uint16(2 * smallLimits.Datagrams) {
			for _, c := range []call{allowed, denied} {
				// The last overtakes the one before it.
				for _, part := range [][]byte{fragment(c, id, 0, true), fragment(c, id, 64, false), fragment(c, id, 32, true)} {
					if r.carries(1, 0, part) != (c == allowed) {
						t.Fatalf("a fragment of datagram %d to %s passes: %t", id, c.To, c != allowed)
					}
				}
			}
		}
		if r.carries(1, 0, fragment(allowed, 99, 32, false)) || !r.carries(1, 2, fragment(r.call(family, 1, 2, udp, 80), 99, 32, false)) {
			t.Error("a fragment with no first must reach just the pods that are not isolated")
		}
	})
}

func icmp(family, from, to int, kind [2]byte, rest []byte) []byte {
	protocol := []layers.IPProtocol{layers.IPProtocolICMPv4, layers.IPProtocolICMPv6}[family]
	return policytest.Frame(policytest.Addrs(from)[family], policytest.Addrs(to)[family], protocol, append([]byte{kind[family], 0, 0, 0}, rest...))
}

func TestICMPPassesAsAReplyOnly(t *testing.T) {
	bothFamilies(t, func(t *testing.T, family int) {
		r := newRig(t).with(openTo80)
		echo, answer, tooBig, id := [2]byte{8, 128}, [2]byte{0, 129}, [2]byte{3, 2}, []byte{0, 7, 0, 1}
		complaint := func(frame []byte) []byte {
			return icmp(family, stranger, 0, tooBig, append(make([]byte, 4), frame[ethernet:]...))
		}
		c, ping := r.call(family, 0, 1, tcp, 80), icmp(family, 0, 1, echo, id)
		for _, sent := range []bool{false, true} {
			for what, frame := range map[string][]byte{"an error": complaint(c.Frame()), "an answer": icmp(family, 1, 0, answer, id), "an error about a ping": complaint(ping)} {
				if r.carries(stranger, 0, frame) != sent {
					t.Errorf("%s passes: %t, when the pod has asked: %t", what, !sent, sent)
				}
			}
			if !r.passes(c) || !r.carries(0, 1, ping) {
				t.Fatal("the pod cannot send")
			}
		}
		if r.carries(1, 0, icmp(family, 1, 0, echo, id)) {
			t.Error("a ping passed rules that name ports")
		}
		r.with(`{ingress: [{}]}`)
		if !r.carries(1, 0, icmp(family, 1, 0, echo, id)) {
			t.Error("a rule that names no port did not allow a ping")
		}
	})
}

func TestWhatCannotBeReadDoesNotReachAnIsolatedPod(t *testing.T) {
	r := newRig(t).with(openTo80)
	c := r.call(1, 1, 0, tcp, 80)
	protocol, segment := c.Segment()
	behind := func(kind layers.IPProtocol, headers int, segmentsLeft byte) []byte {
		content, next := segment, protocol
		for range headers {
			content, next = append([]byte{byte(next), 0, 0, segmentsLeft, 0, 0, 0, 0}, content...), kind
		}
		return policytest.Frame(c.From.Addr(), c.To.Addr(), next, content)
	}
	if !r.carries(1, 0, behind(layers.IPProtocolIPv6Destination, 2, 0)) {
		t.Error("two extension headers hid an allowed port")
	}
	for what, frame := range map[string][]byte{
		"many extension headers": behind(layers.IPProtocolIPv6Destination, 12, 0),
		"a source route":         behind(layers.IPProtocolIPv6Routing, 1, 1),
		"a short TCP header":     policytest.Frame(c.From.Addr(), c.To.Addr(), protocol, segment[:8]),
		"a mapped source":        policytest.Frame(netip.MustParseAddr("::ffff:198.19.0.1"), c.To.Addr(), protocol, segment),
	} {
		if r.carries(1, 0, frame) {
			t.Errorf("a packet with %s passed", what)
		}
	}
}

func TestAnIsolatedPodWaitsForTheProxy(t *testing.T) {
	r := newRig(t).with(`{policyTypes: [Egress], egress: [{}]}`)
	r.check(r.datapath.SetNode(kernel.Node{Devices: []kernel.Device{{Index: loopback}, {Index: firstDevice}}}))
	r.expect(true, "from a device that the proxy serves", r.call(0, 0, 1, tcp, 80))
	r.expect(false, "from one whose packets may yet be translated", r.call(0, 2, 1, tcp, 80))
}

// behindProxy has pod 0 call a Service whose backend is pod 1, unseen by policy. It returns what policy would see of the flow.
func (r *rig) behindProxy(family int) (request, reply call) {
	request = r.call(family, 0, 1, udp, 80)
	sent := request
	sent.To = netip.AddrPortFrom(policytest.Addrs(stranger)[family], 80)
	pool := plan.Pool{Active: []plan.Backend{{Addr: request.To}}}
	r.check(r.datapath.Put(plan.Put{Frontend: plan.Frontend{Addr: sent.To, Protocol: plan.UDP}, Entry: plan.Entry{Inside: pool, Outside: pool}}))
	r.check(r.datapath.Commit())
	_, _, err := r.datapath.Run(firstDevice, sent.Frame())
	r.check(err)
	return request, sent.reply()
}

func TestAReplyToAnUnseenRequestOpensNothing(t *testing.T) {
	bothFamilies(t, func(t *testing.T, family int) {
		r := newRig(t).with()
		request, reply := r.behindProxy(family)
		r.expect(true, "with no policy", reply, request)
		r.with(shutOut).expect(false, "once the client may not send", request, reply)

		_, reply = r.behindProxy(family)
		r.expect(false, "a first reply to a client that may not send", reply)

		r = newRig(t).with(shutIn)
		request, reply = r.behindProxy(family)
		r.expect(false, "a reply on the proxy's word alone", reply)
		r.expect(true, "once the client has spoken", request, reply)
	})
}
