package wire_test

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/datapath"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
)

// tamper is a node's programs, which do to each frame whatever the test wants.
type tamper func([]byte)

func (t tamper) Ingress(_ int, frame []byte) (datapath.Fate, []byte) {
	t(frame)
	return datapath.Routed, frame
}

func (tamper) Recalled() int { return 0 }

func (tamper) Egress(_, _ int, frame []byte) (datapath.Fate, []byte) { return datapath.Routed, frame }

// echo listens on port 7.
type echo struct{ stream *wire.Stream }

func (echo) Opened()                {}
func (echo) Ended()                 {}
func (e echo) Received(data []byte) { e.stream.Write(data) }

func (echo) Accept(s *wire.Stream) wire.Handler {
	if s.Local.Port() != 7 {
		return nil
	}
	return echo{s}
}

func (echo) Datagram(at, _ netip.AddrPort, payload []byte) ([]byte, bool) {
	if at.Port() != 7 {
		return nil, false
	}
	return payload, true
}

type client struct {
	stream            wire.Stream
	request, received []byte
	refused           bool
}

func (c *client) Opened()              { c.stream.Write(c.request) }
func (c *client) Received(data []byte) { c.received = append(c.received, data...) }
func (c *client) Ended()               { c.refused = true }

type datagramClient struct{ *client }

func (c datagramClient) Received(data []byte, _ netip.AddrPort) { c.client.Received(data) }
func (c datagramClient) Refused()                               { c.Ended() }

// ask sends a request from one pod to another, and says what became of it.
func ask(prefix string, protocol wire.Protocol, port uint16, size int, options bool, hooks tamper) string {
	var clock sim.Clock
	addrs := func(last string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(prefix + last)} }
	node := wire.New(&clock, 1).AddNode(addrs("1"), nil, hooks)
	from, to := node.AddPod(addrs("2")), node.AddPod(addrs("3"))
	to.Serve(echo{})
	local, remote := netip.AddrPortFrom(from.Addrs[0], 40000), netip.AddrPortFrom(to.Addrs[0], port)
	c := &client{request: []byte(strings.Repeat("0123456", size)[:size]), stream: wire.Stream{Protocol: protocol, Local: local, Remote: remote, Options: options}}
	if protocol == wire.UDP {
		s := &wire.Socket{Local: local, Remote: remote, Options: options, Handler: datagramClient{c}}
		from.Bind(s)
		s.Send(remote, c.request)
	} else {
		from.Dial(&c.stream, c)
	}
	switch clock.Advance(time.Second); {
	case c.refused:
		return "refused"
	case bytes.Equal(c.received, c.request):
		return "answered"
	case c.received == nil:
		return "lost"
	}
	return "corrupt"
}

func TestEachProtocolAnswersRefusesAndDropsWhatWasSpoiled(t *testing.T) {
	sound := func([]byte) {}
	for _, prefix := range []string{"198.19.0.", "2001:db8::"} {
		for _, protocol := range []wire.Protocol{wire.TCP, wire.UDP, wire.SCTP} {
			for want, got := range map[string]string{
				"answered": ask(prefix, protocol, 7, 5001, true, sound),
				"refused":  ask(prefix, protocol, 8, 100, false, sound),
				"lost":     ask(prefix, protocol, 7, 100, false, func(frame []byte) { frame[len(frame)-1]++ }),
			} {
				if got != want {
					t.Errorf("%s, protocol %d: %s, want %s", prefix, protocol, got, want)
				}
			}
		}
	}
}

func TestAnotherImplementationReadsTheFramesAndTheirChecksums(t *testing.T) {
	for _, prefix := range []string{"198.19.0.", "2001:db8::"} {
		for _, protocol := range []wire.Protocol{wire.TCP, wire.UDP} {
			frames := 0
			ask(prefix, protocol, 7, 101, false, func(frame []byte) {
				frames++
				packet := gopacket.NewPacket(frame, layers.LayerTypeEthernet, gopacket.Default)
				transport, ok := packet.TransportLayer().(interface {
					SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
				})
				if !ok || transport.SetNetworkLayerForChecksum(packet.NetworkLayer()) != nil {
					t.Fatalf("cannot read %s", packet)
				}
				if err, wrong := packet.VerifyChecksums(); err != nil || len(wrong) > 0 {
					t.Errorf("%v, %v in %s", err, wrong, packet)
				}
			})
			if frames < 2 {
				t.Errorf("%d frames passed the node", frames)
			}
		}
	}
}
