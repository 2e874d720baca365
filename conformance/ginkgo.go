package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
	"github.com/onsi/gomega"

	"github.com/throughline/throughline/conformance/matchers"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
)

// resultEntry names the report entry by which a spec's result reaches the first process of a parallel suite.
const resultEntry = "throughline result"

// Describe declares one labelled Ginkgo spec for each scenario, and a node that
// writes the report after the suite. Call it once, before RunSpecs:
//
//	var _ = conformance.Describe(conformance.Config{Out: "out"}, MyScenario)
func Describe(config Config, list ...*scenarios.Scenario) bool {
	s, err := newSuite(config, list)
	prepare := func(ctx context.Context) {
		if err == nil && s.engine == nil {
			err = s.start(ctx, ginkgo.GinkgoParallelProcess() > 1)
		}
		if err != nil {
			ginkgo.AbortSuite(err.Error())
		}
	}
	ginkgo.ReportBeforeSuite(func(ctx ginkgo.SpecContext, report ginkgo.Report) {
		if !report.SuiteConfig.DryRun {
			prepare(ctx)
			fmt.Println(s.engine.Announce(s.chosen.Cases))
		}
	})
	if err != nil {
		return ginkgo.It("reads its configuration and scenarios", func(ctx ginkgo.SpecContext) { prepare(ctx) })
	}
	for _, c := range s.chosen.Cases {
		ginkgo.It(c.Name, ginkgo.Label(c.Labels()...), func(ctx ginkgo.SpecContext) {
			prepare(ctx)
			result, err := s.engine.Run(ctx, c, func(index int, text string) { ginkgo.By(fmt.Sprintf("step %d: %s", index, text)) })
			expect := gomega.NewGomega(ginkgo.Fail).Expect
			expect(err).NotTo(gomega.HaveOccurred())
			encoded, err := json.Marshal(result)
			expect(err).NotTo(gomega.HaveOccurred())
			ginkgo.AddReportEntry(resultEntry, string(encoded), ginkgo.ReportEntryVisibilityNever)
			expect(result).To(matchers.NotRegress(s.baseline))
			if result.Verdict == reports.Unsupported {
				ginkgo.Skip(result.Reason)
			}
		})
	}
	return ginkgo.ReportAfterSuite("Throughline's report", func(report ginkgo.Report) {
		if s.engine == nil {
			return
		}
		if err := s.conclude(report); err != nil {
			ginkgo.Fail(err.Error())
		}
	})
}

func (s *suite) conclude(report ginkgo.Report) error {
	var results []reports.Result
	var wanted []string
	// In a suite that ran to its end, a spec with no result was left out by Ginkgo's own filters.
	cutShort := len(report.SpecialSuiteFailureReasons) > 0 || report.SuiteConfig.FailFast && !report.SuiteSucceeded
	for _, spec := range report.SpecReports {
		if cutShort || spec.State != types.SpecStateSkipped || len(spec.ReportEntries) > 0 {
			wanted = append(wanted, spec.LeafNodeText)
		}
		for _, entry := range spec.ReportEntries {
			if entry.Name != resultEntry {
				continue
			}
			var result reports.Result
			if err := json.Unmarshal([]byte(entry.StringRepresentation()), &result); err != nil {
				return err
			}
			results = append(results, result)
		}
	}
	s.chosen = s.chosen.Keep(wanted)
	summary, err := s.finish(results)
	// A parallel suite shows what is printed only on failure, but always shows an entry. Braces would be taken for colours.
	ginkgo.AddReportEntry("Summary", strings.ReplaceAll(summary, "{{", "{ {"))
	return err
}
