package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults in the controllers of Gateways and of sharded members.
func init() {
	const observe, backend, publish = "controlplane/gateway/observe.go", "controlplane/gateway/backend.go", "controlplane/gateway/publish.go"
	const shards, planner = "controlplane/members/shards.go", "controlplane/members/planner.go"
	register(mutant{
		name: "grant-deletion-ignored", imitates: "kubernetes-ingress-controller#3289: only a grant's new contents requeue routes, so deleting it revokes nothing",
		scenario: "gateway/grant-revoked", promise: timeline.Isolation,
		edits: []edit{{observe, "	return existing(old, now)\n", "	_ = old\n	return existing(nil, now)\n"}},
	}, mutant{
		name: "grant-halves-combine", imitates: "one grant's source and another's target make a permission",
		scenario: "gateway/grant-near-misses", promise: timeline.Isolation,
		edits: []edit{
			{backend, "	for _, grant := range p.grants[t.name.Namespace] {\n", "	source, target := false, false\n	for _, grant := range p.grants[t.name.Namespace] {\n"},
			{backend, "if slices.Contains(grant.Spec.From, from) && slices.ContainsFunc(grant.Spec.To, to) {",
				"if source, target = source || slices.Contains(grant.Spec.From, from), target || slices.ContainsFunc(grant.Spec.To, to); source && target {"},
		},
	}, mutant{
		name: "invalid-share-moves", imitates: "aws-load-balancer-controller: an invalid backend is left out, and its share goes to the valid ones",
		scenario: "gateway/invalid-share", promise: timeline.Membership,
		edits: []edit{{publish, "		if len(sources) == 0 {\n", "		if len(sources) == 0 && b.reason == \"\" {\n"}},
	}, mutant{
		name: "first-shard-only", imitates: "network-services-operator: a route gets shard zero alone, so members beyond 100 get no traffic",
		scenario: "members/one-change", promise: timeline.Availability,
		edits: []edit{{backend, "		slice := p.slices[name]\n", "		slice := p.slices[name]\n		if b.is(networkServices) && len(found) > 0 {\nbreak\n}\n"}},
	}, mutant{
		name: "shards-cut-by-name", imitates: "network-services-operator: members are cut into runs by name, so an early one rewrites every shard",
		scenario: "members/one-change", promise: timeline.Economy,
		edits: []edit{{shards, "if unplaced[name] && len(shards[i]) < shardSize {", "if false {"}},
	}, mutant{
		name: "stale-shards-stay", imitates: "kubernetes#105987: a shard that is no longer needed is left, with its old members",
		scenario: "members/pruned-while-down", promise: timeline.Convergence,
		edits: []edit{{planner, "		if !slices.ContainsFunc(l.shards,", "		if (service == nil || l.provisional) && !slices.ContainsFunc(l.shards,"}},
	})
}
