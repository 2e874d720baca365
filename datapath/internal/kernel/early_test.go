package kernel

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// offer runs frames as a device would, with the copies that the programs ask for, and returns what comes out.
func (r *rig) offer(device int, frames ...[]byte) (left [][]byte) {
	enter := func(frame []byte) {
		fate, out, err := run(r.programs.Ingress, device, append(make([]byte, 0, 4096), frame...))
		if err == nil && fate == Routed {
			fate, out, err = run(r.programs.Egress, device, out)
		}
		if r.check(err); fate != Dropped {
			left = append(left, out)
		}
	}
	recalled := func() uint64 {
		n, err := r.counter(bpfCounterCOUNTER_RECALLED)
		r.check(err)
		return n
	}
	for _, frame := range frames {
		before := recalled()
		enter(frame)
		for range recalled() - before {
			enter(frame)
		}
	}
	slices.SortFunc(left, bytes.Compare)
	return left
}

func TestFragmentsPassInAnyOrder(t *testing.T) {
	r, port := newRig(t), 1000
	for _, f := range families {
		r.serve(f.vip(), entryOf(f.pool(1)))
	}
	rapid.Check(t, func(rt *rapid.T) {
		r.t = rt
		defer func() { r.t = t }()
		port++
		f, device := rapid.SampledFrom(families).Draw(rt, "family"), rapid.SampledFrom([]int{podNet, uplink}).Draw(rt, "device")
		request := f.request(plan.UDP, port)
		if rapid.Bool().Draw(rt, "direct") {
			request.dst = f.at(pods, 2, 53)
		}
		request.options = rapid.Bool().Draw(rt, "options")
		size := rapid.SampledFrom([]int{64, 1232, 3000}).Draw(rt, "piece")
		request.payload = bytes.Repeat([]byte("fragments"), rapid.IntRange(size/8, size).Draw(rt, "length"))
		seen := r.pass(device, request.withPayload(nil)).withPayload(request.payload)
		for _, way := range []struct {
			device   int
			in, want packet
		}{{device, request, seen}, {uplink, seen.answer(), request.answer()}} {
			want := slices.SortedFunc(slices.Values(way.want.fragments(7, size)), bytes.Compare)
			got := r.offer(way.device, rapid.Permutation(way.in.fragments(7, size)).Draw(rt, "order")...)
			if !slices.EqualFunc(got, want, bytes.Equal) {
				rt.Fatalf("of %d fragments of %v, %d came out, or not as they should", len(want), way.in, len(got))
			}
		}
		if left := r.entries("fragments"); left != 0 {
			rt.Fatalf("%d datagrams are still remembered", left)
		}
	})
}

func (p packet) withPayload(payload []byte) packet {
	p.payload = payload
	return p
}

func TestFragmentsThatWaitInVainKeepNobodyOut(t *testing.T) {
	r, f := newRig(t), family(4)
	r.serve(f.vip(), entryOf(f.pool(1)))
	request := f.request(plan.UDP, 1000).withPayload(make([]byte, 100))
	for id := range uint16(20000) {
		r.run(podNet, request.fragments(id, 64)[id%5/4])
		r.run(podNet, request.fragments(id+20000, 64)[id%5/4])
	}
	if r.counters().Full["fragments"] < 2 {
		t.Fatal("the maps have not both been full")
	}
	pieces := request.fragments(50000, 64)
	if got := r.offer(podNet, pieces[1], pieces[0]); len(got) != 2 {
		t.Fatalf("%d of 2 fragments came out", len(got))
	}
	r.wait(6 * time.Second)
	r.check(r.Sweep())
	if waiting, err := dump[bpfPlace, bpfPart](r.maps.Early); err != nil || len(waiting)+r.entries("fragments") > 0 {
		t.Fatalf("%d fragments still wait: %v", len(waiting), err)
	}
}
