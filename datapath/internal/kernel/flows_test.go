package kernel

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/throughline/throughline/datapath/internal/plan"
)

func inBothFamilies(t *testing.T, test func(t *testing.T, r *rig, f family), edits ...func(*Config)) {
	for f, name := range map[family]string{4: "IPv4", 6: "IPv6"} {
		t.Run(name, func(t *testing.T) { test(t, newRig(t, edits...), f) })
	}
}

// spread opens flows from so many ports, and returns what the backends saw, by port.
func (r *rig) spread(f family, protocol plan.Protocol, first, count int) map[int]packet {
	seen := map[int]packet{}
	for port := first; port < first+count; port++ {
		seen[port] = r.connect(podNet, f.request(protocol, port))
	}
	return seen
}

func (r *rig) expectBackends(seen map[int]packet, pool plan.Pool) {
	r.t.Helper()
	var got plan.Pool
	for _, p := range seen {
		got.Active = append(got.Active, plan.Backend{Addr: p.dst})
	}
	if got = got.Normalized(); !slices.Equal(got.Active, pool.Active) {
		r.t.Fatalf("flows reached %v, not %v", got.Active, pool.Active)
	}
}

func TestGenerationsDifferInTheirLookup(t *testing.T) {
	f := family(4)
	for _, c := range []struct {
		generation Generation
		protoDiff  bool
		tcp, udp   netip.AddrPort
	}{
		{V1, true, f.at(pods, 1, 8080), f.at(pods, 1, 8080)},
		{V2, true, f.at(pods, 2, 8080), f.at(pods, 1, 8080)},
		{V2, false, f.at(pods, 1, 8080), f.at(pods, 1, 8080)},
		{V3, true, f.at(pods, 2, 8080), f.vip()},
		{V3, false, f.at(pods, 1, 8080), f.at(pods, 1, 8080)},
	} {
		r := newRig(t, func(config *Config) { config.Generation, config.ProtoDiff = c.generation, c.protoDiff })
		r.check(r.Put(plan.Put{Frontend: plan.Frontend{Addr: f.vip(), Protocol: plan.Any}, Entry: entryOf(f.pool(1))}))
		r.check(r.Put(plan.Put{Frontend: plan.Frontend{Addr: f.vip(), Protocol: plan.TCP}, Entry: entryOf(f.pool(2))}))
		if tcp, udp := r.pass(podNet, f.request(plan.TCP, 1000)), r.pass(podNet, f.request(plan.UDP, 1000)); tcp.dst != c.tcp || udp.dst != c.udp {
			t.Errorf("%v: TCP went to %s and UDP to %s", c, tcp.dst, udp.dst)
		}
	}
}

func TestOnlyUDPLeavesABackendAndOnlyOneThatLeft(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1, 2, 3)))
		held := map[plan.Protocol]map[int]packet{}
		for _, protocol := range protocols {
			held[protocol] = r.spread(f, protocol, 1000, 60)
			r.expectBackends(held[protocol], f.pool(1, 2, 3))
		}
		next := f.pool(3, 4)
		next.Draining = f.pool(2).Active
		r.serve(f.vip(), entryOf(next))
		for protocol, flows := range held {
			for port, before := range flows {
				request := f.request(protocol, port).with("A")
				after := r.pass(podNet, request)
				mustMove := protocol == plan.UDP && before.dst == f.at(pods, 1, 8080)
				if moved := after.dst != before.dst; moved != mustMove || moved && !slices.Contains(next.Active, plan.Backend{Addr: after.dst}) {
					t.Fatalf("%v went from %s to %s", request, before.dst, after.dst)
				}
				// The old backend's last answer still comes from the Service.
				r.expect(uplink, before.answer(), request.answer())
				r.exchange(podNet, request, after)
			}
			r.expectBackends(r.spread(f, protocol, 2000, 60), next)
		}
		r.wait(11 * time.Second)
		r.expectFlows(2 * 3 * 60)

		r.check(r.Delete(plan.Frontend{Addr: f.vip(), Protocol: plan.UDP}))
		r.check(r.Commit())
		r.expect(podNet, f.request(plan.UDP, 1000), f.request(plan.UDP, 1000))
	})
}

func TestAReusedPortIsANewConnection(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		request := f.request(plan.TCP, 1000)
		for n, end := range []func(seen packet){
			func(packet) {},
			func(packet) { r.pass(podNet, request.with("R")) },
			func(seen packet) {
				r.pass(podNet, request.with("FA"))
				r.pass(uplink, seen.answer().with("FA"))
			},
			func(packet) { r.pass(podNet, request.with("R")) },
		} {
			r.serve(f.vip(), entryOf(f.pool(n+1)))
			seen := r.connect(podNet, request)
			if seen.dst != f.at(pods, n+1, 8080) {
				t.Fatalf("connection %d reached %s", n, seen.dst)
			}
			r.expectFlows(1)
			end(seen)
		}
	})
}

func TestFlowsThatWouldCollideGetTheirOwnPorts(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1)))
		r.serve(f.at(vips, 2, 80), entryOf(f.pool(1)))
		type flow struct {
			device        int
			request, seen packet
		}
		flows := map[netip.AddrPort]flow{}
		open := func(device int, src, dst netip.AddrPort) {
			request := f.request(plan.UDP, 0).between(src, dst)
			seen := r.pass(device, request)
			port := seen.src.Port()
			if other, taken := flows[seen.src]; taken || seen.src != src && (port < 1024 || port >= 30000 && port < 61000) {
				t.Fatalf("%v became %v, beside %v", request, seen, other.request)
			}
			flows[seen.src] = flow{device, request, seen}
		}
		open(podNet, f.at(pods, 200, 1000), f.vip())
		open(podNet, f.at(pods, 200, 1000), f.at(vips, 2, 80))
		open(podNet, f.at(pods, 1, 8080), f.vip())
		// More than fit above the ephemeral range.
		for i := range 5000 {
			open(uplink, f.at(outsiders, 1+i%2, 1000+i/2), f.vip())
		}
		for _, flow := range flows {
			r.expect(uplink, flow.seen.answer(), flow.request.answer())
		}
	}, func(c *Config) { c.MaxFlows = 8192 })
}

func TestFlowsExpireWhenBothDirectionsAreIdle(t *testing.T) {
	r, f := newRig(t), family(4)
	r.serve(f.vip(), entryOf(f.pool(1)))
	for _, c := range []struct {
		protocol plan.Protocol
		// script alternates between the client's flags and the backend's.
		script  []string
		timeout time.Duration
	}{
		{plan.UDP, []string{""}, time.Minute},
		{plan.TCP, []string{"S", "SA"}, time.Minute},
		{plan.TCP, []string{"S", "SA", "A"}, 24 * time.Hour},
		{plan.TCP, []string{"S", "SA", "FA", "A"}, time.Hour},
		{plan.TCP, []string{"S", "SA", "FA", "FA", "A"}, 10 * time.Second},
		{plan.TCP, []string{"S", "RA"}, 10 * time.Second},
		{plan.TCP, []string{"S", "SA", "A", "R", "A"}, 24 * time.Hour},
		{plan.SCTP, []string{"S", "", ""}, 210 * time.Second},
		{plan.SCTP, []string{"S", "R"}, 10 * time.Second},
	} {
		t.Log(c)
		request := f.request(c.protocol, 1000)
		seen := request.between(request.src, f.at(pods, 1, 8080))
		for i, flags := range c.script {
			if i%2 == 0 {
				r.expect(podNet, request.with(flags), seen)
			} else {
				r.expect(uplink, seen.answer().with(flags), request.answer())
			}
		}
		r.wait(c.timeout)
		r.expectFlows(1)
		r.wait(1)
		r.expectFlows(0)
	}
	request := f.request(plan.UDP, 1000)
	seen := r.connect(podNet, request)
	for range 3 {
		r.wait(time.Minute)
		r.expect(uplink, seen.answer(), request.answer())
		r.expectFlows(1)
	}
	r.wait(time.Minute + 1)
	r.expect(uplink, seen.answer(), seen.answer())
}

func TestAFullTableKeepsItsFlowsAndRecoversWithNoAgent(t *testing.T) {
	const room = 8
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1)))
		held := r.spread(f, plan.UDP, 1000, room)
		r.expectDrop(podNet, f.request(plan.TCP, 2000))
		if full := r.counters().Full["flows"]; full != 1 {
			t.Errorf("the table was counted full %d times", full)
		}
		for port, seen := range held {
			r.exchange(podNet, f.request(plan.UDP, port), seen)
		}
		r.serve(f.vip(), entryOf(f.pool(2)))
		r.expectBackends(r.spread(f, plan.UDP, 1000, room), f.pool(2))
		r.wait(2 * time.Minute)
		r.spread(f, plan.TCP, 2000, room)
		r.expectFlows(room)
	}, func(c *Config) { c.MaxFlows = room })
}

func TestAffinityHoldsUntilTheClientIdlesOrItsBackendLeaves(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		port, all := 1000, f.pool(1, 2, 3)
		serve := func(pool plan.Pool) {
			entry := entryOf(pool)
			entry.Affinity = plan.Affinity{Group: 7, Timeout: 10 * time.Second}
			r.serve(f.vip(), entry)
		}
		next := func() packet {
			port++
			return r.connect(podNet, f.request(plan.TCP, port))
		}
		serve(all)
		first := next().dst
		for range 30 {
			r.wait(10 * time.Second)
			if next().dst != first {
				t.Fatalf("the client left %s", first)
			}
		}
		rest := plan.Pool{Draining: []plan.Backend{{Addr: first}}}
		rest.Active = slices.DeleteFunc(slices.Clone(all.Active), func(b plan.Backend) bool { return b.Addr == first })
		serve(rest)
		second := next().dst
		serve(all)
		if second == first || next().dst != second {
			t.Fatalf("the client went from %s to %s, and did not stay", first, second)
		}
		afterIdling := map[int]packet{}
		for i := range 60 {
			r.wait(11 * time.Second)
			afterIdling[i] = next()
		}
		r.expectBackends(afterIdling, all)
		r.serve(f.vip(), entryOf(all))
		r.expectBackends(r.spread(f, plan.TCP, 2000, 60), all)
		if left := r.entries("affinity"); left != 0 {
			t.Errorf("%d preferences outlived the affinity", left)
		}
	})
}

func TestPoliciesAndSourceRangesTellClientsApart(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		from := func(kind, n int) packet { return f.request(plan.UDP, 0).between(f.at(kind, n, 1000), f.vip()) }
		here := plan.Backend{Addr: f.at(pods, 2, 8080), Local: true}
		entry := entryOf(f.pool(1))
		entry.Outside = plan.Pool{Active: []plan.Backend{here}, Local: true}
		r.serve(f.vip(), entry)
		r.expect(uplink, from(outsiders, 1), from(outsiders, 1).between(f.at(outsiders, 1, 1000), here.Addr))
		for device, request := range map[int]packet{uplink: from(pods, 100), podNet: from(pods, 200), FromNode: from(nodes, 1)} {
			if seen := r.connect(device, request); seen.dst != f.at(pods, 1, 8080) {
				t.Errorf("the cluster's own %v became %v", request, seen)
			}
		}
		allowed := f.addr(outsiders, 2)
		entry.Sources = plan.Only(netip.PrefixFrom(allowed, allowed.BitLen()-1))
		r.serve(f.vip(), entry)
		r.connect(uplink, from(outsiders, 3))
		r.expectDrop(uplink, from(outsiders, 4))
		r.expectDrop(uplink, from(outsiders, 1))
		entry.Outside = plan.Pool{Local: true, Silent: true}
		r.serve(f.vip(), entry)
		r.expectDrop(uplink, from(outsiders, 3))
	})
}

func TestChoicesDependOnTheSeedAlone(t *testing.T) {
	choices := func(seed uint64) map[int]packet {
		r := newRig(t, func(c *Config) { c.Seed = seed })
		r.serve(family(6).vip(), entryOf(family(6).pool(1, 2, 3)))
		return r.spread(6, plan.UDP, 1000, 40)
	}
	same := func(a, b packet) bool { return a.dst == b.dst }
	if first := choices(1); !maps.EqualFunc(first, choices(1), same) || maps.EqualFunc(first, choices(2), same) {
		t.Error("one seed chose in two ways, or two seeds in one")
	}
}

func TestNoPacketSeesHalfOfAChange(t *testing.T) {
	r, f := newRig(t, func(c *Config) { c.MaxFlows = 1 << 16 }), family(4)
	r.serve(f.vip(), entryOf(f.pool(1, 2, 3)))
	held := r.spread(f, plan.UDP, 1000, 20)
	var writer sync.WaitGroup
	defer writer.Wait()
	done := make(chan struct{})
	writer.Go(func() {
		defer close(done)
		for i := range 3000 {
			put := plan.Put{Frontend: plan.Frontend{Addr: f.vip(), Protocol: plan.UDP}, Entry: entryOf(f.pool(1, 2, 3, 4+i%200))}
			if r.Put(put) != nil || r.Commit() != nil {
				t.Error("a write failed")
			}
		}
	})
	for port := 2000; port < 60000; port++ {
		select {
		case <-done:
			return
		default:
			r.expect(podNet, f.request(plan.UDP, 1000+port%20), held[1000+port%20])
			if seen := r.pass(podNet, f.request(plan.UDP, port)); seen.dst.Port() != 8080 {
				t.Fatalf("a new flow became %v", seen)
			}
		}
	}
}
