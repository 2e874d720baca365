package engine

import (
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

type silence struct{}

func (silence) Step(string, int, string) {}
func (silence) Done(reports.Result)      {}

// runAll runs the cases on the tier netns, as the command does.
func runAll(t testing.TB, options Options, cases []Case) *reports.Report {
	t.Helper()
	e, err := New(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	report := e.Report(Chosen{Cases: cases}, e.RunAll(t.Context(), cases, silence{}))
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	return report
}

func expectPasses(t testing.TB, report *reports.Report) {
	t.Helper()
	for _, result := range report.Results {
		if result.Verdict != reports.Pass {
			t.Errorf("%s: %s %s %+v", result.Scenario, result.Verdict, result.Reason, result.Violations)
		}
	}
}

// BenchmarkHeldSockets takes 10,000 client sockets, half TCP and half UDP, through an upgrade and its rollback.
// It counts those that were opened once, and whose every probe got an answer from the same backend.
func BenchmarkHeldSockets(b *testing.B) {
	const sockets = 10_000
	kept := 0
	crowd := scenarios.New("upgrade/crowd", "Many held flows survive an upgrade and its rollback.", func(s *scenarios.Script) {
		s.Deadline(time.Minute) // each flow sends only every few seconds
		a, _ := s.Node("a"), s.Node("b")
		pods := s.Pods("app", 4)
		app := s.Service("app", scenarios.TCP(80).To(pods), scenarios.UDP(53).To(pods), scenarios.Type(timeline.NodePort))
		held := []scenarios.TrafficOption{scenarios.Only(timeline.Held), scenarios.Count(sockets / 4)}
		s.Hold(s.Client(a), app, held...)
		s.Hold(s.Outside(a), app.NodePort(a), held...)
		s.Upgrade()
		s.Downgrade()
		s.Check("count", func(h *history.History) []history.Violation {
			kept = 0
			for i := range h.Flows {
				if !h.Flows[i].Canary && unbroken(h.Flows[i].Probes) {
					kept++
				}
			}
			return nil
		})
	})
	for b.Loop() {
		expectPasses(b, runAll(b, Options{Seed: 1}, []Case{{Name: crowd.Name(), Scenario: crowd}}))
	}
	b.ReportMetric(float64(kept), "flows-kept")
	b.ReportMetric(float64(sockets-kept), "flows-broken")
}

func unbroken(probes []history.Probe) bool {
	for i, p := range probes {
		if p.Outcome != history.Answered || p.Fresh != (i == 0) || len(p.Arrivals) != 1 || p.Arrivals[0].Backend != probes[0].Arrivals[0].Backend {
			return false
		}
	}
	return len(probes) > 0
}
