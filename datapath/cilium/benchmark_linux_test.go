package cilium

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"os"
	"slices"
	"testing"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/datapath/cilium/ciliumtest"
	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/plan"
	"github.com/throughline/throughline/datapath/internal/timing"
	"github.com/throughline/throughline/topology/network"
)

// These benchmarks time the native ingress and egress programs together, and cil_from_netdev if this variable names a folder of objects.
// An outside client sends TCP to a node port whose backends are on another node, so both addresses and ports change.
// Cilium's ends in a redirect, and has by then looked the route up, which ours leaves to the kernel.
const objectsVariable = "THROUGHLINE_CILIUM"

func BenchmarkEstablishedPacket(b *testing.B) {
	n := newNodePort(b, ipv4)
	n.report(b, 201, 2000, n.established, os.Getenv(objectsVariable))
}

// The driver serves no IPv6, so this one has no peer.
func BenchmarkEstablishedIPv6Packet(b *testing.B) {
	n := newNodePort(b, ipv6)
	n.report(b, 201, 2000, n.established, "")
}

// The flows stay, and there are too few to fill any map. They all come from one client, on ports that Cilium's NAT can keep.
func BenchmarkFirstPacket(b *testing.B) {
	n := newNodePort(b, ipv4)
	n.report(b, 61, 400, n.first, os.Getenv(objectsVariable))
}

// Cilium's tables of flows are always preallocated.
func BenchmarkFirstPacketPreallocated(b *testing.B) {
	n := newNodePort(b, ipv4)
	n.preallocate = true
	n.report(b, 61, 400, n.first, os.Getenv(objectsVariable))
}

func TestTimingConfirmsThePath(t *testing.T) {
	n := newNodePort(t, ipv4)
	proxies := []proxy{n.native(), n.cilium(ciliumtest.Folder(t, ciliumtest.Object(17)))}
	for _, path := range []path{n.established, n.first} {
		result, err := n.compare(3, 20, path, proxies)
		check(t, err)
		if len(result.Subjects) != 2 || len(result.Subjects[1]) != 3 || slices.Min(result.Subjects[1]) <= 0 {
			t.Errorf("three rounds of two programs gave %v", result)
		}
	}
	for _, p := range proxies {
		// The flows are open by now.
		_, err := n.compare(3, 20, n.first, []proxy{p})
		refused(t, err, "packets opened 0 flows")

		_, err = n.compare(3, 20, func(p proxy) (timing.Subject, error) {
			return n.subject(p, timing.Segment{From: n.client, To: netip.AddrPortFrom(n.frontend.Addr(), 9), SYN: true}, true)
		}, []proxy{p})
		refused(t, err, p.Name+map[bool]string{false: ": its verdict is", true: ": a packet came out as"}[p.second != nil])
	}
}

// The indexes of the families in a host's addresses.
const (
	ipv4 = iota
	ipv6
)

// nodePort is a node with a route to its node port's backends.
type nodePort struct {
	t                testing.TB
	network          *network.Network
	node             *network.Host
	client, frontend netip.AddrPort
	entry            plan.Entry
	preallocate      bool
}

func newNodePort(t testing.TB, family int) *nodePort {
	net, err := network.New(family == ipv6)
	if err != nil {
		t.Fatalf("%v (this needs root)", err)
	}
	node, err1 := net.AddNode()
	other, err2 := net.AddNode()
	check(t, errors.Join(err1, err2))
	t.Cleanup(func() { check(t, errors.Join(net.Remove(node), net.Remove(other))) })
	var pool plan.Pool
	for pod := other.PodRanges[family].Addr().Next(); len(pool.Active) < 16; {
		pod = pod.Next()
		pool.Active = append(pool.Active, plan.Backend{Addr: netip.AddrPortFrom(pod, 8080)})
	}
	return &nodePort{
		t: t, network: net, node: node,
		client: netip.AddrPortFrom(network.NthOutside(1)[family], 32768), frontend: netip.AddrPortFrom(node.Addrs[family], 30080),
		entry: plan.Entry{Owner: plan.Owner{Name: "default/web"}, Kind: plan.NodePort, Inside: pool, Outside: pool},
	}
}

// proxy is a program that serves the node port.
type proxy struct {
	timing.Subject
	snat netip.Addr
	// second is the stage that follows, if there is one.
	second *timing.Subject
	// flows counts those that it has opened.
	flows func() (int, error)
	// translated counts packets. It is nil if the program does not.
	translated func() (int, error)
}

// native opens the datapath as the agent does, but with room for as many flows as the driver gives Cilium, which has two entries for each.
func (n *nodePort) native() proxy {
	config := kernel.Defaults()
	config.BPFFS, config.ClusterCIDRs, config.MaxFlows = privateBPFFS(n.t), network.Pods[:], mapSize/2
	config.PreallocateFlows = n.preallocate
	everywhere := netip.IPv4Unspecified()
	if n.frontend.Addr().Is6() {
		everywhere = netip.IPv6Unspecified()
	}
	d, err := kernel.Open(config, slog.New(slog.DiscardHandler))
	check(n.t, err)
	n.t.Cleanup(func() { check(n.t, d.Close()) })
	check(n.t, n.network.In(n.node, func() error {
		uplink := kernel.Device{Index: n.node.Index, Name: network.Device, Uplink: true}
		frontend := plan.Frontend{Addr: netip.AddrPortFrom(everywhere, n.frontend.Port()), Protocol: plan.TCP}
		return errors.Join(d.SetNode(kernel.Node{Devices: []kernel.Device{uplink}, Addresses: n.node.Addrs, Masquerade: n.node.Addrs}),
			d.Put(plan.Put{Frontend: frontend, Entry: n.entry}), d.Commit(), d.Activate())
	}))
	stage := func(name string, attach ebpf.AttachType) timing.Subject {
		program, err := ebpf.LoadPinnedProgram(config.BPFFS+"/throughline/programs/"+name, nil)
		check(n.t, err)
		n.t.Cleanup(func() { check(n.t, program.Close()) })
		return timing.Subject{Name: "native", Program: program, Attach: attach, Device: n.node.Index, Verdict: math.MaxUint32}
	}
	return proxy{
		Subject: stage("ingress", ebpf.AttachTCXIngress), second: new(stage("egress", ebpf.AttachTCXEgress)), snat: n.frontend.Addr(),
		flows: func() (int, error) {
			counters, err := d.Counters()
			return int(counters.Opened), err
		},
		translated: func() (int, error) {
			counters, err := d.Counters()
			return int(counters.Translated), err
		},
	}
}

// privateBPFFS returns the path of a BPF file system that is mounted nowhere, and ends with the test.
func privateBPFFS(t testing.TB) string {
	context, err := unix.Fsopen("bpf", unix.FSOPEN_CLOEXEC)
	check(t, err)
	check(t, unix.FsconfigCreate(context))
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0)
	check(t, errors.Join(err, unix.Close(context)))
	t.Cleanup(func() { check(t, unix.Close(mount)) })
	return fmt.Sprint("/proc/self/fd/", mount)
}

// cilium loads a folder's objects, and writes the entry in the form that they look up first.
func (n *nodePort) cilium(dir string) proxy {
	traits, err := Examine(dir)
	check(n.t, err)
	o, err := readObjects(dir)
	check(n.t, err)
	l, err := o.load("", n.node.Index, slog.New(slog.DiscardHandler))
	check(n.t, err)
	n.t.Cleanup(l.close)
	table, err := openTable(&l.maps, false)
	check(n.t, err)
	frontend := plan.Frontend{Addr: n.frontend, Protocol: plan.TCP}
	if traits.Rules == Blind {
		frontend.Protocol = plan.Any
	}
	check(n.t, table.put(masterKey(frontend, external), n.entry))
	connections := l.maps.open["ct4"]
	if connections == nil {
		n.t.Fatalf("%s uses no map like cilium_ct4_global", o.host.path)
	}
	return proxy{
		Subject: timing.Subject{Name: dir, Program: l.host.Programs[fromNetdev], Attach: o.host.Programs[fromNetdev].AttachType}, snat: traits.SNAT,
		// A flow has several entries, of which one names the frontend.
		flows: func() (flows int, _ error) {
			var key, value []byte
			entries := connections.Iterate()
			for entries.Next(&key, &value) {
				if frontend := n.frontend.Addr().As4(); [4]byte(key) == frontend || [4]byte(key[4:]) == frontend {
					flows++
				}
			}
			return flows, entries.Err()
		},
	}
}

// path prepares a proxy for the packets that are to be timed.
type path func(proxy) (timing.Subject, error)

func (n *nodePort) first(p proxy) (timing.Subject, error) {
	return n.subject(p, timing.Segment{From: n.client, To: n.frontend, SYN: true}, true)
}

func (n *nodePort) established(p proxy) (timing.Subject, error) {
	seen, err := n.pass(p, timing.Segment{From: n.client, To: n.frontend, SYN: true})
	if err != nil {
		return timing.Subject{}, err
	}
	answer, err := n.pass(p, timing.Segment{From: seen.To, To: seen.From, SYN: true, ACK: true})
	if err != nil {
		return timing.Subject{}, err
	}
	if answer.From != n.frontend || answer.To != n.client {
		return timing.Subject{}, fmt.Errorf("%s: the backend's answer came out as %v", p.Name, answer)
	}
	return n.subject(p, timing.Segment{From: n.client, To: n.frontend, ACK: true}, false)
}

func (n *nodePort) pass(p proxy, in timing.Segment) (timing.Segment, error) {
	frame, err := in.Frame(n.node.MAC)
	p.Device = n.node.Index
	if err == nil {
		frame, err = p.Run(frame)
	}
	if err == nil && p.second != nil {
		frame, err = p.second.Run(frame)
	}
	if err != nil {
		return timing.Segment{}, fmt.Errorf("%s: %w", p.Name, err)
	}
	return timing.Parse(frame)
}

// subject expects every packet to be sent on to a backend under source NAT, and to open a flow only if it is fresh.
func (n *nodePort) subject(p proxy, in timing.Segment, fresh bool) (s timing.Subject, err error) {
	s = p.Subject
	s.Device, s.Fresh, s.Verdict, s.CheckFrame = n.node.Index, fresh, uint32(kernel.Redirected), n.leavesFrom(p.snat)
	if p.second != nil {
		s.Verdict, s.CheckFrame = p.Verdict, n.leavesFrom(n.client.Addr())
	}
	opened, translated := since(p.flows), since(p.translated)
	s.Confirm = func(packets int) error {
		if flows, err := opened(); err != nil || fresh && flows != packets || !fresh && flows != 0 {
			return errors.Join(err, fmt.Errorf("%d packets opened %d flows", packets, flows))
		}
		if translated == nil {
			return nil
		}
		if count, err := translated(); err != nil || count != packets {
			return errors.Join(err, fmt.Errorf("of %d packets, %d were translated", packets, count))
		}
		return nil
	}
	s.Frame, err = in.Frame(n.node.MAC)
	return s, err
}

func (n *nodePort) leavesFrom(source netip.Addr) func([]byte) error {
	return func(frame []byte) error {
		out, err := timing.Parse(frame)
		if err == nil && (out.From.Addr() != source || !slices.Contains(n.entry.Outside.Active, plan.Backend{Addr: out.To})) {
			err = fmt.Errorf("a packet came out as %v", out)
		}
		return err
	}
}

// secondStage is timed on a flow of its own. It does the same for a first packet as for any other.
func (n *nodePort) secondStage(p proxy) (timing.Subject, error) {
	s := *p.second
	s.CheckFrame, s.Confirm = n.leavesFrom(p.snat), func(int) error { return nil }
	frame, err := timing.Segment{From: netip.AddrPortFrom(n.client.Addr().Next(), n.client.Port()), To: n.frontend, SYN: true}.Frame(n.node.MAC)
	if err == nil {
		s.Frame, err = p.Run(frame)
	}
	return s, err
}

// since returns a counter, if there is one, that starts from zero now.
func since(counter func() (int, error)) func() (int, error) {
	if counter == nil {
		return nil
	}
	before, failed := counter()
	return func() (int, error) {
		now, err := counter()
		return now - before, errors.Join(failed, err)
	}
}

func (n *nodePort) compare(rounds, packets int, prepare path, proxies []proxy) (result timing.Result, err error) {
	err = n.network.In(n.node, func() (err error) {
		subjects := make([]timing.Subject, len(proxies))
		if proxies[0].second != nil {
			second, err := n.secondStage(proxies[0])
			if err != nil {
				return err
			}
			subjects = append(subjects, second)
		}
		for i, p := range proxies {
			if subjects[i], err = prepare(p); err != nil {
				return err
			}
		}
		result, err = timing.Compare(rounds, packets, subjects...)
		if err == nil && len(subjects) > len(proxies) {
			for round, ns := range result.Subjects[len(proxies)] {
				result.Subjects[0][round] += ns - result.Wrapper[round]
			}
			result.Subjects = result.Subjects[:len(proxies)]
		}
		return err
	})
	return result, err
}

func (n *nodePort) report(b *testing.B, rounds, packets int, prepare path, objects string) {
	proxies := []proxy{n.native()}
	if objects != "" {
		proxies = append(proxies, n.cilium(objects))
	}
	result, err := n.compare(rounds, packets, prepare, proxies)
	check(b, err)
	result.Report(b)
}
