package reports_test

import (
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func lostDatagram(change func(*reports.Violation)) reports.Violation {
	v := reports.Violation{
		Promise: timeline.Availability, Rule: "new-connections-succeed", Flow: "flow", Flows: 1, Count: 1, OutageSeconds: 0.018, Recovered: true,
		Packet: &reports.Packet{Protocol: timeline.UDP, Outcome: "lost"},
	}
	change(&v)
	return v
}

func TestABaselineExcusesOnlyItsOwnKindAndSize(t *testing.T) {
	failing := func(v reports.Violation) *reports.Report {
		r := result("a/x", reports.Fail)
		r.Violations = []reports.Violation{v}
		return run(r)
	}
	baseline, byHand := failing(lostDatagram(func(*reports.Violation) {})), failing(reports.Violation{Promise: timeline.Availability})
	for name, c := range map[string]struct {
		change func(*reports.Violation)
		says   string
	}{
		"a little more":    {func(v *reports.Violation) { v.Count, v.Flows, v.OutageSeconds = 12, 3, 0.1 }, ""},
		"another rule":     {func(v *reports.Violation) { v.Rule = "every-backend-is-reached" }, "by another rule"},
		"another protocol": {func(v *reports.Violation) { v.Packet.Protocol = timeline.TCP }, "(TCP, lost)"},
		"another outcome":  {func(v *reports.Violation) { v.Packet.Outcome = "refused" }, "(UDP, refused)"},
		"far more probes":  {func(v *reports.Violation) { v.Count = 327 }, "far more: 327 probes"},
		"far more flows":   {func(v *reports.Violation) { v.Flows = 20 }, "of 20 flows"},
		"far longer":       {func(v *reports.Violation) { v.OutageSeconds = 3 }, "3.0 s, then it recovered"},
		"for good":         {func(v *reports.Violation) { v.OutageSeconds, v.Recovered = 1.05, false }, "did not recover"},
	} {
		now := failing(lostDatagram(c.change))
		if regressed := now.ExitCode(baseline) == 1; regressed != (c.says != "") || now.ExitCode(byHand) != 0 {
			t.Errorf("%s: the exit statuses are %d and, against a baseline that names only the promise, %d", name, now.ExitCode(baseline), now.ExitCode(byHand))
		}
		wantText(t, summary(now, baseline), c.says)
	}
}

func TestOnlyAGapThatEndedInTimeIsTolerable(t *testing.T) {
	wantEqual(t, lostDatagram(func(*reports.Violation) {}).Tolerable(time.Second), true)
	for name, change := range map[string]func(*reports.Violation){
		"too long":   func(v *reports.Violation) { v.OutageSeconds = 1.001 },
		"lasting":    func(v *reports.Violation) { v.Recovered = false },
		"separation": func(v *reports.Violation) { v.Promise = timeline.Separation },
		"isolation":  func(v *reports.Violation) { v.Promise = timeline.Isolation },
		"integrity":  func(v *reports.Violation) { v.Promise = timeline.Integrity },
		"dead":       func(v *reports.Violation) { v.Vital = true },
	} {
		if lostDatagram(change).Tolerable(time.Second) {
			t.Errorf("%s is tolerated", name)
		}
	}
}

func TestOnlyASlowdownBeyondNoiseCounts(t *testing.T) {
	old := reports.Measurement{StartSeconds: 0.5, ChangeSeconds: reports.Percentiles{P50: 0.07, P99: 0.1}, BytesPerSecond: 1e9, Noise: 1.2}
	noisy := reports.Measurement{StartSeconds: 0.9, ChangeSeconds: reports.Percentiles{P50: 0.2, P99: 5}, BytesPerSecond: 5e9, Noise: 3}
	slow := reports.Measurement{StartSeconds: 1.5, ChangeSeconds: old.ChangeSeconds, BytesPerSecond: 1e8, RestartGapSeconds: 0.4, Noise: 1.1}
	wantEqual(t, len(noisy.Slowdowns(old)), 0)
	wantEqual(t, len(slow.Slowdowns(old)), 3)
	wantText(t, slow.Slowdowns(old)[0], "start until ready is 1500 ms, and was 500")
}

// reviewed is a review whose upgrade has a gap, and that has a fault of the old build too.
func reviewed() *reports.Report {
	r := run(result("service/shop.web", reports.Fail, timeline.Availability), result("udp/scale-to-zero", reports.Fail, timeline.Convergence))
	r.Targets = []reports.Target{{Name: "proxy", Builds: []reports.Build{{Name: "old-proxy", Version: "1.0"}, {Name: "new-proxy", Version: "2.0"}}}}
	gap := reports.Cause{
		Rule: "udp-flow-stays", Origin: reports.OriginUpgrade, Scenarios: []string{"service/shop.web"}, Known: "kubernetes#122740",
		Symptom: "Flows move.", Services: []string{"shop/web"}, OutageSeconds: 1.2, Recovered: true,
	}
	back := gap
	back.Origin = reports.OriginRollback
	r.Review = &reports.Review{
		Afterwards: reports.Answer{Safe: true}, Services: 1, Shapes: 1, Loaded: 1,
		Causes: []reports.Cause{gap, back, {Origin: reports.OriginExisting, Scenarios: []string{"udp/scale-to-zero"}, Symptom: "Flows stay."}},
	}
	return r
}

func TestAReviewTellsEachCauseOnceAndDecidesTheExitStatus(t *testing.T) {
	r := reviewed()
	dir := written(t, r, nil)
	for _, text := range []string{summary(r, nil), read(t, dir, "summary.md")} {
		wantText(t, text, "This upgrade is not safe", "old-proxy 1.0", "new-proxy 2.0", "shop/web", "kubernetes#122740", "during the rollback")
		wantEqual(t, strings.Count(text, "Flows move."), 1)
	}
	wantEqual(t, parseJUnit(t, dir).Failures, 1)
	wantEqual(t, r.ExitCode(nil), 1)

	r.Review.Upgrade.Safe, r.Review.Rollback.Safe, r.Review.Causes = true, true, r.Review.Causes[2:]
	wantEqual(t, r.ExitCode(nil), 0)
	wantEqual(t, parseJUnit(t, written(t, r, nil)).Failures, 0)
	r.Review.Afterwards = reports.Answer{Unknown: true}
	wantEqual(t, r.ExitCode(nil), 2)
}
