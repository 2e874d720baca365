package checks

import (
	"cmp"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/expect"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Figure is a measurement that is reported, and not judged.
type Figure struct {
	Name, Unit string
	Value      float64
}

// cloud judges the controller of a timeline with a cloud, and measures what its changes cost.
func (j *judging) cloud() {
	if j.h.Timeline.Cloud == nil || len(j.h.Steps) == 0 {
		return
	}
	if j.h.Cloud == nil {
		j.doubt("the history has no record of the cloud")
		return
	}
	for _, at := range j.h.Cloud.Missed {
		j.violate(timeline.Convergence, at, "by the deadline, %s",
			cmp.Or(j.model.Misplaced(at), j.model.Misjudged(at), "the controller had not looked at its balancers"))
	}
	var total churn
	for _, service := range slices.Sorted(maps.Keys(j.model.Balancers())) {
		j.economy(service, &total)
		j.emptied(service)
	}
	broken, failed := j.casualties()
	j.Figures = append(j.Figures, []Figure{
		{"evictions", "", float64(total.evictions)},
		{"evictions that the changes forced", "", float64(total.evictions - total.needless)},
		{"moves to rebalance", "", float64(total.moves)},
		{"held TCP connections broken", "", float64(broken[timeline.TCP])},
		{"held UDP flows moved or cut", "", float64(broken[timeline.UDP])},
		{"new connections failed", "", float64(failed)},
	}...)
	if busiest, mean := j.load(); mean > 0 {
		j.Figures = append(j.Figures, Figure{"load of the busiest node", "Services", float64(busiest)}, Figure{"mean load of a node", "Services", mean})
	}
}

// frugal is false for the strategy whose needless evictions and gaps are known, and only reported.
func (j *judging) frugal() bool { return j.h.Cloud.Strategy != "gke" }

// emptied fails a controller that let go of a Service's last working member before it had attached another.
func (j *judging) emptied(service string) {
	rosters := j.model.Rosters(service, expect.Span{To: history.Never})
	for i := 1; i < len(rosters) && j.frugal(); i++ {
		r := rosters[i]
		if !r.Exists || len(r.Zones) > 0 {
			continue
		}
		working := slices.ContainsFunc(slices.Collect(maps.Keys(rosters[i-1].Zones)), func(node string) bool { return j.model.Registered(node, r.At) })
		if working && !slices.ContainsFunc(j.model.Demands(service, j.hearsay(r.At)), func(d expect.Demand) bool { return len(d.Candidates) == 0 }) {
			j.violate(timeline.Availability, r.At, "%s was left without members, though it had candidates all along", service)
		}
	}
}

// casualties counts, among the flows through the balancer, the times that a held one broke and that a new connection failed.
func (j *judging) casualties() (broken map[timeline.Protocol]int, failed int) {
	broken = map[timeline.Protocol]int{}
	for i := range j.h.Flows {
		f := &j.h.Flows[i]
		if !j.h.Timeline.Balanced(f.Flow) {
			continue
		}
		if slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return p.Entry == "" && len(p.Arrivals) > 0 }) {
			j.doubt("flow %s reached a backend by way of a node that was not recorded", f.Name)
		}
		var last *history.Probe // the socket's last probe, if that was sound
		for seq := range f.Probes {
			p := &f.Probes[seq]
			lost := p.Outcome != history.Answered && (p.Outcome != history.Pending || p.Overdue)
			switch {
			case p.Fresh && lost:
				failed++
			case p.Fresh || last == nil:
			case lost, len(p.Arrivals) > 0 && (p.Entry != last.Entry || p.Arrivals[0].Backend != last.Arrivals[0].Backend):
				broken[f.To.Protocol]++
			}
			if last = nil; !lost && len(p.Arrivals) > 0 {
				last = p
			}
		}
	}
	return broken, failed
}

// load measures the candidates as the last step left them.
func (j *judging) load() (busiest int, mean float64) {
	sum, nodes := 0, 0
	for _, loads := range j.model.Loads(j.h.Steps[len(j.h.Steps)-1].End) {
		for _, load := range loads {
			busiest, sum, nodes = max(busiest, load), sum+load, nodes+1
		}
	}
	return busiest, float64(sum) / float64(max(nodes, 1))
}
