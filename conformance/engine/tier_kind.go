package engine

import (
	"context"
	"errors"

	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/runner"
)

func openKind(context.Context, Options, *targets.Plan) (runner.Tier, error) {
	return nil, errors.New("this release has no tier kind")
}
