package matchers_test

import (
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/throughline/throughline/conformance/matchers"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func resultOf(verdict reports.Verdict, broken ...timeline.Promise) reports.Result {
	result := reports.Result{Scenario: "udp/x", Tier: "netns", Verdict: verdict}
	for _, promise := range broken {
		result.Violations = append(result.Violations, reports.Violation{Promise: promise, Message: "it \x1b[2J broke"})
	}
	return result
}

func TestMatchers(t *testing.T) {
	g := gomega.NewWithT(t)
	passed, failed := resultOf(reports.Pass), resultOf(reports.Fail, timeline.Continuity)
	g.Expect(&passed).To(matchers.Pass())
	g.Expect(resultOf(reports.Unsupported)).NotTo(matchers.Pass())
	g.Expect(failed).To(matchers.Break(timeline.Continuity))
	g.Expect(failed).NotTo(matchers.Break(timeline.Separation))

	known, clean := &reports.Report{Results: []reports.Result{failed}}, &reports.Report{Results: []reports.Result{passed}}
	g.Expect(failed).NotTo(matchers.NotRegress(nil))
	g.Expect(failed).To(matchers.NotRegress(known))
	g.Expect(resultOf(reports.Fail, timeline.Continuity, timeline.Source)).NotTo(matchers.NotRegress(known))
	g.Expect(resultOf(reports.Error)).NotTo(matchers.NotRegress(known))
	g.Expect(resultOf(reports.Unsupported)).To(matchers.NotRegress(nil))
	g.Expect(resultOf(reports.Unsupported)).NotTo(matchers.NotRegress(clean))

	if message := matchers.Pass().FailureMessage(failed); !strings.Contains(message, `breaks continuity: it \x1b[2J broke`) {
		t.Errorf("the message is %q", message)
	}
	g.Expect(matchers.Pass().Match("pass")).Error().To(gomega.HaveOccurred())
}
