// Mutants shows that the suite can fail. It builds deliberately broken versions of our own
// software, each an imitation of a kind of fault, and demands that the catalog catches every one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/throughline/throughline/internal/files"
)

// result is one entry of mutants.json.
type result struct {
	Name     string `json:"name"`
	Scenario string `json:"scenario"`
	Promise  string `json:"promise"`
	Caught   bool   `json:"caught"`
	Imitates string `json:"imitates"`
	Tier     string `json:"tier,omitempty"`
	// Reason says why the mutant was not caught.
	Reason string `json:"reason,omitempty"`
	// Explored is the number of seeds that exploration was given, and Seed the first on which the mutant failed.
	Explored int    `json:"explored,omitempty"`
	Seed     uint64 `json:"seed,omitempty"`
}

// atOnce lets one mutant be built while another waits for a deadline.
const atOnce = 2

func main() {
	var t trial
	var focus, sudo string
	flag.StringVar(&t.out, "out", "out", "the folder for mutants.json, and for the reports in its folder mutants")
	flag.StringVar(&focus, "focus", "", "only the mutants whose names match this regular expression")
	flag.StringVar(&sudo, "sudo", "", "the command that runs a program as root")
	flag.IntVar(&t.seeds, "explore", 0, "also explore each mutant with this many seeds, and demand that three quarters are found")
	flag.Parse()
	t.sudo = strings.Fields(sudo)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, &t, focus)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, t *trial, focus string) error {
	pattern, err := regexp.Compile(focus)
	if err != nil {
		return fmt.Errorf("the focus: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(mutants), func(m mutant) bool { return !pattern.MatchString(m.name) })
	if len(chosen) == 0 || t.seeds < 0 {
		return fmt.Errorf("the focus %q must match one of the %d mutants, and the number of seeds cannot be negative", focus, len(mutants))
	}
	if t.root, err = os.Getwd(); err != nil {
		return err
	}
	if t.scratch, err = os.MkdirTemp("", "throughline-mutants-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(t.scratch) }()
	if err := t.prepare(ctx); err != nil {
		return err
	}
	results := make([]result, len(chosen))
	var running errgroup.Group
	running.SetLimit(atOnce)
	for i, m := range chosen {
		running.Go(func() error {
			results[i] = t.try(ctx, m)
			if ctx.Err() == nil {
				fmt.Println(results[i])
			}
			return ctx.Err()
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	summary, err := tally(results)
	fmt.Println(summary)
	return errors.Join(err, files.WriteJSON(filepath.Join(t.out, "mutants.json"), results))
}

func (r result) String() string {
	line := fmt.Sprintf("caught  %s: %s in %s on %s", r.Name, r.Promise, r.Scenario, r.Tier)
	if !r.Caught {
		line = fmt.Sprintf("MISSED  %s: %s", r.Name, r.Reason)
	}
	switch {
	case r.Seed > 0:
		return fmt.Sprintf("%s; found by seed %d", line, r.Seed)
	case r.Explored > 0:
		return fmt.Sprintf("%s; not found in %d seeds", line, r.Explored)
	}
	return line
}

// tally sums up, and fails unless the catalog caught all and any exploration found three quarters.
func tally(results []result) (summary string, err error) {
	caught, found, explored := 0, 0, false
	for _, r := range results {
		explored = explored || r.Explored > 0
		if r.Caught {
			caught++
		}
		if r.Seed > 0 {
			found++
		}
	}
	summary = fmt.Sprintf("The catalog caught %d of %d imitations.", caught, len(results))
	if caught < len(results) {
		err = fmt.Errorf("%d were missed", len(results)-caught)
	}
	if !explored {
		return summary, err
	}
	if 4*found < 3*len(results) {
		err = errors.Join(err, errors.New("exploration found less than three quarters"))
	}
	return fmt.Sprintf("%s Exploration alone found %d.", summary, found), err
}
