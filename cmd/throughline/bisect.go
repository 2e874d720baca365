package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports"
)

func bisectCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "bisect (--focus REGEX | --timeline FILE) TARGET TARGET...",
		Short: "Find the first of several targets that fails a scenario",
		Long: `Run scenarios on the targets, oldest first, until each has failed. A later release may have the fix, so
none is skipped. It needs root on Linux. The exit status is 1 if a scenario fails on any of them.

` + targetsHelp,
		Example: "  throughline bisect --focus '^udp/scale-to-zero$' kube-proxy:1.32.2 kube-proxy:1.32.3 kube-proxy:1.33.4",
		Args:    cobra.MinimumNArgs(2),
		RunE:    f.bisect,
	}
	flags := command.Flags()
	flags.StringVar(&f.Focus, "focus", "", "the scenarios whose names match this `regex`")
	flags.StringVar(&f.timeline, "timeline", "", "the timeline at this `path`")
	flags.StringVar(&f.With, "with", "", withHelp)
	flags.IntVar(&f.Repeat, "repeat", 1, "run each scenario `N` times on each target, for a race")
	flags.Uint64Var(&f.Seed, "seed", 1, "the seed, `N`, of source ports and probe timing")
	addTolerateFlag(command, &f.Tolerate)
	flags.StringVar(&f.Out, "out", "", "keep each target's report in a numbered folder of this `folder`")
	command.MarkFlagsOneRequired("focus", "timeline")
	return command
}

func (f *runFlags) bisect(command *cobra.Command, targets []string) error {
	chosen, _, err := f.choose(command)
	if err != nil {
		return err
	}
	for _, target := range targets { // a mistake in the last should not wait for the others
		if _, err := engine.Describe(engine.Options{Target: target, With: f.With}); err != nil {
			return err
		}
	}
	say := func(format string, args ...any) {
		_, _ = fmt.Fprintln(command.OutOrStdout(), printable.Line(fmt.Sprintf(format, args...)))
	}
	var findings []string
	lastPass := map[string]string{}
	var outcome error
	for i := 0; i < len(targets) && len(chosen.Cases) > 0; i++ {
		results, err := f.try(command, chosen, targets[i], i+1)
		if err != nil {
			return err
		}
		for _, r := range results {
			switch r.Verdict {
			case reports.Pass:
				lastPass[r.Scenario] = targets[i]
			case reports.Fail:
				findings, outcome = append(findings, firstFailure(r, targets[i], lastPass[r.Scenario])...), exitStatus(1)
				chosen.Cases = slices.DeleteFunc(chosen.Cases, func(c engine.Case) bool { return c.Name == r.Scenario })
			default:
				findings = append(findings, fmt.Sprintf("%s could not be judged on %s: %s", r.Scenario, targets[i], r.Reason))
				if r.Verdict == reports.Error {
					outcome = cmp.Or(outcome, error(trouble))
				}
			}
			say("%-11s %s on %s", r.Verdict, r.Scenario, targets[i])
		}
	}
	for _, c := range chosen.Cases {
		if findings = append(findings, c.Name+" fails on none of the targets."); lastPass[c.Name] == "" {
			outcome = cmp.Or(outcome, error(trouble))
		}
	}
	say("")
	for _, line := range findings {
		say("%s", line)
	}
	return outcome
}

func (f *runFlags) try(command *cobra.Command, chosen engine.Chosen, target string, number int) ([]reports.Result, error) {
	options := f.Options
	if options.Target = target; f.Out != "" {
		options.Out = filepath.Join(f.Out, fmt.Sprint(number))
	}
	e, err := engine.New(command.Context(), options)
	if err != nil {
		return nil, err
	}
	if _, _, err := e.Begin(chosen); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	results := e.RunAll(command.Context(), chosen.Cases, newProgress(io.Discard, 0, 0))
	slices.SortFunc(results, func(a, b reports.Result) int { return cmp.Compare(a.Scenario, b.Scenario) })
	return results, errors.Join(e.Finish(e.Report(chosen, results), nil), e.Close(), command.Context().Err())
}

func firstFailure(r reports.Result, target, lastPass string) []string {
	v := r.Failures()[0]
	lines := []string{fmt.Sprintf("The first target that fails %s is %s.", r.Scenario, target), "  breaks     " + v.Rule + ": " + v.Message}
	if lastPass != "" {
		lines = append(lines, "  last pass  "+lastPass)
	}
	if fault, known := trackrecord.Find(v.Known); known {
		lines = append(lines, "  known      "+fault.Sentence())
	}
	return lines
}
