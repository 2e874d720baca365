package target

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
)

// Check judges the processes, the canaries and the inspections. Missed gives the finding about a canary that did not show.
func Check(j *rules.Judging, missed func(c history.Canary, sent int) rules.Finding) {
	checkProcesses(j)
	checkCanaries(j, missed)
	checkInspections(j)
	checkCensuses(j)
	for _, p := range j.H.PendingPods {
		text := fmt.Sprintf("the pod %s on node %s did not start: %s", p.Name, p.Node, p.Error)
		j.Record(rules.Finding{Rule: podsStart, Text: text}, p.Node, p.At).Component = p.Component
	}
}

var causes = map[history.ExitReason]string{
	history.APIDown: "while the API was down", history.NodeChanged: "after its Node had changed", history.WriteFailed: "after a write that the scenario made fail",
}

// checkProcesses tells of the first exit of each kind for each component on each host.
func checkProcesses(j *rules.Judging) {
	type kind struct {
		host, component string
		reason          history.ExitReason
	}
	told := map[kind]bool{}
	for _, p := range j.H.Processes {
		k := kind{p.Node, p.Component, p.Reason}
		if p.Exit == "" || told[k] {
			continue
		}
		told[k] = true
		rule := doesNotCrash
		if p.Reason == history.NotReady {
			rule = becomesReady
		}
		if p.Failed() {
			j.Record(rules.Finding{Rule: rule, Text: fmt.Sprintf("%s on node %s %s", p.Build, p.Node, p.Exit)}, p.Node, p.End).Component = p.Component
		} else {
			j.Notes = append(j.Notes, fmt.Sprintf("%s on node %s was started again %s: it %s", p.Build, p.Node, causes[p.Reason], p.Exit))
		}
	}
}

// checkCanaries fails a target that did not act on a change. Leftover rules can carry all other traffic for it.
func checkCanaries(j *rules.Judging, missed func(c history.Canary, sent int) rules.Finding) {
	for _, c := range j.H.Canaries {
		if c.Flow < 0 || c.Flow >= len(j.H.Flows) {
			j.Doubt("a canary on node %s has no flow", c.Node)
			continue
		}
		sent, reached := 0, false
		for _, p := range j.H.Flows[c.Flow].Probes {
			if p.Sent <= c.End && p.Done >= c.Start {
				sent++
				reached = reached || p.Outcome == history.Answered && slices.ContainsFunc(p.Arrivals, func(a history.Arrival) bool { return a.Backend == c.Backend })
			}
		}
		exited := slices.ContainsFunc(j.H.Processes, func(p history.Process) bool { return p.Failed() && c.Start <= p.End && p.End <= c.End })
		switch {
		case reached || exited || j.H.Error != "":
		case sent == 0:
			j.Doubt("the canary on node %s sent nothing", c.Node)
		default:
			j.Record(missed(c, sent), c.Node, c.Start)
		}
	}
}
