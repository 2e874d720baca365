package targets

import "github.com/throughline/throughline/controlplane/subset"

// subsetOption picks the strategy of the controller that scenarios with a cloud put in front of any target.
const (
	subsetOption  = "subset"
	defaultSubset = "steady"
)

// chooseSubset takes the option's value, which may be empty.
func (t *Target) chooseSubset(strategy string) error {
	if strategy == "" {
		return nil
	}
	t.Subset, t.Label = strategy, t.Label+","+subsetOption+"="+strategy
	_, err := subset.Named(strategy)
	return err
}

func (f *file) subset(t *Target) error { return t.chooseSubset(f.Subset) }
