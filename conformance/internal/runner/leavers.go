package runner

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

// leavers returns the addresses of the pods that the step kills, or that a slice no longer lists as it did.
func (r *run) leavers(step timeline.Step) map[netip.Addr]bool {
	if r.listed == nil {
		r.listed = map[string]*timeline.Slice{}
	}
	before, pods := maps.Clone(r.listed), []string{}
	for _, a := range step.Do {
		delete(r.listed, a.DeleteSlice)
		if a.PutSlice != nil {
			r.listed[a.PutSlice.Name] = a.PutSlice
		}
		pods = append(pods, a.KillPod)
	}
	for name, slice := range before {
		for _, e := range slice.Endpoints {
			if now := r.listed[name]; now == nil || !slices.ContainsFunc(now.Endpoints, func(o timeline.Endpoint) bool { return o.Pod == e.Pod && o.State == e.State }) {
				pods = append(pods, e.Pod)
			}
		}
	}
	addrs := map[netip.Addr]bool{}
	for _, pod := range pods {
		for _, addr := range r.model.Hosts[pod].Addrs {
			addrs[addr] = true
		}
	}
	return addrs
}

// flowKind is what a group of flows have in common.
type flowKind struct {
	from string
	to   timeline.Destination
	mode timeline.Mode
}

// meetLeavers sees to it that a step which takes backends away does not pass by luck. If no flow of some kind is on
// one of them, the last of that kind opens new sockets until it is. Simulation tries so many timelines that it needs no such help.
func (r *run) meetLeavers(step timeline.Step) error {
	leaving := r.leavers(step)
	if len(leaving) == 0 || r.job.Sparse {
		return nil
	}
	met, tries, last := map[flowKind]bool{}, map[*tracker]int{}, map[flowKind]*tracker{}
	for _, t := range r.flows {
		kind := flowKind{t.spec.From, t.spec.To, t.spec.Mode}
		met[kind], last[kind] = met[kind] || leaving[t.strict.Backend().Addr()], t
	}
	for kind, t := range last {
		if n := t.triesToMeet(leaving, r.world.Now()); !met[kind] && n > 0 && !r.paused(t) && !r.job.Timeline.Balanced(t.spec) {
			tries[t] = n
		}
	}
	_, err := r.await(r.deadline(), func() bool {
		for t := range tries {
			var waits bool
			t.traffic.View(func(f *history.Flow) { waits = t.strictNext < len(f.Probes) })
			switch {
			case waits:
			case leaving[t.strict.Backend().Addr()] || tries[t] == 0:
				delete(tries, t)
			default:
				tries[t]--
				t.traffic.Reopen()
			}
		}
		return len(tries) == 0
	})
	return err
}

// triesToMeet is how many new sockets surely bring the flow to one of the addresses. It is zero if they need not.
func (t *tracker) triesToMeet(addrs map[netip.Addr]bool, now history.Time) (tries int) {
	if t.spec.Fresh() || t.spec.SourcePort != 0 || t.spec.Bulk > 0 || t.spec.To.Via == timeline.Gateway || t.givenUp || t.lenient {
		return 0
	}
	t.traffic.View(func(f *history.Flow) {
		e := t.model.Expect(f, oracle.At(now))
		if !e.MayFail && !e.MaySkew && slices.ContainsFunc(e.Eligible.Sorted(), func(b netip.AddrPort) bool { return addrs[b.Addr()] }) {
			tries = service.Proof(len(e.New))
		}
	})
	return tries
}
