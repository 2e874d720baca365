package conformance_test

import (
	"testing"
	"time"

	"github.com/onsi/gomega"

	"github.com/throughline/throughline/conformance"
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/matchers"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func run(t *testing.T, body func(*scenarios.Script)) gomega.Assertion {
	t.Parallel()
	return gomega.NewWithT(t).Expect(conformance.Run(t.Context(), conformance.Config{Target: "native"}, scenarios.New("service/test", "A test.", body)))
}

func web(s *scenarios.Script, pods int) (*scenarios.Pods, *scenarios.Traffic) {
	a := s.Node("a")
	group := s.Pods("web", pods)
	return group, s.Hold(s.Client(a), s.Service("web", scenarios.TCP(80).To(group)))
}

func TestAScenariosOwnCheckSeesTheHistory(t *testing.T) {
	run(t, func(s *scenarios.Script) {
		_, traffic := web(s, 2)
		s.Check("seen", func(h *history.History) (found []history.Violation) {
			for _, f := range h.Flows {
				if f.Name == traffic.Flows()[0] && len(f.Probes) > 0 {
					found = append(found, history.Violation{Promise: timeline.Economy, Flow: f.Name})
				}
			}
			return found
		})
	}).To(matchers.Break(timeline.Economy))
}

func TestDamageThatNeverComesIsAnError(t *testing.T) {
	run(t, func(s *scenarios.Script) {
		s.Deadline(5 * time.Second)
		pods, traffic := web(s, 2)
		pods.Grow(1).MustBreak(traffic)
	}).To(matchers.HaveVerdict(reports.Error))
}

func TestAppliedObjectsCanCarryTraffic(t *testing.T) {
	run(t, func(s *scenarios.Script) {
		a := s.Node("a")
		s.Pods("raw", 2)
		s.Apply(`{apiVersion: v1, kind: Service, metadata: {name: raw}, spec: {ports: [{port: 80}]}}`)
		s.Apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: raw, labels: {kubernetes.io/service-name: raw}},
  addressType: IPv4, ports: [{name: "", port: 8080}], endpoints: [{addresses: [$(raw-1.IPv4)]}, {addresses: [$(raw-2.IPv4)]}]}`)
		s.Hold(s.Client(a), s.Applied("raw", scenarios.TCP(80)))
		s.Restart()
	}).To(gomega.And(matchers.Pass(), gomega.HaveField("Probes.Answered", gomega.BeNumerically(">", 42))))
}

func TestAMistakeIsReportedBeforeAnythingStarts(t *testing.T) {
	_, err := conformance.Run(t.Context(), conformance.Config{Target: "absent"}, scenarios.New("service/test", "", func(s *scenarios.Script) { s.Pods("p", 1) }))
	gomega.NewWithT(t).Expect(err).To(gomega.MatchError(gomega.MatchRegexp(`conformance_linux_test.go:\d+: pods need a node`)))
}
