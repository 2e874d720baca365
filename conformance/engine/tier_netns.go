package engine

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
)

// namespaces is the tier netns.
type namespaces struct {
	*netns.Worlds
	// noIPv6 says why this machine cannot run IPv6 scenarios.
	noIPv6 string
	// light means that the target is native or kube-proxy, which cost little to start.
	light bool
}

func openNetns(ctx context.Context, options Options, plan *targets.Plan) (runner.Tier, error) {
	tier := namespaces{Worlds: &netns.Worlds{}}
	tier.light = options.API != realAPI && !slices.ContainsFunc(plan.Components(), func(c runner.Component) bool { return !c.Native && !c.KubeProxy })
	for _, d := range diagnose(ctx, plan, options.API) {
		if d.Optional {
			tier.noIPv6 = d.Problem
		} else if d.Problem != "" {
			return nil, fmt.Errorf("%s: %s", d.Subject, d.Problem)
		}
	}
	return tier, nil
}

func (n namespaces) Unsupported(job *runner.Job) string {
	return netns.Limits(job, n.noIPv6).Unsupported(&job.Timeline)
}

// Parallelism exceeds the cores, since a world spends most of its time waiting.
func (n namespaces) Parallelism() int {
	if n.light {
		return min(4*runtime.GOMAXPROCS(0), 24)
	}
	return min(2*runtime.GOMAXPROCS(0), 16)
}
