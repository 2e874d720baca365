package engine

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/target"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// judge completes a result from a history. A violation outranks any doubt, unless it is a gap no longer than tolerate.
func judge(result reports.Result, h *history.History, custom []scenarios.Check, tolerate time.Duration) reports.Result {
	j := checks.Judge(h)
	result.CustomChecks, result.Waivers = nil, nil
	for _, check := range custom {
		result.CustomChecks = append(result.CustomChecks, check.Name)
		// A run that ended early has failed or erred already, and is not what the check was written for.
		if len(h.Steps) > len(h.Timeline.Steps) && h.Error == "" {
			runCheck(check, h, &j)
		}
	}
	slices.SortStableFunc(j.Violations, func(a, b history.Violation) int { return cmp.Compare(a.At, b.At) })
	if doubt := frozen(h, j.Violations); doubt != "" {
		j.Violations, j.Doubts = nil, append([]string{doubt}, j.Doubts...)
	}
	result.Violations, result.Probes, result.Unserved = group(h, j.Violations), reports.Probes{Sent: j.Sent, Answered: j.Answered}, h.Unserved
	for _, w := range j.Waivers {
		result.Waivers = append(result.Waivers, reports.Waiver{Step: *stepOf(h, w.Step), Promise: w.Promise, Unless: w.Unless, Count: w.Count})
	}
	for _, note := range j.Notes {
		if !slices.Contains(result.Notes, note) {
			result.Notes = append(slices.Clip(result.Notes), note)
		}
	}
	result.Figures, result.Components = nil, usageOf(h)
	for _, f := range j.Figures {
		result.Figures = append(result.Figures, reports.Figure(f))
	}
	result.Verdict, result.Reason = reports.Pass, ""
	for i := range result.Violations {
		result.Violations[i].Tolerated = result.Violations[i].Tolerable(tolerate)
	}
	if len(result.Failures()) > 0 {
		result.Verdict = reports.Fail
	} else if len(j.Doubts) > 0 {
		result.Verdict, result.Reason = reports.Error, strings.Join(j.Doubts[:min(len(j.Doubts), 3)], "; ")
	}
	return result
}

func usageOf(h *history.History) (all []reports.Usage) {
	for _, c := range h.Components {
		var cpu time.Duration
		var memory int64
		for _, p := range h.Processes {
			if p.Component == c.Name {
				cpu, memory = cpu+p.CPU, max(memory, p.PeakMemory)
			}
		}
		if cpu > 0 {
			all = append(all, reports.Usage{Name: c.Name, CPUSeconds: seconds(cpu), PeakMemoryBytes: memory})
		}
	}
	return all
}

// checkPrefix starts the message of each violation that a scenario's own check finds.
func checkPrefix(name string) string { return fmt.Sprintf("check %q: ", name) }

func runCheck(check scenarios.Check, h *history.History, j *rules.Judgement) {
	defer func() {
		if cause := recover(); cause != nil {
			j.Doubts = append(j.Doubts, fmt.Sprintf("the check %q panicked: %v", check.Name, cause))
		}
	}()
	for _, v := range check.Judge(h) {
		if v.Promise == "" {
			j.Doubts = append(j.Doubts, fmt.Sprintf("the check %q names no promise for %q", check.Name, v.Message))
			continue
		}
		v.Rule = cmp.Or(v.Rule, target.ScenarioCheck.ID)
		v.Message = checkPrefix(check.Name) + v.Message
		j.Violations = append(j.Violations, v)
	}
}

// group tells all the flows of one protocol that broke one rule during one step by the first of them.
func group(h *history.History, found []history.Violation) []reports.Violation {
	protocols := map[string]timeline.Protocol{}
	for i := range h.Flows {
		protocols[h.Flows[i].Name] = h.Flows[i].To.Protocol
	}
	var grouped []reports.Violation
	all := checks.Rules()
	for _, v := range found {
		told := reports.Violation{
			Promise: v.Promise, Rule: v.Rule, Basis: history.Throughline, Component: v.Component, Message: v.Message, Seconds: seconds(v.At), Flow: v.Flow, Count: v.Count,
		}
		if i := slices.IndexFunc(all, func(r *rules.Rule) bool { return r.ID == v.Rule }); i >= 0 {
			told.Basis, told.Vital = all[i].Basis(), all[i].Vital
		}
		if len(h.Steps) > 0 {
			told.Step = stepOf(h, h.StepAt(v.At))
		}
		outage := outageOf(h, v)
		told.OutageSeconds, told.Recovered = outage.Seconds, outage.Recovered
		i := slices.IndexFunc(grouped, func(g reports.Violation) bool {
			return g.Flow != "" && v.Flow != "" && g.Rule == v.Rule && g.Promise == v.Promise && g.Component == v.Component && sameStep(g, told) && protocols[g.Flow] == protocols[v.Flow]
		})
		if i >= 0 {
			g := &grouped[i]
			g.Flows, g.Count, g.Affected.Flows = g.Flows+1, g.Count+v.Count, append(g.Affected.Flows, outage)
			g.OutageSeconds, g.Recovered = max(g.OutageSeconds, outage.Seconds), g.Recovered && outage.Recovered
			continue
		}
		if v.Flow != "" {
			told.Flows, told.Packet, told.Affected = 1, packetOf(h, v), &reports.Affected{Flows: []reports.Outage{outage}}
		}
		grouped = append(grouped, told)
	}
	return grouped
}

// outageOf takes a violation whose outage no rule has measured to last for the rest of its step.
func outageOf(h *history.History, v history.Violation) reports.Outage {
	if v.Since == 0 && v.Outage == 0 {
		if v.Since = v.At; len(h.Steps) > 0 {
			v.Outage = h.Steps[h.StepAt(v.At)].End - v.At
		}
	}
	outage := reports.Outage{Flow: v.Flow, StartSeconds: seconds(v.Since), Seconds: seconds(max(v.Outage, time.Millisecond)), Recovered: v.Recovered}
	if packet := packetOf(h, v); packet != nil {
		outage.Outcome = packet.Outcome
	}
	return outage
}

func sameStep(a, b reports.Violation) bool {
	return a.Step == b.Step || a.Step != nil && b.Step != nil && a.Step.Index == b.Step.Index
}

func stepOf(h *history.History, index int) *reports.Step {
	return &reports.Step{Index: index, Text: h.Steps[index].Text, Source: h.Steps[index].Source}
}

func packetOf(h *history.History, v history.Violation) *reports.Packet {
	i := slices.IndexFunc(h.Flows, func(f history.Flow) bool { return f.Name == v.Flow })
	if i < 0 || v.Seq < 0 || v.Seq >= len(h.Flows[i].Probes) {
		return nil
	}
	f, p := &h.Flows[i], &h.Flows[i].Probes[v.Seq]
	packet := &reports.Packet{
		Seq: v.Seq, Protocol: f.To.Protocol, Outcome: string(p.Outcome),
		From: netip.AddrPortFrom(f.Client, p.SourcePort).String(), To: f.Addr.String(),
	}
	if len(p.Arrivals) > 0 {
		packet.Reached = fmt.Sprintf("%s (%s)", p.Arrivals[0].Pod, p.Arrivals[0].Backend)
	}
	return packet
}
