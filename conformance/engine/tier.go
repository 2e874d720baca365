package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/conformance/internal/tier/simulated"
	_ "github.com/throughline/throughline/conformance/internal/tier/subprocess" // worlds and native components are this executable
)

// The APIs that a target can be given.
const (
	embeddedAPI = "embedded"
	realAPI     = "real"
)

// opener checks that this machine can test the plan on one tier. What takes long waits for the first job.
type opener func(context.Context, Options, *targets.Plan) (runner.Tier, error)

var tiers = map[string]opener{
	netns.Tier:     openNetns,
	"kind":         openKind,
	simulated.Name: openSim,
}

// Tiers lists the tiers' names.
func Tiers() []string { return slices.Sorted(maps.Keys(tiers)) }

// APIs lists the values of Options.API.
func APIs() []string { return []string{embeddedAPI, realAPI} }

func (o Options) tier() string { return cmp.Or(o.Tier, netns.Tier) }

func (o Options) checkTier() error {
	switch {
	case tiers[o.tier()] == nil:
		return fmt.Errorf("there is no tier %q: the tiers are %v", o.Tier, Tiers())
	case o.API != "" && !slices.Contains(APIs(), o.API):
		return fmt.Errorf("there is no API %q: the APIs are %v", o.API, APIs())
	case o.EveryGap && o.tier() != simulated.Name:
		return fmt.Errorf("only the tier sim can stop a target at every gap between its writes, and not %s", o.tier())
	case o.Image != "" && o.tier() != "kind":
		return fmt.Errorf("a node image is for the tier kind, not for %s", o.tier())
	}
	return nil
}
