// Soak repeats the catalog while busy loops compete for every core, and then kills runs at random moments.
// It fails on a wrong verdict, on an error, on growth, and on anything that is left behind.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/catalog"
)

type soak struct {
	engine.Options
	engine.Selection
	throughline string
	runs, kills int
	baseline    *reports.Report
	random      *rand.Rand
	// before is what the machine had when the soak began.
	before census
}

func main() {
	var s soak
	flag.StringVar(&s.throughline, "throughline", "throughline", "the program to kill")
	flag.StringVar(&s.Target, "target", "", "the target")
	flag.StringVar(&s.Focus, "focus", "", "only the scenarios whose names match")
	flag.StringVar(&s.Label, "label", "", "only the scenarios with these labels")
	flag.StringVar(&s.Out, "out", "out/soak", "the folder for the reports of wrong verdicts")
	flag.Uint64Var(&s.Seed, "seed", 1, "the seed of the order, of the runs and of the moments to kill")
	flag.IntVar(&s.runs, "runs", 2000, "how many scenario runs")
	flag.IntVar(&s.kills, "kills", 50, "how many runs to kill")
	baseline := flag.String("baseline", "", "a report of the target's known failures")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.run(ctx, *baseline)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}

func (s *soak) run(ctx context.Context, baseline string) (err error) {
	if s.runs < 0 || s.kills < 0 || s.runs+s.kills == 0 {
		return errors.New("the numbers of runs and of kills cannot be negative, or both zero")
	}
	if baseline != "" {
		if s.baseline, err = reports.Load(baseline); err != nil {
			return err
		}
	}
	cases, err := s.supported(ctx)
	if err != nil {
		return err
	}
	s.random = rand.New(rand.NewPCG(s.Seed, 0))
	if s.before, err = takeCensus(); err != nil {
		return err
	}
	stopLoops, err := startBusyLoops(runtime.NumCPU())
	if err != nil {
		return err
	}
	defer stopLoops()
	fmt.Printf("%d scenarios, beside %d busy loops\n", len(cases), runtime.NumCPU())
	return errors.Join(s.repeat(ctx, cases), s.kill(ctx, cases))
}

// supported lists the selected scenarios that the target can run.
func (s *soak) supported(ctx context.Context) (cases []engine.Case, err error) {
	all, err := engine.Cases(catalog.All())
	if err != nil {
		return nil, err
	}
	chosen, err := s.Choose(all)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(ctx, s.Options)
	if err != nil {
		return nil, err
	}
	for _, c := range chosen.Cases {
		if t, _ := c.Scenario.Timeline(); e.Unsupported(t) == "" { // Cases has looked for mistakes
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		err = errors.New("no scenario is both selected and supported")
	}
	return cases, errors.Join(err, e.Close())
}
