package policy

import (
	"bytes"
	"fmt"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// endsWithObjects checks the number of SharedPolicies that the policies of the default namespace have in the end.
// Other policy engines have none.
func endsWithObjects(want int) func(*history.History) []history.Violation {
	return func(h *history.History) []history.Violation {
		used := map[string]bool{}
		for _, o := range h.Objects {
			if o.Kind == "SharedPolicy" {
				delete(used, o.Name)
				if bytes.Contains(o.Body, fmt.Appendf(nil, `"namespace":%q`, timeline.Namespace)) {
					used[o.Name] = true
				}
			}
		}
		if len(used) == want || !h.Native(timeline.PolicyRole) {
			return nil
		}
		return []history.Violation{{
			Promise: timeline.Economy, At: h.Steps[len(h.Steps)-1].End,
			Message: fmt.Sprintf("the policies have %d SharedPolicies, where they need %d", len(used), want),
		}}
	}
}
