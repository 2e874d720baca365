package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/catalog"
)

type runFlags struct {
	engine.Options
	engine.Selection
	timeline  string
	manifests []string
}

func runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run",
		Short: "Run scenarios against a target, and write a report",
		Long:  "Run scenarios against a target, and write a report. It needs root on Linux.\n\n" + targetsHelp,
		Example: `  throughline run --focus '^protocol/'
  throughline run --target ./my-proxy.yaml --baseline known.json
  throughline run --from kube-proxy:old/kube-proxy --to kube-proxy:new/kube-proxy --manifests services.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	addTargetFlags(command, &f.Options)
	flags := command.Flags()
	flags.StringVar(&f.Tier, "tier", "netns", "the `tier` on which scenarios run: netns, kind or sim")
	flags.StringVar(&f.API, "api", "embedded", "the Kubernetes `API` that the target talks to on netns: embedded or real")
	flags.StringVar(&f.Image, "image", "", "kind's node `image`, run by your own Docker or Podman (default: one assembled from packages)")
	addSelectionFlags(command, &f.Selection)
	flags.IntVar(&f.Repeat, "repeat", 1, "run each scenario `N` times, and report the worst")
	flags.BoolVar(&f.EveryGap, "every-gap", false, "on sim, run each scenario again for each write of the target, which dies there or sees it fail")
	flags.Uint64Var(&f.Seed, "seed", 1, "the seed, `N`, of source ports and probe timing, and on sim of the order of events")
	flags.IntVar(&f.Parallel, "parallel", 0, "run `N` scenarios at once (default: what suits the tier and the machine)")
	flags.StringVar(&f.timeline, "timeline", "", "run the timeline at this `path`, or each one in that folder, in place of the catalog")
	addManifestsFlag(command, &f.manifests, "in place of the catalog, test the Services")
	addTolerateFlag(command, &f.Tolerate)
	flags.StringVar(&f.BaselinePath, "baseline", "", "fail only on regressions from this `report`")
	flags.StringVar(&f.Out, "out", "out", "write the report into this `folder`")
	flags.BoolVar(&f.Resume, "resume", false, "go on from the partial report in that folder")
	flags.BoolVar(&f.FailFast, "fail-fast", false, "start no further scenario once one has failed, known failures aside")
	command.MarkFlagsMutuallyExclusive("timeline", "manifests")
	complete(command, "tier", cobra.ShellCompDirectiveNoFileComp, engine.Tiers()...)
	complete(command, "api", cobra.ShellCompDirectiveNoFileComp, engine.APIs()...)
	return command
}

func (f *runFlags) run(command *cobra.Command) error {
	if f.Repeat < 1 || f.Parallel < 1 && command.Flags().Changed("parallel") || f.Out == "" {
		return errors.New("--repeat and --parallel must be at least 1, and --out must name a folder")
	}
	chosen, cases, err := f.choose(command)
	if err != nil {
		return err
	}
	whole := cases
	if chosen.Only {
		whole = nil
	}
	if f.Baseline, err = engine.LoadBaseline(f.BaselinePath, whole); err != nil {
		return err
	}
	e, err := engine.New(command.Context(), f.Options)
	if err != nil {
		return err
	}
	resumed, left, err := e.Begin(chosen)
	if err != nil {
		return errors.Join(err, e.Close())
	}
	command.PrintErrln(printable.Line(e.Announce(left)))
	progress := newProgress(command.ErrOrStderr(), len(resumed), len(chosen.Cases))
	report := e.Report(chosen, append(resumed, e.RunAll(command.Context(), left, progress)...))
	progress.finish()
	err = errors.Join(e.Finish(report, f.Baseline), e.Close())
	report.Summary(command.OutOrStdout(), f.Out, f.Baseline, colorful(command.OutOrStdout()))
	if err != nil {
		return err
	}
	return status(report.ExitCode(f.Baseline))
}

// choose also returns the cases that it chose from.
func (f *runFlags) choose(command *cobra.Command) (chosen engine.Chosen, all []engine.Case, err error) {
	if all, err = f.cases(command); err != nil {
		return chosen, nil, err
	}
	if chosen, err = f.Choose(all); err == nil && len(chosen.Cases) == 0 {
		err = fmt.Errorf("none of the %d scenarios is selected; throughline list shows their names and labels", len(all))
	}
	chosen.Only = f.timeline != "" || len(f.manifests) > 0
	return chosen, all, err
}

func builtin() ([]engine.Case, error) { return engine.Cases(catalog.All()) }

func (f *runFlags) cases(command *cobra.Command) ([]engine.Case, error) {
	switch {
	case f.timeline != "":
		return loadTimelines(f.timeline)
	case len(f.manifests) == 0:
		return builtin()
	}
	cluster, err := loadManifests(command, f.manifests)
	if err != nil {
		return nil, err
	}
	subject, err := engine.Describe(f.Options)
	if err != nil {
		return nil, err
	}
	cluster.Narrow(subject.Features)
	var cases []engine.Case
	for _, c := range cluster.Cases() {
		made := engine.Case{Name: c.Name, Untestable: c.Untestable, Notes: c.Notes}
		if c.Timeline != nil {
			made.Scenario = scenarios.FromTimeline(c.Timeline)
		}
		cases = append(cases, made)
	}
	return cases, nil
}
