package engine

import (
	"context"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/tier/kind"
)

func openKind(_ context.Context, options Options, plan *targets.Plan) (runner.Tier, error) {
	if err := kind.CheckBuilds(plan.From.Components, plan.To.Components); err != nil {
		return nil, err
	}
	return kind.Open(options.Image)
}
