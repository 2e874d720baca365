package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults in the choice of a cloud balancer's members, and in the balancer.
func init() {
	const steady = "controlplane/subset/steady.go"
	register(mutant{
		name: "subset-reshuffled", imitates: "ingress-gce#2650's churn: any change of the nodes has the members chosen afresh",
		scenario: "subset/node-joins", promise: timeline.Economy,
		edits: []edit{
			{steady, "kept: slices.Compact(r.survivors(name))}", "}"},
			{steady, "spread(shares, max(r.Limit, 0), salt)", "for _, s := range shares {\nsalt = mix(salt + uint64(len(s.names)))\n}\nspread(shares, max(r.Limit, 0), salt)"},
		},
	}, mutant{
		name: "subset-not-refilled", imitates: "ingress-gce#2650: members that leave are not replaced",
		scenario: "subset/node-drains", promise: timeline.Convergence,
		edits: []edit{{steady, "case len(members) < s.quota:", "case len(members) < s.quota && len(r.Current[s.name]) == 0:"}},
	}, mutant{
		name: "maglev-tables-differ", imitates: "cilium#13461: two balancers make different tables of the same members",
		scenario: "subset/balancer-fails-over", promise: timeline.Continuity,
		edits: []edit{{"datapath/balancer/maglev.go", "next, skip := make(", "seed = rand.Uint64()\nnext, skip := make("}},
	})
}
