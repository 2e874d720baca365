package cloud

import (
	"cmp"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

type checker struct {
	*rules.Judging
	model *Model
}

// Check judges the controller of a timeline with a cloud, and measures what its changes cost.
func (m *Model) Check(judging *rules.Judging) {
	j := checker{judging, m}
	if j.H.Timeline.Cloud == nil || len(j.H.Steps) == 0 {
		return
	}
	if j.H.Cloud == nil {
		j.Doubt("the history has no record of the cloud")
		return
	}
	for _, at := range j.H.Cloud.Missed {
		j.Violate(membersFollow, at, "by the deadline, %s",
			cmp.Or(j.model.WrongMembers(at), j.model.WrongHealth(at), "the controller had not looked at its balancers"))
	}
	var total churn
	for _, service := range slices.Sorted(maps.Keys(j.model.balancers)) {
		j.economy(service, &total)
		j.emptied(service)
	}
	broken, failed := j.countDamage()
	j.Measure("evictions", "", float64(total.evictions))
	j.Measure("evictions that the changes forced", "", float64(total.evictions-total.needless))
	j.Measure("moves to rebalance", "", float64(total.moves))
	j.Measure("held TCP connections broken", "", float64(broken[timeline.TCP]))
	j.Measure("held UDP flows moved or cut", "", float64(broken[timeline.UDP]))
	j.Measure("new connections failed", "", float64(failed))
	if busiest, mean := j.load(); mean > 0 {
		j.Measure("load of the busiest node", "Services", float64(busiest))
		j.Measure("mean load of a node", "Services", mean)
	}
}

// minimizesEvictions is false for the strategy whose needless evictions and gaps are known, and only reported.
func (j checker) minimizesEvictions() bool { return j.H.Cloud.Strategy != "gke" }

// emptied fails a controller that let go of a Service's last working member before it had attached another.
func (j checker) emptied(service string) {
	states := j.model.versions(service, oracle.Span{To: history.Never})
	for i := 1; i < len(states) && j.minimizesEvictions(); i++ {
		r := states[i]
		if !r.Exists || len(r.Zones) > 0 {
			continue
		}
		working := slices.ContainsFunc(slices.Collect(maps.Keys(states[i-1].Zones)), func(node string) bool { return j.model.Registered(node, r.At) })
		if working && !slices.ContainsFunc(j.model.demands(service, j.visibleSpan(r.At)), func(d Demand) bool { return len(d.Candidates) == 0 }) {
			j.Violate(neverEmpty, r.At, "%s was left without members, though it had candidates all along", service)
		}
	}
}

// countDamage counts, among the flows through the balancer, the times that a held one broke and that a new connection failed.
func (j checker) countDamage() (broken map[timeline.Protocol]int, failed int) {
	broken = map[timeline.Protocol]int{}
	for i := range j.H.Flows {
		f := &j.H.Flows[i]
		if !j.H.Timeline.Balanced(f.Flow) {
			continue
		}
		if slices.ContainsFunc(f.Probes, func(p history.Probe) bool { return p.Entry == "" && len(p.Arrivals) > 0 }) {
			j.Doubt("flow %s reached a backend by way of a node that was not recorded", f.Name)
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
			last = nil
			if !lost && len(p.Arrivals) > 0 {
				last = p
			}
		}
	}
	return broken, failed
}

// load measures the candidates as the last step left them.
func (j checker) load() (busiest int, mean float64) {
	sum, nodes := 0, 0
	for _, loads := range j.model.loads(j.H.Steps[len(j.H.Steps)-1].End) {
		for _, load := range loads {
			busiest, sum, nodes = max(busiest, load), sum+load, nodes+1
		}
	}
	return busiest, float64(sum) / float64(max(nodes, 1))
}
