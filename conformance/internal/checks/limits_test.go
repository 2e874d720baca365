package checks_test

import (
	"testing"

	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestAnAddressThatChangesHandsBehindTheBalancerIsNotJudged(t *testing.T) {
	for donor, judged := range map[string]bool{"web": false, "other": true} {
		line := &timeline.Timeline{Cloud: &timeline.Cloud{}, Outside: []timeline.Outside{{Name: "client"}}, Setup: []timeline.Action{
			{StartFlows: []timeline.Flow{{From: "client", To: timeline.Destination{Via: timeline.LoadBalancer, Service: "web"}}}},
			{PutService: &timeline.Service{Name: "heir", AddressOf: donor}},
		}}
		if reason := checks.Unsupported(line); (reason == "") != judged {
			t.Errorf("with the address of %s: %q", donor, reason)
		}
	}
}

func TestPolicyBesideAGatewayIsNotJudged(t *testing.T) {
	if checks.Unsupported(&timeline.Timeline{Controllers: []timeline.Controller{timeline.GatewayController, timeline.PolicyController}}) == "" {
		t.Error("a denied request would be taken for an outage")
	}
}
