package subset_test

import (
	"fmt"

	"github.com/throughline/throughline/controlplane/subset"
)

// firstNames takes each zone's first names, whoever the members are.
type firstNames struct{}

func (firstNames) Name() string              { return "first" }
func (firstNames) Handover() subset.Handover { return subset.AttachFirst }

func (firstNames) Select(r subset.Request) subset.Zones {
	chosen, zones := subset.Zones{}, r.Nodes.Zones()
	for _, zone := range zones {
		nodes := r.Nodes.In(zone)
		chosen[zone] = append([]string{}, nodes[:min(len(nodes), r.Limit/len(zones))]...)
	}
	return chosen
}

func ExampleStrategy() {
	r := subset.Request{
		Salt: "web/default", Limit: 2,
		Nodes:   subset.NewCandidates(subset.Zones{"a": {"a1", "a2"}, "b": {"b1", "b2"}}),
		Current: subset.Zones{"a": {"a2"}, "b": {"b2"}},
	}
	for _, name := range []string{"steady", "first", "other"} {
		if strategy, err := subset.Named(name, firstNames{}); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(strategy.Select(r))
		}
	}
	// Output:
	// map[a:[a2] b:[b2]]
	// map[a:[a1] b:[b1]]
	// unknown subset strategy "other": choose first or gke or steady
}
