package checks

import (
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Unsupported says why the checks could not judge the timeline fairly, or is empty. They follow
// a cloud's balancer by its Service's name, and so lose an address that another Service takes over.
func Unsupported(t *timeline.Timeline) string {
	balanced, donors := map[string]bool{}, []string{}
	for a := range t.Actions() {
		for _, f := range a.StartFlows {
			balanced[f.To.Service] = balanced[f.To.Service] || t.Balanced(f)
		}
		if a.PutService != nil {
			donors = append(donors, a.PutService.AddressOf)
		}
	}
	if slices.ContainsFunc(donors, func(name string) bool { return balanced[name] }) {
		return "the checks cannot follow traffic through the cloud's balancer from one Service to another"
	}
	return ""
}
