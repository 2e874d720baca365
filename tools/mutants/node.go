package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults that show only beside a real node's other traffic, firewall and pods.
func init() {
	const bpf = "datapath/internal/kernel/bpf/"
	register(mutant{
		name: "direct-flows-untracked", imitates: "a translated flow that takes the tuple of a connection which uses no Service",
		scenario: "service/direct-and-service", promise: timeline.Continuity,
		edits: []edit{{bpf + "track.h", "|| !(p->traits & TRAIT_STAGED)", "|| p->origin != ORIGIN_NODE"}},
	}, mutant{
		name: "answer-taken-for-new-flow", imitates: "cilium#44348: the answer to what a node sent from a node port's number goes to the Service",
		scenario: "service/answer-to-node-port", promise: timeline.Availability,
		edits: []edit{{bpf + "track.h", "|| !(p->traits & TRAIT_STAGED)", "|| p->origin == ORIGIN_NODE"}},
	}, mutant{
		name: "one-stage", imitates: "a proxy that translates on ingress alone, so that conntrack sees each direction as another connection",
		scenario: "service/firewall", promise: timeline.Availability, tier: "netns",
		edits: []edit{{"datapath/internal/kernel/devices.go", "	if staged {", "	if staged && device.Bare {"}},
	}, mutant{
		name: "early-fragments-lost", imitates: "a proxy that cannot place a fragment which overtakes its datagram's first",
		scenario: "packet/fragment-order", promise: timeline.Convergence,
		edits: []edit{{bpf + "fragment.h", "p->stage == FIRST_STAGE ? hold(skb, p) : VERDICT_IGNORE", "VERDICT_IGNORE"}},
	}, mutant{
		name: "half-close-ends-flow", imitates: "a proxy that forgets a connection at the client's FIN",
		scenario: "service/half-close", promise: timeline.Availability,
		edits: []edit{{bpf + "track.h", "	renew(p, &p->h.tuple, f);\n", "renew(p, &p->h.tuple, f);\nif (p->signal == SIGNAL_DONE)\nretire(&p->h.tuple, p->now, ALWAYS);\n"}},
	}, mutant{
		name: "pod-starts-unserved", imitates: "a pod that starts while the agent is down, and gets no programs",
		scenario: "restart/pod-starts-while-down", promise: timeline.Availability,
		edits: []edit{{"datapath/internal/kernel/extend.go", "err = d.hook(device, d.serving())", "continue"}},
	}, mutant{
		name: "flood-fills-table", imitates: "a table that keeps unanswered flows until they expire, and refuses new ones meanwhile",
		scenario: "capacity/flood", promise: timeline.Availability,
		edits: []edit{{bpf + "evict.h", "return dead_rank(seen, now);", "return RANK_LIVE;"}},
	}, mutant{
		name: "pod-starts-unprotected", imitates: "a policy engine that isolates a new pod only once it has heard of its address",
		scenario: "policy/new-pod-is-isolated", promise: timeline.Isolation,
		edits: []edit{{"datapath/policy/admit.go", `return nil, errors.New("the agent has not seen the pod's object, and so cannot tell its network policies")`, "return nil, nil"}},
	}, mutant{
		name: "hints-ignored", imitates: "a proxy that claims to follow topology hints, and does not",
		scenario: "service/same-zone", promise: timeline.Membership,
		edits: []edit{{"datapath/internal/intent/topology.go", "case byZone && forZone:", "case byZone && forZone && forNode:"}},
	}, mutant{
		name: "ranges-shut-other-family", imitates: "IPv4 source ranges that shut all IPv6 clients out",
		scenario: "service/ranges-of-one-family", promise: timeline.Availability,
		edits: []edit{{"datapath/internal/intent/service.go", "if len(ranges) == 0 &&", "if len(s.sourceRanges) == 0 &&"}},
	}, mutant{
		name: "checksum-offload-ignored", imitates: "a rewrite that takes every checksum for a finished one, and so spoils those that a device is to finish",
		scenario: "service/cluster-ip", promise: timeline.Availability, tier: "netns",
		edits: []edit{{bpf + "rewrite.h", "address_change, flags | CSUM_PSEUDO_HEADER)", "address_change, flags)"}},
	}, mutant{
		name: "gateway-decodes-slash", imitates: "a Gateway that matches the decoded path, so that /cart%2Fx has the prefix /cart",
		scenario: "gateway/escaped-slash", promise: timeline.Membership,
		edits: []edit{{"controlplane/gateway/match.go", "normalPath(r.URL.EscapedPath())", "normalPath(r.URL.Path)"}},
	})
}
