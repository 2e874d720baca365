package kernel

import (
	"testing"
	"time"

	"github.com/throughline/throughline/datapath/internal/plan"
)

func TestDirectAndTranslatedFlowsNeverShareATuple(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1)))
		for _, protocol := range protocols {
			for port, directFirst := range map[int]bool{40000: true, 40001: false, 20000: true, 20001: false} {
				service := f.request(protocol, port)
				requests := []packet{service.between(service.src, f.at(pods, 1, 8080)), service}
				if !directFirst {
					requests[0], requests[1] = requests[1], requests[0]
				}
				first, second := r.pass(podNet, requests[0]), r.pass(podNet, requests[1])
				if first.src != service.src || second.src == first.src || second.src.Addr() != first.src.Addr() || second.dst != first.dst {
					t.Fatalf("the backend sees %v and %v", first, second)
				}
				r.exchange(podNet, requests[0], first)
				r.exchange(podNet, requests[1], second)
			}
		}
	})
}

func TestAMiddleTupleBelongsToOneFlow(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1)))
		service := f.request(plan.UDP, 0).between(f.at(outsiders, 1, 40000), f.vip())
		masqueraded := r.connect(uplink, service)
		direct := service.between(f.at(outsiders, 1, int(masqueraded.src.Port())), masqueraded.dst)
		seen := r.pass(uplink, direct)
		if seen.src.Addr() != direct.src.Addr() {
			t.Fatalf("%v became %v", direct, seen)
		}
		r.exchange(uplink, direct, seen)
		r.exchange(uplink, service, masqueraded)
	})
}

func TestAnAnswerToANodePortsNumberIsNoNewFlow(t *testing.T) {
	inBothFamilies(t, func(_ *testing.T, r *rig, f family) {
		nodePort := f.at(nodes, 1, 30080)
		r.serve(nodePort, entryOf(f.pool(1)))
		for _, protocol := range protocols {
			// What a pod has sent reaches egress with the node's address, if the kernel masquerades it.
			for port, entered := range map[int]int{53: FromNode, 54: podNet} {
				request := f.request(protocol, 0).between(nodePort, f.at(outsiders, 1, port))
				_, _, err := run(r.programs.Egress, entered, request.frame())
				r.check(err)
				r.expect(uplink, request.answer().with("SA"), request.answer())
			}
			r.connect(uplink, f.request(protocol, 0).between(f.at(outsiders, 1, 55), nodePort))
		}
		// A connection that never came about does not keep its peer from the node port.
		r.connect(uplink, f.request(plan.TCP, 0).between(f.at(outsiders, 1, 53), nodePort))
	})
}

func TestADirectFlowYieldsToANewService(t *testing.T) {
	r, f := newRig(t), family(4)
	for _, protocol := range protocols {
		r.expect(podNet, f.request(protocol, 1000), f.request(protocol, 1000))
	}
	if direct := r.entries("direct"); direct != len(protocols) {
		t.Fatalf("%d direct flows are tracked", direct)
	}
	r.serve(f.vip(), entryOf(f.pool(1)))
	for _, protocol := range protocols {
		r.connect(podNet, f.request(protocol, 1000))
	}
	if direct := r.entries("direct"); direct != 0 {
		t.Fatalf("%d direct flows are left", direct)
	}
}

func TestTheKernelSeesBothDirectionsUnderOneTuple(t *testing.T) {
	inBothFamilies(t, func(t *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1)))
		between := func(device int, p packet) packet {
			fate, out, err := run(r.programs.Ingress, device, p.frame())
			if err != nil || fate != Routed {
				t.Fatalf("%v met fate %d: %v", p, fate, err)
			}
			return p.as(out)
		}
		for client, device := range map[[2]int]int{{pods, 200}: podNet, {pods, 1}: podNet, {outsiders, 1}: uplink} {
			request := f.request(plan.TCP, 0).between(f.at(client[0], client[1], 40000), f.vip())
			seen := r.connect(device, request)
			there, back := between(device, request.with("A")), between(uplink, seen.answer())
			if there.src != back.dst || there.dst != back.src || there.dst != seen.dst {
				t.Errorf("between the stages, %v is answered by %v", there, back)
			}
		}
	})
}

func TestAFullTableGivesUpWhatIsNotLive(t *testing.T) {
	const room, live = 64, 20
	for name, spend := range map[string]func(r *rig, f family, port int){
		"unanswered": func(r *rig, f family, port int) { r.pass(podNet, f.request(plan.UDP, port)) },
		"closed": func(r *rig, f family, port int) {
			r.connect(podNet, f.request(plan.TCP, port))
			r.pass(podNet, f.request(plan.TCP, port).with("R"))
		},
		"one query": func(r *rig, f family, port int) {
			r.pass(uplink, r.pass(podNet, f.request(plan.UDP, port)).answer())
			r.wait(100 * time.Millisecond)
		},
		"direct": func(r *rig, f family, port int) {
			direct := f.request(plan.TCP, port).between(f.at(pods, 200, port), f.at(pods, 9, 80))
			r.exchange(podNet, direct, r.pass(podNet, direct))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, f := newRig(t, func(c *Config) { c.MaxFlows = room }), family(4)
			r.serve(f.vip(), entryOf(f.pool(1, 2, 3)))
			held := r.spread(f, plan.UDP, 1000, live)
			for port := range 5 * room {
				spend(r, f, 2000+port)
			}
			r.spread(f, plan.TCP, 5000, live)
			for port, seen := range held {
				r.exchange(podNet, f.request(plan.UDP, port), seen)
			}
			if c := r.counters(); c.Full["flows"] != 0 || c.Evicted == 0 {
				t.Errorf("%d flows were refused, and %d given up", c.Full["flows"], c.Evicted)
			}
		})
	}
}

// The first release writes each device's origin alone, and knows no second stage.
func TestFlowsLastWhileTheSecondStageComesAndGoes(t *testing.T) {
	inBothFamilies(t, func(_ *testing.T, r *rig, f family) {
		r.serve(f.vip(), entryOf(f.pool(1, 2, 3)))
		type flow struct {
			device        int
			request, seen packet
		}
		var held []flow
		for round, staged := range []bool{false, true, false, true} {
			for _, device := range r.node.Devices {
				r.check(r.maps.Devices.Put(uint32(device.Index), device.traits(staged)))
			}
			for device, kind := range map[int]int{podNet: pods, uplink: outsiders, FromNode: nodes} {
				request := f.request(plan.TCP, 0).between(f.at(kind, 1, 40000+round), f.vip())
				held = append(held, flow{device, request, r.connect(device, request)})
			}
			for _, flow := range held {
				r.exchange(flow.device, flow.request, flow.seen)
			}
		}
	})
}

func TestTheDefaultLimitFollowsTheMemory(t *testing.T) {
	for memory, want := range map[uint64]int{0: 1 << 17, 8 << 30: 1 << 17, 32 << 30: 1 << 18, 64 << 30: 1 << 19, 1 << 40: 1 << 19} {
		if got := FlowsFor(memory); got != want {
			t.Errorf("%d GiB have room for %d flows, not %d", memory>>30, got, want)
		}
	}
}
