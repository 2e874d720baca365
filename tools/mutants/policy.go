package main

import "github.com/throughline/throughline/scenarios/timeline"

// Faults in the distribution and the enforcement of network policy.
func init() {
	register(mutant{
		name: "policy-gap-at-restart", imitates: "antrea#5777: an agent that starts lifts its pods' policies until it has listed them again",
		scenario: "policy/no-gap-at-restart", promise: timeline.Isolation,
		edits: []edit{{"datapath/policy/agent.go", "a.folder, err = openFolder(disk)", "for addr := range a.maps.Subjects {\n_ = a.maps.removeSubject(addr)\n}\n_ = a.maps.releaseDevices()\na.folder, err = openFolder(disk)"}},
	}, mutant{
		name: "policy-hash-omits-end-port", imitates: "aci-containers' hash, by which a port and a range that begins with it shared one object",
		scenario: "policy/lookalikes-stay-apart", promise: timeline.Isolation,
		edits: []edit{{"controlplane/policy/translate.go", "sum := sha256.Sum256(text)",
			"if before, after, found := strings.Cut(string(text), `,\"endPort\":`); found {\ntext = []byte(before + strings.TrimLeft(after, \"0123456789\"))\n}\nsum := sha256.Sum256(text)"}},
	}, mutant{
		name: "policy-sharer-takes-all", imitates: "aci-containers' agent, which dropped a shared policy when one of its users was deleted",
		scenario: "policy/sharer-deleted", promise: timeline.Isolation,
		edits: []edit{{"datapath/policy/view.go", "a.selectors.Remove(use{name, u})",
			"for sibling := range last.users {\nif sibling.Namespace == u.Namespace {\na.selectors.Remove(use{name, sibling})\n}\n}"}},
	}, mutant{
		name: "policy-applied-without-its-sets", imitates: "an agent that enforces an edited policy before the addresses of its peers have arrived",
		scenario: "policy/edit-with-late-events", promise: timeline.Continuity,
		edits: []edit{{"datapath/policy/pods.go", "if enforced && missing != nil {", "if enforced && missing != nil && len(rules.ingress) < 0 {"}},
	}, mutant{
		name: "policy-sees-masqueraded-client", imitates: "a client that passes for the backend's own node once a node port has masqueraded it",
		scenario: "policy/real-client", promise: timeline.Isolation,
		edits: []edit{{"datapath/policy/internal/filter/bpf/read.h", "if (f && f->kind != KIND_DIRECT) {", "if (f && f->kind != KIND_DIRECT && !f->reply) {"},
			{"datapath/policy/internal/filter/bpf/filter.c", " || (!w->outbound && w->entered != LOOPBACK_INDEX)", ""}},
	})
}
