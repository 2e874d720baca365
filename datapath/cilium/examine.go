package cilium

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// Rules say how a version keys its Services.
type Rules string

// The rules.
const (
	// Blind is up to 1.16: every entry is ANY, and one that has a protocol is deleted and made anew.
	Blind Rules = "blind"
	// KeepAny is 1.17: an ANY entry stays, and a new entry has a protocol.
	KeepAny Rules = "keep-any"
	// Migrate is from 1.18 on: an ANY entry hands its IDs to entries that have a protocol.
	Migrate Rules = "migrate"
)

var keyings = map[Rules]plan.Keying{Blind: plan.Blind, KeepAny: plan.KeepAny, Migrate: plan.ByProtocol}

// Traits are what a pair of objects was found to do.
type Traits struct {
	// Version is the range of releases that behave so.
	Version string
	Rules   Rules
	// SNAT is the source of what the programs send to another node's backend.
	SNAT netip.Addr
	// NarrowNAT means that the ports for source NAT end below 65535, where an agent would have them end.
	NarrowNAT bool
	// The rest are compiled in or out.
	Affinity, SourceRanges, Fragments, Reject bool
}

// Examine checks the objects in a folder, loads them, and learns their traits from
// packets that it has the kernel run them on. It attaches, pins and sends nothing.
func Examine(dir string) (Traits, error) {
	o, err := readObjects(dir)
	if err != nil {
		return Traits{}, err
	}
	const loopback = 1 // trial packets arrive there
	l, err := o.load("", loopback, slog.Default())
	if err != nil {
		return Traits{}, err
	}
	defer l.close()
	t := Traits{
		Affinity: o.host.uses(matchesMap) && o.socket.uses(matchesMap), SourceRanges: o.host.uses(rangesMap),
		Fragments: o.host.uses(fragmentsMap), Reject: o.host.Programs[refusal] != nil,
	}
	if err := l.tryOut(&t, o.host.tagged); err != nil {
		return Traits{}, fmt.Errorf("%s: %w", o.host.path, err)
	}
	return t, nil
}

// The addresses of trial packets.
var (
	trialClient   = netip.MustParseAddrPort("203.0.113.201:65534") // source NAT keeps a port that is in its range
	trialFrontend = netip.MustParseAddr("203.0.113.202")
	trialBackend  = netip.MustParseAddr("203.0.113.203")
)

func (l *loaded) tryOut(t *Traits, tagged bool) error {
	table, err := openTable(&l.maps, false)
	if err != nil {
		return err
	}
	byAny, err1 := l.try(table, 1, plan.Any, false)
	byProtocol, err2 := l.try(table, 2, plan.UDP, false)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	served, form := byProtocol, plan.UDP
	switch {
	case !byAny.translated && !byProtocol.translated:
		return errors.New("a trial packet for a Service was not sent to its backend: the NodePort path must be built in, with random selection and no DSR")
	case !byProtocol.translated:
		t.Version, t.Rules, served, form = "1.16 or no proto-diff", Blind, byAny, plan.Any
	case !byAny.translated:
		t.Version, t.Rules = "1.19 or later", Migrate
	case tagged:
		t.Version, t.Rules = "1.18", Migrate
	default:
		t.Version, t.Rules = "1.17", KeepAny
	}
	t.SNAT, t.NarrowNAT = served.source.Addr(), served.source.Port() != trialClient.Port()
	if t.SNAT == trialClient.Addr() {
		return errors.New("a trial packet for another node's backend kept its source: the object must be built for source NAT, not DSR")
	}
	local, err := l.try(table, 3, form, true)
	if err == nil && !local.passed {
		return errors.New("a trial packet for a local backend was not left to the kernel: the object must be built without ENABLE_HOST_ROUTING, which needs bpf_lxc.o")
	}
	return err
}

// outcome is what became of a trial packet.
type outcome struct {
	translated, passed bool
	source             netip.AddrPort
}

// try writes a Service in the given form, and runs the ingress program on a datagram for it.
func (l *loaded) try(t *table, port uint16, form plan.Protocol, local bool) (outcome, error) {
	frontend := plan.Frontend{Addr: netip.AddrPortFrom(trialFrontend, port), Protocol: form}
	pool := plan.Pool{Active: []plan.Backend{{Addr: netip.AddrPortFrom(trialBackend, port), Local: local}}}
	if err := t.put(masterKey(frontend, external), plan.Entry{Kind: plan.LoadBalancer, Inside: pool, Outside: pool}); err != nil {
		return outcome{}, err
	}
	in := datagram(trialClient, frontend.Addr)
	run := ebpf.RunOptions{Data: in, DataOut: make([]byte, len(in)+256)}
	verdict, err := l.host.Programs[fromNetdev].Run(&run)
	if err != nil {
		return outcome{}, fmt.Errorf("run %s on a trial packet: %w", fromNetdev, err)
	}
	// Whether this machine has a route for the packet is decided after it has been rewritten.
	const atSource, atDestination, atPorts = 26, 30, 34
	out := run.DataOut[:len(in)]
	return outcome{
		translated: [4]byte(out[atDestination:]) == trialBackend.As4(), passed: verdict == 0,
		source: endpoint{[4]byte(out[atSource:]), be16(out[atPorts:])}.addr(),
	}, nil
}

// datagram returns a frame without checksums, which the programs mend but never verify.
func datagram(from, to netip.AddrPort) []byte {
	const payload = 32
	frame := slices.Concat(make([]byte, 12), []byte{0x08, 0, 0x45, 0, 0, 20 + 8 + payload, 0, 0, 0, 0, 64, byte(plan.UDP), 0, 0},
		from.Addr().AsSlice(), to.Addr().AsSlice())
	for _, word := range []uint16{from.Port(), to.Port(), 8 + payload, 0} {
		frame = binary.BigEndian.AppendUint16(frame, word)
	}
	return append(frame, make([]byte, payload)...)
}
