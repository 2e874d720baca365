package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults in how the agent follows the API, and in how it starts.
func init() {
	const store = "datapath/internal/watch/store.go"
	register(mutant{
		name: "prune-before-sync", imitates: "cilium#26944: a starting agent acts before it has every slice",
		scenario: "restart/late-slices", promise: timeline.Availability,
		edits: []edit{{"controlplane/reconcile/loop.go", "l.unlisted[w.Resource] = true", "if w.Resource != EndpointSlices {\nl.unlisted[w.Resource] = true\n}"}},
	}, mutant{
		name: "relist-ignored", imitates: "cilium#48050: what changed while a watch was broken is never applied",
		scenario: "slices/relist", promise: timeline.Convergence,
		edits: []edit{{store, "for name := range s.objects {", "if len(s.objects) > 0 {\nreturn\n}\nfor name := range s.objects {"}},
	}, mutant{
		name: "slice-deletion-ignored", imitates: "kubernetes#105987: a slice that should be gone keeps getting traffic",
		scenario: "slices/slice-deleted", promise: timeline.Convergence,
		edits: []edit{{store, "s.cache.dirty[source] = true\n", "if any(s) != any(s.cache.slices) {\ns.cache.dirty[source] = true\n}\n"}},
	}, mutant{
		name: "coalescing-drops-events", imitates: "Cilium's coalescing of a Service's events, losing those that come within its window",
		scenario: "slices/backend-added", promise: timeline.Convergence,
		edits: []edit{{"datapath/internal/agent/throttle.go", "t.waiting[key] = true", "if _, open := t.quiet[key]; !open {\nt.waiting[key] = true\n}"}},
	}, mutant{
		name: "leftovers-kept", imitates: "cilium#23551: entries that an earlier agent left are never removed",
		scenario: "restart/service-deleted-while-down", promise: timeline.Convergence,
		edits: []edit{{"datapath/internal/plan/reconciler.go", "for _, s := range r.sites {\n\t\tr.mark(s)\n\t}", ""}},
	}, mutant{
		name: "restart-forgets-flows", imitates: "cilium#29667, kubernetes#122740: a starting agent drops the tracked flows, which are then balanced afresh",
		scenario: "restart/remote-backend", promise: timeline.Continuity,
		edits: []edit{
			{"datapath/internal/kernel/datapath.go", "= d.config.Seed, ", "= d.settings.Seed+1, "},
			{"datapath/internal/kernel/datapath.go", "return d.adoptTable()", "return errors.Join(removeIf[bpfTuple, bpfFlow](d.gate, d.maps.Flows, func(bpfTuple) bool { return true }), d.adoptTable())"},
		},
	}, mutant{
		name: "restart-forgets-affinity", imitates: "cilium#26944: a starting agent prunes state that is still needed, here the clients' backends",
		scenario: "upgrade/affinity", promise: timeline.Affinity,
		edits: []edit{{"datapath/internal/kernel/writer.go", "return d.groups[k.Group] == 0", "return d.groups[k.Group] == 0 || !d.active"}},
	})
}
