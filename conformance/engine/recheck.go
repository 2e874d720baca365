package engine

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
)

// Recheck judges the histories in a report's folder again, in place. Of the scenarios' own checks
// it runs those that the known cases have; it returns a line for each other one,
// whose earlier findings stand.
func Recheck(report *reports.Report, dir string, known []Case) (notRun []string, err error) {
	var tolerate time.Duration
	if report.Run != nil {
		tolerate = time.Duration(report.Run.TolerateSeconds * float64(time.Second))
	}
	report.Review = nil // its answers rest on the old verdicts
	for i, old := range report.Results {
		if old.Files.History == "" {
			if old.Verdict == reports.Pass || old.Verdict == reports.Fail {
				return nil, fmt.Errorf("%s: no history was saved for %s", dir, old.Scenario)
			}
			continue
		}
		h, err := history.Load(filepath.Join(dir, filepath.FromSlash(old.Files.History)))
		if err != nil {
			return nil, err
		}
		have, lack := customChecks(old, known)
		result := judge(old, h, have, tolerate)
		result.CustomChecks = old.CustomChecks
		for _, name := range lack {
			notRun = append(notRun, fmt.Sprintf("%s: the check %q is Go code that this program does not have", old.Scenario, name))
		}
		carryOver(&result, old, lack)
		report.Results[i] = result
	}
	return notRun, nil
}

func customChecks(result reports.Result, known []Case) (have []scenarios.Check, lack []string) {
	var offered []scenarios.Check
	if i := slices.IndexFunc(known, func(c Case) bool { return c.Name == result.Scenario && c.Scenario != nil }); i >= 0 {
		offered = known[i].Scenario.Checks()
	}
	for _, name := range result.CustomChecks {
		if i := slices.IndexFunc(offered, func(c scenarios.Check) bool { return c.Name == name }); i >= 0 {
			have = append(have, offered[i])
		} else {
			lack = append(lack, name)
		}
	}
	return have, lack
}

// carryOver keeps what the history alone cannot tell: origins, known faults, and the findings of checks that were not run.
func carryOver(result *reports.Result, old reports.Result, notRun []string) {
	for _, was := range old.Violations {
		for i, v := range result.Violations {
			if v.Promise == was.Promise && sameStep(v, was) {
				result.Violations[i].Origin = was.Origin
			}
			if v.Rule == was.Rule && v.Flow == was.Flow && sameStep(v, was) {
				result.Violations[i].Known = was.Known
			}
		}
		if slices.ContainsFunc(notRun, func(name string) bool { return strings.HasPrefix(was.Message, checkPrefix(name)) }) {
			result.Verdict, result.Reason, result.Violations = reports.Fail, "", append(result.Violations, was)
		}
	}
}
