package engine

import (
	"context"
	"errors"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/tier/simulated"
)

func openSim(_ context.Context, options Options, plan *targets.Plan) (runner.Tier, error) {
	if options.API == realAPI {
		return nil, errors.New("the tier sim has only the embedded API")
	}
	tier, err := simulated.Open(plan.Components()...)
	if err != nil {
		return nil, err
	}
	return tier, nil
}
