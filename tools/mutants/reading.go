package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults in what the agent takes Services, slices and pods to mean.
func init() {
	const endpoints = "datapath/internal/intent/endpoints.go"
	register(mutant{
		name: "terminating-unused", imitates: "cilium#23744: terminating backends that still serve get no traffic, even when no other is left",
		scenario: "slices/terminating", promise: timeline.Availability,
		edits: []edit{{endpoints, "if len(pool.Active) == 0 {", "if false {"}},
	}, mutant{
		name: "serving-ignored", imitates: "kubernetes#125467: flows stay on a backend that has stopped serving",
		scenario: "udp/backend-stops-serving", promise: timeline.Convergence,
		edits: []edit{{endpoints, "ptr.Deref(c.Serving, true) && ", ""}},
	}, mutant{
		name: "last-slice-wins", imitates: "cilium#26944: one slice is taken for all of a Service's backends",
		scenario: "slices/many-slices", promise: timeline.Availability,
		edits: []edit{{endpoints, "groups = append(groups, s.group)", "groups = []group{s.group}"}},
	}, mutant{
		name: "one-protocol-per-port", imitates: "aws-load-balancer-controller#4405: of TCP and UDP on one port, only one is served",
		scenario: "protocol/tcp-and-udp-on-one-port", promise: timeline.Availability,
		edits: []edit{{"datapath/internal/plan/plan.go", "o.Frontend == c.Frontend", "o.Frontend.Addr == c.Frontend.Addr"}},
	}, mutant{
		name: "host-ip-ignored", imitates: "cilium#14287: host ports that differ only by address are one",
		scenario: "protocol/host-ports", promise: timeline.Membership,
		edits: []edit{{"datapath/internal/intent/pod.go", `if port.HostIP != "" {`, "if false {"}},
	})
}
