package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults in which writes the agent makes, and in their order. Those that last for one gap between two writes need the tier sim.
func init() {
	const reconciler, writer, entry = "datapath/internal/plan/reconciler.go", "datapath/internal/kernel/writer.go", "datapath/internal/plan/entry.go"
	register(mutant{
		name: "detach-before-attach", imitates: "cilium#28088, calico#12192: a device has no program for a moment when the agent starts",
		scenario: "upgrade/rolling", promise: timeline.Continuity, tier: "sim",
		edits: []edit{{"datapath/internal/kernel/programs.go", "clear(d.hooked)", "clear(d.hooked)\nif err := d.home.detachIf(func(int) bool { return true }); err != nil {\nreturn err\n}"}},
	}, mutant{
		name: "prune-before-migrate", imitates: "Cilium 1.18's migration in the wrong order: the ANY entry goes before its successors are written",
		scenario: "protocol/any-migrated", promise: timeline.Availability, tier: "sim",
		edits: []edit{{reconciler, "for _, put := range writes.Puts {", "for _, put := range writes.Puts {\nfor _, f := range put.Succeeds {\n_ = r.writer.Delete(f)\n}"}},
	}, mutant{
		name: "swap-before-migrate", imitates: "Cilium 1.19 over unmigrated ANY entries: the program without a fallback runs before the entries that it needs exist",
		scenario: "protocol/any-migrated", promise: timeline.Availability, tier: "sim",
		edits: []edit{{reconciler, "writes := planSites(r.keying, r.dirty)", "writes := planSites(r.keying, r.dirty)\nif !r.active {\nr.active = r.writer.Activate() == nil\n}"}},
	}, mutant{
		name: "master-before-slots", imitates: "Cilium's order of writes reversed: a Service's entry names backends that are not written yet",
		scenario: "slices/backend-added", promise: timeline.Availability, tier: "sim",
		edits: []edit{{writer, "uses references, fresh []*set) error {\n\tfor _, s := range fresh {",
			"uses references, fresh []*set) error {\n_ = d.gate.put(d.maps.Services, new(encodeFrontend(put.Frontend)), new(encodeService(put.Entry, uses)))\nfor _, s := range fresh {"}},
	}, mutant{
		name: "udp-flows-never-move", imitates: "cilium#48244: a UDP socket stays on a backend that was removed",
		scenario: "udp/backend-removed", promise: timeline.Convergence,
		edits: []edit{{writer, "d.settings.Epoch++", ""}},
	}, mutant{
		name: "scale-to-zero-skipped", imitates: "kubernetes#139628: a Service that has no backend left is skipped, and its old ones keep getting traffic",
		scenario: "udp/scale-to-zero", promise: timeline.Convergence,
		edits: []edit{{"datapath/internal/plan/plan.go", "!old.Equal(*f.entry)", "!old.Equal(*f.entry) && len(f.entry.Inside.Active) > 0"}},
	}, mutant{
		name: "backend-id-reused", imitates: "cilium#17729, kubernetes#130542: an ID stands for another backend than it did, here one at another port",
		scenario: "service/change-target-port", promise: timeline.Convergence,
		edits: []edit{{"datapath/internal/kernel/sets.go", "b.Addr.AppendTo(content)", "b.Addr.Addr().AppendTo(content)"}},
	}, mutant{
		name: "policy-edit-lost", imitates: "cilium#39358: a change of an existing Service's external policy reaches only one of its scopes",
		scenario: "service/switch-external-policy", promise: timeline.Convergence,
		edits: []edit{{entry, " && e.Outside.equal(other.Outside)", ""}},
	}, mutant{
		name: "range-edit-lost", imitates: "Kong-KIC#3289: access that was taken away stays, here by source ranges",
		scenario: "service/source-ranges", promise: timeline.Isolation,
		edits: []edit{{entry, " && slices.Equal(e.Sources.Ranges, other.Sources.Ranges)", ""}},
	})
}
