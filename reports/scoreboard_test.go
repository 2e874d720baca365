package reports_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestAScoreboardCreditsAndBlamesOnlyWhatWasTried(t *testing.T) {
	policy := []timeline.Feature{timeline.FeaturePolicy}
	broken := []reports.Violation{{Promise: timeline.Continuity, Rule: "survives", Basis: history.Kubernetes, Message: "it was reset"}}
	report := &reports.Report{
		Targets: []reports.Target{{Name: "engine", With: &reports.Build{Name: "native"}}, {Name: "proxy", Builds: []reports.Build{{Version: "1.2"}}}},
		Results: []reports.Result{
			{Scenario: "policy/deny", Target: "engine", Verdict: reports.Pass, Needs: policy},
			{Scenario: "policy/deny", Target: "proxy", Verdict: reports.Unsupported, Needs: policy},
			{Scenario: "service/held", Target: "proxy", Verdict: reports.Fail, Violations: broken},
			{Scenario: "service/plain", Target: "proxy", Verdict: reports.Pass},
			{Scenario: "service/starved", Target: "proxy", Verdict: reports.Error},
		},
	}
	baseline := &reports.Report{Results: []reports.Result{{Scenario: "service/held", Verdict: reports.Fail, Reason: "kubernetes#1: <it> forgets."}}}
	dir := t.TempDir()
	headlines, err := report.WriteScoreboard(dir, []reports.Rule{
		{ID: "survives", Source: "https://kubernetes.io/", Role: timeline.ProxyRole},
		{ID: "denies", Role: timeline.PolicyRole},
		{ID: "unused", Tried: func(reports.Result) bool { return false }},
	}, map[string]*reports.Report{"proxy": baseline})
	if want := []string{
		"engine: of 1 scenarios, 0 break a rule of Kubernetes and 0 only one of Throughline",
		"proxy: of 2 scenarios, 1 break a rule of Kubernetes and 0 only one of Throughline; 1 more could not be judged",
	}; err != nil || !slices.Equal(headlines, want) {
		t.Fatalf("got %q, %v", headlines, err)
	}
	data, err := os.ReadFile(filepath.Join(dir, "scoreboard.html"))
	if err != nil {
		t.Fatal(err)
	}
	const untried = `<td class="untried" title="not tried">–</td>`
	for _, want := range []string{
		`survives</a></th>` + untried + `<td class="broken"><details><summary>✕ 1 of 2</summary><p><a href="index.html#s-service-held-on-proxy">`,
		`&lt;it&gt; forgets. <a href="https://github.com/kubernetes/kubernetes/issues/1">`,
		`denies</th><td class="kept">✓ 1</td>` + untried,
	} {
		if !strings.Contains(string(data), want) {
			t.Errorf("the page lacks %s:\n%s", want, data)
		}
	}
	if strings.Contains(string(data), "unused") {
		t.Error("the page has a rule that nothing tried")
	}
}
