package fleet

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// The first Services are programmed into the real balancer, and have the flows.
	sampled = 20
	// Each connection sends this often.
	sendEvery, sweepEvery = time.Minute, time.Hour
)

// sample is the connections that are held through the real balancer. Its methods take nil for none.
type sample struct {
	*balancer.Balancer
	r     *run
	flows []flow
	// names has every node that has been a member, and left when one was last detached from a Service.
	names  map[balancer.MAC]string
	left   map[membership]time.Duration
	opened uint64
	err    error
}

type membership struct {
	service int
	node    string
}

type flow struct {
	service *service
	// frame is the connection's next, or nil before it is opened.
	frame []byte
	node  string
	sent  time.Duration
}

func newSample(r *run) (*sample, error) {
	if r.Flows == 0 {
		return nil, nil
	}
	// There is room for the connections that have ended, until a sweep.
	b, err := balancer.Load(balancer.Config{Seed: r.Seed, MaxFlows: uint32(16*r.Flows + 1024), MaxServices: sampled, ManualClock: true})
	if err != nil {
		return nil, fmt.Errorf("%w; flows need root on Linux, and a run with none does not", err)
	}
	s := &sample{Balancer: b, r: r, names: map[balancer.MAC]string{}, left: map[membership]time.Duration{}}
	for i := range r.Flows {
		s.flows = append(s.flows, flow{service: r.cluster.services[i%min(sampled, r.Services)]})
	}
	// Traffic begins once the first wave has filled the balancers.
	r.clock.After(wave-sendEvery/2, func() { r.every(sendEvery, s.sendAll) })
	r.every(sweepEvery, func() {
		_, err := s.Sweep()
		s.fail(err)
	})
	return s, r.cloud.Connect(s, s.machineOf)
}

func (s *sample) machineOf(e cloudapi.Endpoint) (balancer.MAC, bool) {
	address := e.IPv6.As16()
	mac := balancer.MAC{2, 0, 0, address[13], address[14], address[15]}
	s.names[mac] = e.Node
	return mac, true
}

// Put passes on only the sampled Services.
func (s *sample) Put(spec balancer.Service) error {
	first := s.r.cluster.services[:min(sampled, s.r.Services)]
	i := slices.IndexFunc(first, func(one *service) bool { return one.address() == spec.Frontends[0].Addr.Addr() })
	if i < 0 {
		return nil
	}
	s.r.judge.of[i].left = func(node string) { s.left[membership{i, node}] = s.r.clock.Now() }
	return s.Balancer.Put(spec)
}

func (s *sample) fail(err error) { s.err = cmp.Or(s.err, err) }

func (s *sample) failure() error {
	if s == nil {
		return nil
	}
	return s.err
}

func (s *sample) setClock() {
	if s != nil {
		s.fail(s.SetClock(s.r.clock.Now()))
	}
}

func (s *sample) close() error {
	if s == nil {
		return nil
	}
	return s.Close()
}

func (s *sample) sendAll() {
	s.setClock()
	for i := range s.flows {
		if f := &s.flows[i]; f.frame == nil || !s.goesOn(f) {
			s.open(f)
		}
	}
}

// forward returns the node that the balancer chose, or nothing.
func (s *sample) forward(frame []byte) string {
	s.r.Result.Packets++
	verdict, out, err := s.Run(frame)
	s.fail(err)
	if verdict != balancer.Forwarded {
		return ""
	}
	return s.names[balancer.MAC(out)]
}

func (s *sample) open(f *flow) {
	s.opened++
	f.node, f.sent, f.frame = s.forward(s.segment(f.service, true)), s.r.clock.Now(), s.segment(f.service, false)
	switch l := s.r.judge.of[f.service.number]; {
	case f.node == "":
		f.frame = nil
		s.r.violate(timeline.Availability, "a new connection to %s reached no node", f.service.name)
	case !l.members[f.node]:
		s.r.violate(timeline.Membership, "a new connection to %s went to %s, which is no member", f.service.name, f.node)
	}
}

// goesOn sends a packet of a held connection, and reports whether that is still on its node.
func (s *sample) goesOn(f *flow) bool {
	now, before := s.r.clock.Now(), f.sent
	left, detached := s.left[membership{f.service.number, f.node}]
	drained := left + neg.Defaults().TCPDrain
	node := s.forward(f.frame)
	switch f.sent = now; {
	case node != f.node && detached && drained > before && drained <= now:
		s.r.Result.Ended++
	case node != f.node:
		s.r.violate(timeline.Continuity, "a connection to %s moved from %s, which could have kept it, to %q", f.service.name, f.node, node)
	case !s.r.judge.of[f.service.number].members[node] && drained < now:
		s.r.violate(timeline.Convergence, "a connection to %s still goes to %s, whose drain is over", f.service.name, node)
	}
	return node == f.node
}

// segment returns a frame of the connection that was opened last, which has an address and port of its own.
func (s *sample) segment(to *service, opens bool) []byte {
	client := [4]byte{198, 19}
	binary.BigEndian.PutUint16(client[2:], uint16(s.opened>>15))
	buffer := gopacket.NewSerializeBuffer()
	s.fail(gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true},
		&layers.Ethernet{SrcMAC: []byte{2, 1, 0, 0, 0, 0}, DstMAC: []byte{2, 2, 0, 0, 0, 0}, EthernetType: layers.EthernetTypeIPv4},
		&layers.IPv4{Version: 4, TTL: 64, Protocol: layers.IPProtocolTCP, SrcIP: netip.AddrFrom4(client).AsSlice(), DstIP: to.address().AsSlice()},
		&layers.TCP{SrcPort: layers.TCPPort(1<<15 | s.opened), DstPort: port, SYN: opens, ACK: !opens}))
	return buffer.Bytes()
}
