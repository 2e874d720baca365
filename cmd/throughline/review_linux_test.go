package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/throughline/throughline/reports"
)

const twoWebs = `
{kind: Service, metadata: {name: web, namespace: shop}, spec: {ports: [{port: 80}]}}
---
{kind: Service, metadata: {name: cart, namespace: shop}, spec: {ports: [{port: 8443}]}}
`

// gappy leaves its node without rules for 300 ms at each start.
const gappy = `"$SELF" agent cleanup; sleep 0.3; exec "$SELF" agent`

func TestAReviewNamesAGapOnceAndAPlanThatPasses(t *testing.T) {
	u := newUser(t)
	u.write("services.yaml", twoWebs)
	u.target(gappy, "")
	u.write("old.yaml", fmt.Sprintf("name: old\ncommand: [%q, agent]\nenv: {%s: throughline}", u.self, actAs))
	flags := []string{"--from", "old.yaml", "--to", "target.yaml", "--manifests", "services.yaml"}
	u.expectText(u.run(0, append([]string{"list"}, flags...)...), "service/shop.cart", "restart/crash", "with 2 Services loaded", "It takes about")
	u.expectText(u.run(0, append([]string{"doctor"}, flags...)...), "The review probes 1 shape")

	output := u.run(1, append([]string{"review", "--focus", "^service/cluster-ip$"}, flags...)...)
	u.expectText(output, "2 Services: shop/cart, shop/web", "then it recovered", "reboot it into the new build: this plan passes", "This upgrade is not safe.")
	report := u.report("out")
	if r := report.Review; r.Upgrade.Safe || !r.Rollback.Safe || !r.Afterwards.Safe || len(r.Causes) != 1 || r.Causes[0].OutageSeconds < 0.25 {
		t.Errorf("the review is %+v", r)
	}
	u.expectText(u.read("out/scenarios/service/shop.cart/old-build-result.json"), `"verdict":"pass"`)
}

func TestAGapIsToleratedAndShownButAMixUpNeverIs(t *testing.T) {
	u := newUser(t)
	u.target(gappy, "")
	u.expectText(u.run(0, "run", "--target", "target.yaml", "--focus", "^restart/new-connections$", "--tolerate", "1m"), "Tolerated gaps", "1 with a tolerated gap")
	result := u.report("out").Results[0]
	if result.Verdict != reports.Pass || !slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Tolerated && v.OutageSeconds > 0.25 }) {
		t.Errorf("the result is %+v", result)
	}
	u.run(0, "report", "recheck", "out")
	u.run(1, "run", "--target", "target.yaml", "--focus", "^restart/new-connections$", "--tolerate", "100ms")
}

func TestEveryCitedPacketIsInTheCapture(t *testing.T) {
	u := newUser(t)
	u.target(gappy, "")
	u.run(1, "run", "--target", "target.yaml", "--focus", "^upgrade/rolling$")
	violations, capture := u.report("out").Results[0].Violations, u.read("out/scenarios/upgrade/rolling/packets.pcapng")
	if len(violations) <= 8 {
		t.Errorf("only %d violations", len(violations))
	}
	for _, v := range violations {
		if v.Packet != nil && !captured(u, capture, v.Packet) {
			t.Errorf("the capture lacks %+v of %s", v.Packet, v.Flow)
		}
	}
}

func TestBisectFindsTheFirstTargetThatFails(t *testing.T) {
	u := newUser(t)
	output := u.run(1, "bisect", "--tolerate", "1ms", "--focus", onePort, "native:v2", "native:v1", "native:v3")
	u.expectText(output, "is native:v1.", "protocols-stay-apart", "last pass  native:v2")
	u.expectText(u.run(2, "bisect", "--focus", onePort, "native:v2", "missing.yaml"), "missing.yaml")
}

func TestMeasureReportsEveryFigureAndFailsOnASlowdown(t *testing.T) {
	u := newUser(t)
	u.write("services.yaml", twoWebs)
	u.expectText(u.run(0, "measure", "--manifests", "services.yaml", "--changes", "3"), "gap at a restart", "1 passed")
	m := u.report("out").Measurements[0]
	if m.Services != 2 || min(m.StartSeconds, m.ChangeSeconds.P50, m.ConnectSeconds.P50, m.BytesPerSecond, m.CPUSeconds, m.MemoryBytes) <= 0 {
		t.Errorf("the measurement is %+v", m)
	}
	u.write("tiny.json", `{"schema": 1, "results": [], "measurements": [{"target": "x", "services": 1, "bytesPerSecond": 1e18}]}`)
	u.expectText(u.run(1, "measure", "--services", "1", "--changes", "3", "--baseline", "tiny.json", "--out", "slow"), "throughput is")
	u.expectText(u.run(2, "measure", "--services", "5", "--baseline", "tiny.json"), "no measurement")
}
