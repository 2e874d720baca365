package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/topology/realapi"
)

// Diagnosis is one thing that a run needs.
type Diagnosis struct {
	Subject string
	// Problem is empty if the machine has it. Otherwise it gives the cause and the remedy.
	Problem string
	// Optional means that only some scenarios need it.
	Optional bool
}

// Doctor tries out everything that a run of the target needs on the tier netns.
func Doctor(ctx context.Context, options Options) ([]Diagnosis, error) {
	api := options.API
	if err := options.checkTier(); err != nil {
		return nil, err
	}
	plan, err := options.plan()
	if err != nil {
		return nil, err
	}
	all := diagnose(ctx, plan, api)
	if api == realAPI && !slices.ContainsFunc(all, func(d Diagnosis) bool { return d.Problem != "" && !d.Optional }) {
		d := Diagnosis{Subject: "starting the real API"}
		if err := netns.TryRealAPI(ctx); err != nil {
			d.Problem = err.Error()
		}
		all = append(all, d)
	}
	return all, nil
}

// Kernel names the running kernel.
func Kernel() string { return netns.Kernel() }

func diagnose(ctx context.Context, plan *targets.Plan, api string) []Diagnosis {
	needs := []netns.Need{netns.Namespaces, netns.IPv6}
	var programs []targets.Program
	for _, t := range plan.Targets() {
		needs, programs = appendNew(needs, t.Needs), appendNew(programs, t.Programs)
	}
	findings, err := netns.Examine(ctx, needs)
	if err != nil {
		findings = []netns.Finding{{Need: netns.Namespaces, Problem: err.Error()}}
	}
	var all []Diagnosis
	for _, f := range findings {
		all = append(all, Diagnosis{Subject: string(f.Need), Problem: f.Problem, Optional: f.Need == netns.IPv6})
	}
	for _, p := range programs {
		d := Diagnosis{Subject: p.Name}
		if _, err := runner.LookPath(p.Name, runner.Path()); err != nil {
			d.Problem = fmt.Sprintf("%v, and the target runs it: install the package %s", err, p.Package)
		}
		all = append(all, d)
	}
	if api == realAPI {
		all = append(all, findAPIProgram(realapi.Etcd), findAPIProgram(realapi.APIServer))
	}
	return all
}

func findAPIProgram(name string) Diagnosis {
	if _, err := realapi.Find(name); err != nil {
		return Diagnosis{Subject: name, Problem: err.Error()}
	}
	return Diagnosis{Subject: name}
}

func appendNew[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
