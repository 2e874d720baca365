package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/internal/netns"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// namespaces is the tier netns.
type namespaces struct {
	// noIPv6 says why this machine cannot run IPv6 scenarios.
	noIPv6 string
}

func openNetns(ctx context.Context, options Options, plan *targets.Plan) (runner.Tier, error) {
	if options.API == realAPI {
		return nil, errors.New("the tier netns has only the embedded API")
	}
	var tier namespaces
	for _, d := range diagnose(ctx, plan) {
		if d.Optional {
			tier.noIPv6 = d.Problem
		} else if d.Problem != "" {
			return nil, fmt.Errorf("%s: %s", d.Subject, d.Problem)
		}
	}
	return tier, nil
}

func (n namespaces) Unsupported(job *runner.Job) string {
	if n.noIPv6 != "" && slices.Contains(job.Timeline.Needs(), timeline.FeatureIPv6) {
		return "this machine has no IPv6: " + n.noIPv6
	}
	return ""
}

func (namespaces) Run(ctx context.Context, job *runner.Job, observer runner.Observer) (runner.Files, error) {
	return netns.Run(ctx, job, observer)
}

func (namespaces) Parallelism() int { return Parallelism() }
func (namespaces) Close() error     { return nil }
