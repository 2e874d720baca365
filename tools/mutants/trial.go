package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/throughline/throughline/reports"
)

// trial compares mutants with the original.
type trial struct {
	root, scratch, out string
	sudo               []string
	seeds              int
	// original is the program without edits.
	original string
}

// prepare builds the original. What exploration finds in a mutant counts only if the same seeds pass on that.
func (t *trial) prepare(ctx context.Context) (err error) {
	if t.original, err = (mutant{}).build(ctx, t.root, filepath.Join(t.scratch, "original")); err != nil || t.seeds == 0 {
		return err
	}
	seed, err := t.explore(ctx, t.original, "original")
	if seed > 0 {
		return fmt.Errorf("the original fails seed %d", seed)
	}
	return err
}

func (t *trial) try(ctx context.Context, m mutant) result {
	r := result{Name: m.name, Scenario: m.scenario, Promise: string(m.promise), Imitates: m.imitates}
	dir := filepath.Join(t.scratch, m.name)
	defer func() { _ = os.RemoveAll(dir) }()
	program, err := m.build(ctx, t.root, dir)
	if err != nil {
		r.Reason = err.Error()
		return r
	}
	r.Tier, err = t.catch(ctx, m, program)
	r.Caught = err == nil
	if t.seeds > 0 {
		var failed error
		r.Seed, failed = t.explore(ctx, program, m.name)
		r.Explored, r.Caught, err = t.seeds, r.Caught && failed == nil, errors.Join(err, failed)
	}
	if err != nil {
		r.Reason = err.Error()
	}
	return r
}

// catch runs the mutant's scenario on both programs, on the fastest tier that has it.
func (t *trial) catch(ctx context.Context, m mutant, program string) (tier string, err error) {
	tiers := []string{"sim", "netns"}
	if m.tier != "" {
		tiers = []string{m.tier}
	}
	var original, mutated reports.Result
	run := func(program, side string) (reports.Result, error) {
		report, err := t.report(ctx, program, filepath.Join(m.name, side), "run", "--tier", tier, "--focus", "^"+regexp.QuoteMeta(m.scenario)+"$")
		if err != nil {
			return reports.Result{}, err
		}
		return report.Results[0], nil
	}
	for _, tier = range tiers {
		if original, err = run(t.original, "original"); err != nil || original.Verdict != reports.Unsupported {
			break
		}
	}
	if err == nil {
		mutated, err = run(program, "mutant")
	}
	if err != nil {
		return tier, err
	}
	return tier, m.verify(original, mutated)
}

func (m mutant) verify(original, mutated reports.Result) error {
	var broken []string
	for _, v := range mutated.Violations {
		broken = append(broken, string(v.Promise))
	}
	switch slices.Sort(broken); {
	case original.Verdict != reports.Pass:
		return fmt.Errorf("the original gets %s in %s", original.Verdict, m.scenario)
	case mutated.Verdict != reports.Fail:
		return fmt.Errorf("it gets %s in %s", mutated.Verdict, m.scenario)
	case !slices.Contains(broken, string(m.promise)):
		return fmt.Errorf("in %s it breaks %s, but not %s", m.scenario, strings.Join(slices.Compact(broken), " and "), m.promise)
	}
	return nil
}

// explore returns the first seed that fails, or zero.
func (t *trial) explore(ctx context.Context, program, name string) (first uint64, err error) {
	report, err := t.report(ctx, program, filepath.Join(name, "explored"), "explore", "--seeds", fmt.Sprint("1..", t.seeds), "--stop-after", "1", "--shrink-runs", "0")
	if err != nil {
		return 0, err
	}
	for _, r := range report.Results {
		seed, err := strconv.ParseUint(strings.TrimPrefix(r.Scenario, "explore/seed-"), 10, 64)
		if err != nil {
			return 0, err
		}
		if r.Verdict == reports.Fail && (first == 0 || seed < first) {
			first = seed
		}
	}
	return first, nil
}

// report runs a command that writes a report with at least one result, and returns that.
func (t *trial) report(ctx context.Context, program, folder string, args ...string) (*reports.Report, error) {
	out := filepath.Join(t.out, "mutants", folder)
	// The command's status does not tell whether it got as far as a report, so none may be left from before.
	if err := os.RemoveAll(out); err != nil {
		return nil, err
	}
	words := slices.Concat(t.sudo, []string{program}, args, []string{"--out", out})
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	output, runErr := command.CombinedOutput()
	report, err := reports.Load(out)
	if err != nil || len(report.Results) == 0 {
		return nil, fmt.Errorf("throughline %s gave no result: %w\n%s", args[0], errors.Join(runErr, ctx.Err()), output)
	}
	return report, nil
}
