package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/sim/explore"
)

type exploreFlags struct {
	engine  engine.Options
	explore explore.Options
}

func exploreCommand() *cobra.Command {
	f := exploreFlags{explore: explore.Options{Seeds: explore.Seeds{First: 1, Last: 200}}}
	command := &cobra.Command{
		Use:   "explore",
		Short: "Run random timelines against a target, and shrink those that fail",
		Long: `Run a random timeline for each seed, and write a report. Of the seeds that fail in one way, the
first is shrunk, and saved as a timeline for run --timeline and as a Go scenario. It needs root
on Linux. The tier sim takes the native target; netns takes any.

` + targetsHelp,
		Example: `  throughline explore --seeds 1..10000
  throughline explore --tier netns --target ./my-proxy.yaml --baseline out/report.json --out explored`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	addTargetFlags(command, &f.engine)
	flags := command.Flags()
	flags.StringVar(&f.engine.Tier, "tier", "sim", "the `tier` on which timelines run: sim, netns or kind")
	flags.Var(&f.explore.Seeds, "seeds", "the seeds to run, both ends included, or one seed")
	flags.StringVar(&f.explore.Shard, "shard", "", "only part `I/N` of the seeds, with I from 1")
	flags.IntVar(&f.engine.Parallel, "parallel", 0, "run `N` timelines at once (default: what suits the tier and the machine)")
	flags.StringVar(&f.engine.BaselinePath, "baseline", "", "look past failures that have only the symptoms of this `report`")
	flags.IntVar(&f.explore.ShrinkRuns, "shrink-runs", 300, "spend at most `N` runs on shrinking each kind of failure; 0 shrinks nothing")
	flags.IntVar(&f.explore.StopAfter, "stop-after", 0, "start no further seed once `N` have failed, known failures aside")
	flags.StringVar(&f.engine.Out, "out", "out", "write the report into this `folder`")
	complete(command, "tier", cobra.ShellCompDirectiveNoFileComp, engine.Tiers()...)
	return command
}

func (f *exploreFlags) run(command *cobra.Command) (err error) {
	switch {
	case f.engine.Parallel < 1 && command.Flags().Changed("parallel") || f.engine.Out == "":
		return errors.New("--parallel must be at least 1, and --out must name a folder")
	case f.explore.ShrinkRuns < 0 || f.explore.StopAfter < 0:
		return errors.New("--shrink-runs and --stop-after cannot be negative")
	}
	if f.explore.Baseline, err = engine.LoadBaseline(f.engine.BaselinePath, nil); err != nil {
		return err
	}
	out := f.engine.Out
	f.engine.Seed, f.explore.Out = f.explore.Seeds.First, out
	debug.SetGCPercent(400) // a run makes much garbage, and keeps little
	e, err := engine.New(command.Context(), f.engine)
	if err != nil {
		return err
	}
	if _, _, err := e.Begin(engine.Chosen{Only: true}); err != nil {
		return errors.Join(err, e.Close())
	}
	f.explore.Progress = &exploreProgress{w: command.ErrOrStderr(), began: time.Now(), told: time.Now()}
	outcome, err := explore.Run(command.Context(), e, f.explore)
	if outcome == nil {
		return errors.Join(err, e.Finish(&reports.Report{Run: &reports.Run{Partial: true}}, nil), e.Close())
	}
	err = errors.Join(err, e.Finish(outcome.Report, outcome.Baseline), e.Close())
	for _, finding := range outcome.Findings {
		printFinding(command.OutOrStdout(), finding, out)
	}
	outcome.Report.Summary(command.OutOrStdout(), out, outcome.Baseline, colorful(command.OutOrStdout()))
	if err != nil {
		return err
	}
	return status(outcome.Report.ExitCode(outcome.Baseline))
}

func printFinding(w io.Writer, f explore.Finding, out string) {
	const mostListed = 10
	seeds := strings.Trim(fmt.Sprint(f.Seeds[:min(len(f.Seeds), mostListed)]), "[]")
	if len(f.Seeds) > mostListed {
		seeds += fmt.Sprintf(" and %d more", len(f.Seeds)-mostListed)
	}
	text := strings.TrimSpace(fmt.Sprintf("Found: %s. Seeds: %s. %s", f.Symptom, seeds, f.Note)) + "\n"
	for i, step := range f.Steps {
		text += fmt.Sprintf("  %d. %s\n", i+1, step)
	}
	if f.Timeline != "" {
		text += fmt.Sprintf("  as data: %s\n  as Go:   %s\n", filepath.Join(out, f.Timeline), filepath.Join(out, f.Source))
	}
	_, _ = fmt.Fprintln(w, text)
}

// exploreProgress prints each seed that does not pass, and now and then how far the run is.
type exploreProgress struct {
	w           io.Writer
	began, told time.Time
	// shrinking is the last line about that.
	shrinking string
}

func (p *exploreProgress) Ran(r reports.Result, known string, done, total int) {
	const quiet = 10 * time.Second
	var text string
	switch {
	case known != "":
		text = fmt.Sprintf("known       %s, like %s", r.Scenario, known)
	case r.Verdict == reports.Fail:
		text = fmt.Sprintf("fail        %s: %s", r.Scenario, r.Violations[0].Promise)
	case r.Verdict != reports.Pass:
		text = fmt.Sprintf("%-11s %s", r.Verdict, r.Scenario)
	}
	if text != "" {
		_, _ = fmt.Fprintf(p.w, "[%*d/%d] %s\n", len(fmt.Sprint(total)), done, total, printable.Line(text))
	}
	if done == total || time.Since(p.told) > quiet {
		p.told = time.Now()
		_, _ = fmt.Fprintf(p.w, "[%*d/%d] %.1f seeds a second\n", len(fmt.Sprint(total)), done, total, float64(done)/time.Since(p.began).Seconds())
	}
}

func (p *exploreProgress) Shrinking(scenario string, steps int) {
	if line := fmt.Sprintf("shrinking %s: %d steps\n", scenario, steps); line != p.shrinking {
		p.shrinking = line
		_, _ = io.WriteString(p.w, line)
	}
}
