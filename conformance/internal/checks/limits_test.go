package checks_test

import (
	"strings"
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

func TestWhatNoRuleReadsIsNotJudged(t *testing.T) {
	const service = `"apiVersion": "v1", "kind": "Service", `
	for fields, want := range map[string]string{
		service + `"spec": {"selector": {"a": "b"}, "trafficDistribution": "PreferClose"}`:                       "",
		`"apiVersion": "v1", "kind": "ConfigMap"`:                                                                "",
		service + `"spec": {"weightedEndpoints": true}`:                                                          "spec.weightedEndpoints",
		service + `"metadata": {"annotations": {"service.cilium.io/affinity": "local"}}`:                         "service.cilium.io/affinity",
		`"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"`:                                          "NetworkPolicy",
		`"apiVersion": "cilium.io/v2", "kind": "CiliumLocalRedirectPolicy"`:                                      "CiliumLocalRedirectPolicy",
		`"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "endpoints": [{"addresses": ["a", "b"]}]`: "second address",
	} {
		got := checks.Unsupported(&timeline.Timeline{Setup: []timeline.Action{{Apply: []byte("{" + fields + "}")}}})
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}
