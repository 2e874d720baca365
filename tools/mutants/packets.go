package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults in the proxy's BPF programs.
func init() {
	const bpf = "datapath/internal/kernel/bpf/"
	register(mutant{
		name: "missing-fallback", imitates: "Cilium 1.17 without its fallback: the new program does not find the ANY entries of the old",
		scenario: "protocol/any-kept-edited-recreated", promise: timeline.Availability,
		edits: []edit{{bpf + "select.h", "found || GENERATION > 2", "found || GENERATION > 1"}},
	}, mutant{
		name: "protocols-collapse", imitates: "cilium#9207: one protocol is served by the other's entry on the same port",
		scenario: "protocol/undeclared-protocol", promise: timeline.Separation,
		edits: []edit{{bpf + "select.h", "struct service *found = map_lookup(&services, key);",
			"struct service *found = map_lookup(&services, key);\nkey->protocol ^= PROTO_TCP ^ PROTO_UDP;\nif (!found)\nfound = map_lookup(&services, key);"}},
	}, mutant{
		name: "udp-flows-rebalanced", imitates: "kubernetes#129982: a change moves UDP flows whose backends are still there",
		scenario: "slices/backend-added", promise: timeline.Continuity,
		edits: []edit{{bpf + "select.h", "if (p->has_backend) {", "if (p->has_backend && p->h.tuple.protocol != PROTO_UDP) {"}},
	}, mutant{
		name: "tuple-keeps-backend", imitates: "cilium#17729: a new connection from an old port follows the old flow, to a pod outside the Service",
		scenario: "service/tuple-reused", promise: timeline.Convergence,
		edits: []edit{{bpf + "track.h", "(p->signal == SIGNAL_OPEN || (p->h.tuple.protocol == PROTO_UDP", "((p->h.tuple.protocol == PROTO_UDP"}},
	}, mutant{
		name: "remote-backend-unmasked", imitates: "cilium#29667's path, broken for good: a backend on another node answers an outside client directly",
		scenario: "service/node-port", promise: timeline.Availability,
		edits: []edit{{bpf + "open.h", "return !p->backend.local || ", "return "}},
	}, mutant{
		name: "zero-checksum-adjusted", imitates: "cilium#28707: a UDP checksum of zero is adjusted like any other",
		scenario: "packet/zero-checksum", promise: timeline.Availability,
		edits: []edit{{bpf + "rewrite.h", "udp ? CSUM_KEEP_ZERO : 0", "0"}},
	}, mutant{
		name: "icmp-untranslated", imitates: "cilium#47755: an ICMP error names the backend instead of the Service, so the client ignores it",
		scenario: "packet/icmp-errors", promise: timeline.Availability,
		edits: []edit{{bpf + "proxy.c", ": translate_error(skb, &p)", ": VERDICT_IGNORE"}},
	})
}
