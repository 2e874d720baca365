package review

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/manifests"
	"github.com/throughline/throughline/scenarios/timeline"
)

func prepared(t *testing.T, services int) *Review {
	t.Helper()
	var text strings.Builder
	for i := range services {
		fmt.Fprintf(&text, "---\n{kind: Service, metadata: {name: web-%d}, spec: {ports: [{port: %d}]}}\n", i, 1000+i)
	}
	text.WriteString("---\n{kind: Service, metadata: {name: edge}, spec: {type: NodePort, ports: [{port: 80}]}}\n")
	cluster, err := manifests.Load(strings.NewReader(text.String()), "-")
	if err != nil {
		t.Fatal(err)
	}
	r, err := New(engine.Options{From: "native:v2", To: "native:v3"}, cluster, engine.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// passing has a pass for each case, but for those that have violations.
func passing(r *Review, failures map[string][]reports.Violation) (results []reports.Result) {
	for _, c := range slices.Concat(r.Services, r.Catalog) {
		result := reports.Result{Scenario: c.Name, Verdict: reports.Pass, Violations: failures[c.Name], Needs: r.timelines[c.Name].Needs()}
		if len(result.Failures()) > 0 {
			result.Verdict = reports.Fail
		}
		results = append(results, result)
	}
	return results
}

func loss(rule string, step int, origin reports.Origin, protocol timeline.Protocol, flow string) reports.Violation {
	return reports.Violation{
		Promise: timeline.Availability, Rule: rule, Step: &reports.Step{Index: step}, Origin: origin, OutageSeconds: 1, Recovered: true,
		Packet: &reports.Packet{Protocol: protocol}, Affected: &reports.Affected{Flows: []reports.Outage{{Flow: flow}}},
	}
}

func TestOnlyWhatTheServicesTouchIsRunAndAllAreLoaded(t *testing.T) {
	r := prepared(t, 50)
	has := func(name string) bool {
		return slices.ContainsFunc(r.Catalog, func(c engine.Case) bool { return c.Name == name })
	}
	if !has("restart/backend-returns-while-down") || !has("service/node-port") || has("service/affinity") || has("udp/two-ports") || has("policy/replies") {
		t.Errorf("the catalog's part is wrong")
	}
	if len(r.Services) != 1 || r.survey.Shapes != 2 || r.loaded != 51 || len(r.ballast) != 102 {
		t.Errorf("%d cases probe %d shapes, with %d Services in %d objects", len(r.Services), r.survey.Shapes, r.loaded, len(r.ballast))
	}
}

func TestFailuresBecomeCausesAndAnswers(t *testing.T) {
	const upgrade, rollback, web = 3, 8, "client-a>web-0:1000/TCP new#1"
	r := prepared(t, 3)
	batch := r.Services[0].Name
	tolerated := loss("restart-refuses-nothing", upgrade, reports.OriginUpgrade, timeline.TCP, web)
	tolerated.Tolerated = true
	for name, c := range map[string]struct {
		failures map[string][]reports.Violation
		want     string
	}{
		"nothing": {nil, "true true true []"},
		"one gap by two rules": {map[string][]reports.Violation{batch: {
			loss("restart-refuses-nothing", upgrade, reports.OriginUpgrade, timeline.TCP, web), loss("serves-while-proxy-is-down", upgrade, reports.OriginUpgrade, timeline.TCP, web),
		}}, "false true true [upgrade:3]"},
		"a tolerated gap": {map[string][]reports.Violation{batch: {tolerated}}, "true true true [upgrade:3]"},
		"what any start of the old build does": {
			map[string][]reports.Violation{batch: {loss("restart-refuses-nothing", rollback, reports.OriginExisting, timeline.TCP, web)}}, "true false true [rollback:3]",
		},
		"an old fault": {map[string][]reports.Violation{"slices/relist": {loss("changes-take-effect", 2, reports.OriginExisting, timeline.TCP, "")}}, "true true true [existing:4]"},
		"a new fault":  {map[string][]reports.Violation{"slices/relist": {loss("changes-take-effect", 2, reports.OriginUpgrade, timeline.TCP, "")}}, "true true false [afterwards:4]"},
		"of node ports": {
			map[string][]reports.Violation{"slices/relist": {loss("changes-take-effect", 2, reports.OriginUpgrade, timeline.TCP, "x@NodePort(a)")}}, "true true false [afterwards:1]",
		},
		"of UDP, which no Service has": {
			map[string][]reports.Violation{"slices/relist": {loss("changes-take-effect", 2, reports.OriginUpgrade, timeline.UDP, "")}}, "true true true [afterwards:0]",
		},
	} {
		review := r.conclude(passing(r, c.failures))
		var causes []string
		for _, cause := range review.Causes {
			causes = append(causes, fmt.Sprint(cause.Origin, ":", len(cause.Services)))
		}
		if got := fmt.Sprint(review.Upgrade.Safe, review.Rollback.Safe, review.Afterwards.Safe, causes); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	if review := r.conclude(passing(r, nil)[1:]); review.Upgrade != (reports.Answer{Unknown: true}) {
		t.Errorf("without the Services' result, the answer is %+v", review.Upgrade)
	}
}
