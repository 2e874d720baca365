package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
)

// repeat runs the cases round after round, each time in another order and with another seed.
func (s *soak) repeat(ctx context.Context, cases []engine.Case) error {
	var total tally
	var first usage
	var problems []error
	for round := 1; total.runs < s.runs && ctx.Err() == nil; round++ {
		began := time.Now()
		s.random.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
		if err := s.round(ctx, round, slices.Clone(cases[:min(len(cases), s.runs-total.runs)]), &total); err != nil {
			return err
		}
		left := s.before.awaitReturn(ctx, patience)
		now, err := measureUsage()
		if round == 1 {
			first = now
		}
		fmt.Printf("round %d, %s: %s; %s\n", round, time.Since(began).Round(time.Second), total, now)
		if err := errors.Join(left, err, now.grownSince(first)); err != nil {
			problems = append(problems, fmt.Errorf("after round %d: %w", round, err))
		}
	}
	if total.wrong > 0 {
		problems = append(problems, fmt.Errorf("%d of %d runs had a wrong verdict or an error: see %s", total.wrong, total.runs, s.Out))
	}
	return errors.Join(append(problems, ctx.Err())...)
}

// round writes a report only of what is wrong.
func (s *soak) round(ctx context.Context, number int, cases []engine.Case, total *tally) error {
	options := s.Options
	options.Seed, options.Out = s.Seed+uint64(number-1), filepath.Join(s.Out, fmt.Sprint("round-", number))
	e, err := engine.New(ctx, options)
	if err != nil {
		return err
	}
	for i := range cases {
		cases[i].Keep = s.wrong
	}
	var wrong []reports.Result
	for _, result := range e.RunAll(ctx, cases, s) {
		total.runs, total.probes = total.runs+1, total.probes+result.Probes.Sent
		if s.wrong(result) {
			total.wrong, wrong = total.wrong+1, append(wrong, result)
		} else if result.Verdict == reports.Fail {
			total.known++
		}
	}
	if len(wrong) > 0 {
		err = e.Report(engine.Chosen{Only: true}, wrong).Write(options.Out, nil)
	}
	return errors.Join(err, e.Close())
}

func (s *soak) wrong(result reports.Result) bool {
	return result.Verdict == reports.Error || s.baseline.Compare(result).Regression()
}

// Step implements engine.Progress.
func (*soak) Step(string, int, string) {}

// Done implements engine.Progress.
func (s *soak) Done(result reports.Result) {
	if !s.wrong(result) {
		return
	}
	cause := result.Reason
	if len(result.Violations) > 0 {
		cause = fmt.Sprintf("%s: %s", result.Violations[0].Promise, result.Violations[0].Message)
	}
	fmt.Printf("WRONG %s: %s: %s\n", result.Scenario, result.Verdict, cause)
}

type tally struct{ runs, probes, known, wrong int }

func (t tally) String() string {
	return fmt.Sprintf("%d runs, %d probes, %d known failures, %d wrong", t.runs, t.probes, t.known, t.wrong)
}
