package probe

import (
	"bytes"
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// mostFrames bounds one reading of an exit. Only the loop's own probes fill it, so it runs dry long before.
const mostFrames = 1 << 20

// exit is where a load balancer's frames leave it, which shows the node that it chose.
type exit struct {
	fd int
	// nodes is by Ethernet address.
	nodes map[[6]byte]string
	// frame holds the headers and the start of a payload.
	frame [256]byte

	parser  *gopacket.DecodingLayerParser
	decoded []gopacket.LayerType
	ipv4    layers.IPv4
	ipv6    layers.IPv6
	tcp     layers.TCP
}

// Follow takes over a packet socket that gets every frame that a load balancer
// sends, and from then on records the entry of each probe that passes.
func (e *Engine) Follow(fd int, nodes map[[6]byte]string) {
	x := &exit{fd: fd, nodes: nodes}
	x.parser = gopacket.NewDecodingLayerParser(layers.LayerTypeEthernet, &layers.Ethernet{}, &x.ipv4, &x.ipv6, &layers.IPv6ExtensionSkipper{}, &x.tcp)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.exits = append(e.exits, x)
	e.watch(fd, unix.EPOLLIN, func(uint32) { e.readExits() })
}

// readExits catches up with the balancers. A probe's frame is there before its outcome can be.
func (e *Engine) readExits() {
	for _, x := range e.exits {
		for range mostFrames {
			n, _, err := receive(x.fd, x.frame[:])
			if err != nil {
				break
			}
			if p := e.probeIn(x, x.frame[:n]); p != nil && p.Entry == "" {
				p.Entry, p.Entered = x.nodes[[6]byte(x.frame[:])], e.now()
			}
		}
	}
}

// probeIn returns the probe whose request or SYN the frame carries, or nil.
func (e *Engine) probeIn(x *exit, frame []byte) *history.Probe {
	if at := bytes.Index(frame, []byte(magic)); at >= 0 {
		if m, ok := decode(frame[at:]); ok && m.flow < len(e.flows) && m.seq < len(e.flows[m.flow].record.Probes) {
			return &e.flows[m.flow].record.Probes[m.seq]
		}
	}
	_ = x.parser.DecodeLayers(frame, &x.decoded) // it stops at what is no TCP
	if !slices.Contains(x.decoded, layers.LayerTypeTCP) || !x.tcp.SYN {
		return nil
	}
	source, destination := x.ipv6.SrcIP, x.ipv6.DstIP
	if slices.Contains(x.decoded, layers.LayerTypeIPv4) {
		source, destination = x.ipv4.SrcIP, x.ipv4.DstIP
	}
	from, _ := netip.AddrFromSlice(source)
	to, _ := netip.AddrFromSlice(destination)
	for _, f := range e.running {
		if f.record.Client != from || f.record.Addr != netip.AddrPortFrom(to, uint16(x.tcp.DstPort)) || f.record.To.Protocol != timeline.TCP {
			continue
		}
		for _, fl := range f.flights {
			if fl.via.sourcePort() == uint16(x.tcp.SrcPort) {
				return &f.record.Probes[fl.seq]
			}
		}
	}
	return nil
}
