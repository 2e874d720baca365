// Package conformance runs scenarios from Go: as subtests with [Test], as
// Ginkgo specs with [Describe], or one at a time with [Run]. All three use the
// engine of the throughline command, and need root on Linux.
//
// Each scenario's world is the calling program itself, started again. Importing
// this package is all that that takes.
package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/conformance/matchers"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
)

// Config says what to test. A field that is left empty is read from the
// environment, as THROUGHLINE_ and its name in capitals.
type Config struct {
	// Target, or From and To, are as on the command line. The default is native.
	Target, From, To string
	// With fills the roles that the target leaves empty. The default is native.
	With string
	// Tier, API and Image are as on the command line. The default is netns, with the embedded API.
	Tier, API, Image string
	// Baseline is a report whose failures are known, and fail no test.
	Baseline string
	// Out is the folder for the report. If it stays empty, none is written.
	Out string
	// Focus, Label and Shard select among the scenarios, as on the command line.
	Focus, Label, Shard string
	Seed                uint64
}

func (c Config) withEnvironment() (Config, error) {
	fields := map[string]*string{
		"WITH": &c.With, "TIER": &c.Tier, "API": &c.API, "IMAGE": &c.Image,
		"BASELINE": &c.Baseline, "OUT": &c.Out, "FOCUS": &c.Focus, "LABEL": &c.Label, "SHARD": &c.Shard,
	}
	if c.Target == "" && c.From == "" && c.To == "" {
		fields["TARGET"], fields["FROM"], fields["TO"] = &c.Target, &c.From, &c.To
	}
	for name, field := range fields {
		*field = cmp.Or(*field, os.Getenv("THROUGHLINE_"+name))
	}
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("THROUGHLINE_SEED"), "1"), 10, 64)
	if err != nil {
		return c, fmt.Errorf("THROUGHLINE_SEED: %w", err)
	}
	c.Seed = cmp.Or(c.Seed, seed)
	return c, nil
}

// suite is a set of scenarios that end in one report.
type suite struct {
	config   Config
	chosen   engine.Chosen
	baseline *reports.Report
	engine   *engine.Engine
}

// newSuite finds every mistake that can be found without starting anything.
func newSuite(config Config, list []*scenarios.Scenario) (s *suite, err error) {
	s = &suite{}
	if s.config, err = config.withEnvironment(); err != nil {
		return nil, err
	}
	cases, err := engine.Cases(list)
	if err != nil {
		return nil, err
	}
	if s.chosen, err = (engine.Selection{Focus: s.config.Focus, Label: s.config.Label, Shard: s.config.Shard}).Choose(cases); err != nil {
		return nil, err
	}
	if len(s.chosen.Cases) == 0 {
		return nil, fmt.Errorf("none of the %d scenarios is selected", len(cases))
	}
	s.baseline, err = engine.LoadBaseline(s.config.Baseline, nil)
	return s, err
}

// start takes true in all but the first process of a parallel suite.
func (s *suite) start(ctx context.Context, joins bool) error {
	c := s.config
	e, err := engine.New(ctx, engine.Options{
		Target: c.Target, From: c.From, To: c.To, With: c.With, Tier: c.Tier, API: c.API, Image: c.Image, Seed: c.Seed,
		Out: c.Out, Baseline: s.baseline, BaselinePath: c.Baseline, Joins: joins,
	})
	if err != nil {
		return err
	}
	if _, _, err := e.Begin(s.chosen); err != nil {
		return errors.Join(err, e.Close())
	}
	s.engine = e
	return nil
}

// finish writes the report, and returns its summary. It fails if the command would.
func (s *suite) finish(results []reports.Result) (summary string, err error) {
	report := s.engine.Report(s.chosen, results)
	err = errors.Join(s.engine.Finish(report, s.baseline), s.engine.Close())
	var text strings.Builder
	report.Summary(&text, s.config.Out, s.baseline, false)
	switch report.ExitCode(s.baseline) {
	case 0:
	case 1:
		err = errors.Join(err, errors.New("the target failed: see the summary"))
	default:
		err = errors.Join(err, errors.New("the run proves nothing: a scenario erred, some did not finish, or none could run"))
	}
	return text.String(), err
}

// Run runs one scenario, and returns its result. It writes the report if the
// configuration names a folder. An error means that the scenario could not be
// tried; without root, that is an error too.
func Run(ctx context.Context, config Config, scenario *scenarios.Scenario) (reports.Result, error) {
	s, err := newSuite(config, []*scenarios.Scenario{scenario})
	if err == nil {
		err = s.start(ctx, false)
	}
	if err != nil {
		return reports.Result{}, err
	}
	result, err := s.engine.Run(ctx, s.chosen.Cases[0], func(int, string) {})
	var results []reports.Result
	if err == nil {
		results = append(results, result)
	}
	return result, errors.Join(err, s.engine.Finish(s.engine.Report(s.chosen, results), s.baseline), s.engine.Close())
}

// Test runs each scenario as a parallel subtest, and then writes the report. A
// scenario that the target does not support is skipped, unless all are.
func Test(t *testing.T, config Config, list ...*scenarios.Scenario) {
	t.Helper()
	s, err := newSuite(config, list)
	if err == nil {
		err = s.start(t.Context(), false)
	}
	if err != nil {
		t.Fatal(err)
	}
	results := make(chan reports.Result, len(s.chosen.Cases))
	var started []string
	t.Cleanup(func() {
		close(results)
		var all []reports.Result
		for result := range results {
			all = append(all, result)
		}
		s.chosen = s.chosen.Keep(started)
		summary, err := s.finish(all)
		t.Log("\n" + summary)
		if err != nil {
			t.Error(err)
		}
	})
	for _, c := range s.chosen.Cases {
		t.Run(c.Name, func(t *testing.T) {
			started = append(started, c.Name) // -run may leave some out
			t.Parallel()
			result, err := s.engine.Run(t.Context(), c, func(int, string) {})
			if err != nil {
				t.Fatal(err)
			}
			results <- result
			acceptable := matchers.NotRegress(s.baseline)
			if ok, err := acceptable.Match(result); err != nil || !ok {
				t.Fatal(acceptable.FailureMessage(result))
			}
			if result.Verdict == reports.Unsupported {
				t.Skip(result.Reason)
			}
		})
	}
}
