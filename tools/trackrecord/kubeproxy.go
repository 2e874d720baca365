package main

import (
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

func kubeProxy(version string) side {
	return side{name: "kube-proxy " + version, flags: []string{"--target", "kube-proxy:$KUBE_PROXY/" + version}}
}

func nftables(version string) side {
	return side{name: "kube-proxy " + version + " (nftables)", flags: []string{"--target", "kube-proxy:$KUBE_PROXY/" + version + ",mode=nftables"}}
}

func kubeProxyRows() []row {
	return []row{
		{
			bug: "kubernetes#122740: a restart moves UDP flows to other backends", scenario: "restart/udp-flows-stay",
			promise: timeline.Continuity, fails: kubeProxy("1.31.4"), passes: kubeProxy("1.32.3"),
		},
		{
			bug: "kubernetes#125467: a UDP flow stays on a backend that stopped serving and was removed", scenario: "udp/backend-stops-serving",
			promise: timeline.Convergence, fails: kubeProxy("1.30.3"), passes: kubeProxy("1.31.4"),
		},
		{
			bug: "kubernetes#129982: unrelated changes move the UDP flows of a Service with two ports", scenario: "udp/two-ports",
			promise: timeline.Continuity, fails: kubeProxy("1.32.2"), passes: kubeProxy("1.32.3"),
		},
		{
			bug: "kubernetes#139628: UDP still reaches the old backends after scaling to zero", scenario: "udp/scale-to-zero",
			promise: timeline.Convergence, fails: kubeProxy("1.34.3"), passes: kubeProxy("1.32.2"),
		},
		{
			bug: "kubernetes#126934: under the Local internal policy, UDP flows never reach a node's new backend", scenario: "udp/local-backend-returns",
			promise: timeline.Convergence, fails: kubeProxy("1.30.3"), passes: kubeProxy("1.32.2"),
		},
		{
			bug: "kubernetes#130542: UDP flows stay on the old target port", scenario: "service/change-target-port",
			promise: timeline.Convergence, fails: kubeProxy("1.32.2"), passes: kubeProxy("1.34.3"),
		},
		{
			bug: "Found by exploration, no report known: after a restart, a backend that has come back refuses its share of connections for good", scenario: "restart/backend-returns-while-down",
			promise: timeline.Availability, fails: nftables("1.34.3"), passes: nftables("1.32.3"),
		},
		{
			bug: "No report known: UDP flows that source ranges shut out stay dead once the ranges are lifted", scenario: "service/ranges-of-one-family",
			promise: timeline.Availability, fails: kubeProxy("1.34.3"), passes: nftables("1.34.3"),
		},
	}
}

func kubeProxyVersions() []string {
	var versions []string
	for _, r := range kubeProxyRows() {
		for _, on := range []side{r.fails, r.passes} {
			versions = append(versions, strings.Fields(on.name)[1])
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}
