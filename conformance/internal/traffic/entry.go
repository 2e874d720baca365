package traffic

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Forwarded records the node to which a load balancer has sent an Ethernet frame, as the entry of the frame's probe.
// The start of the frame is enough. It is for the transport to call, while that holds its lock.
func (e *Engine) Forwarded(frame []byte, node string) {
	f, seq, opens := e.probeIn(frame)
	if f == nil || f.closed {
		return
	}
	switch p := &f.record.Probes[seq]; {
	case p.Entry == "":
		p.Entry, p.Entered = node, e.transport.Now()
	case opens && node != cmp.Or(p.Reentry, p.Entry):
		p.Reentry, p.Reentered = node, e.transport.Now()
		// The second node is judged as if it had got a new connection, and so gets as long to answer.
		if i := slices.IndexFunc(f.flights, func(fl flight) bool { return fl.seq == seq }); i >= 0 {
			f.flights[i].since = e.transport.Uptime()
		}
	}
}

// probeIn returns the probe whose request or SYN the frame carries, if any.
func (e *Engine) probeIn(frame []byte) (f *Flow, seq int, opens bool) {
	if at := bytes.Index(frame, []byte(magic)); at >= 0 {
		if m, ok := decode(frame[at:]); ok && e.flowOf(m) != nil {
			return e.flowOf(m), m.seq, false
		}
	}
	from, to, ok := e.frames.syn(frame)
	if !ok {
		return nil, 0, false
	}
	for _, f := range e.flows {
		if f.closed || f.record.Client != from.Addr() || f.record.Addr != to || f.record.To.Protocol != timeline.TCP {
			continue
		}
		for _, fl := range f.flights {
			if fl.via.port == from.Port() {
				return f, fl.seq, true
			}
		}
	}
	return nil, 0, false
}

// frameReader reads headers without allocating.
type frameReader struct {
	parser  *gopacket.DecodingLayerParser
	decoded []gopacket.LayerType
	ipv4    layers.IPv4
	ipv6    layers.IPv6
	tcp     layers.TCP
}

// syn returns the two ends of the TCP connection that a frame opens, if it does.
func (r *frameReader) syn(frame []byte) (from, to netip.AddrPort, ok bool) {
	if r.parser == nil {
		r.parser = gopacket.NewDecodingLayerParser(layers.LayerTypeEthernet, &layers.Ethernet{}, &r.ipv4, &r.ipv6, &layers.IPv6ExtensionSkipper{}, &r.tcp)
	}
	_ = r.parser.DecodeLayers(frame, &r.decoded) // it stops at what is no TCP
	if !slices.Contains(r.decoded, layers.LayerTypeTCP) || !r.tcp.SYN {
		return from, to, false
	}
	source, destination := r.ipv6.SrcIP, r.ipv6.DstIP
	if slices.Contains(r.decoded, layers.LayerTypeIPv4) {
		source, destination = r.ipv4.SrcIP, r.ipv4.DstIP
	}
	fromAddr, _ := netip.AddrFromSlice(source)
	toAddr, _ := netip.AddrFromSlice(destination)
	return netip.AddrPortFrom(fromAddr, uint16(r.tcp.SrcPort)), netip.AddrPortFrom(toAddr, uint16(r.tcp.DstPort)), true
}
