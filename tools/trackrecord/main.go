// Trackrecord runs each known fault on a build that has it and on one that does not, and fails if any verdict is wrong.
// With -page it only writes the page that lists them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports"
)

//go:generate go run . -page ../../docs/track-record.md

// raceRuns is how often a race is given the chance to show.
const raceRuns = 5

type settings struct {
	throughline, focus, out string
	repeat                  int
}

func main() {
	var s settings
	flag.StringVar(&s.throughline, "throughline", "throughline", "the program to run")
	flag.StringVar(&s.focus, "focus", "", "only the faults whose IDs match this regular expression")
	flag.StringVar(&s.out, "out", "out/track-record", "the folder for the reports")
	flag.IntVar(&s.repeat, "repeat", 1, "how many times each verdict must hold")
	versions := flag.Bool("versions", false, "only print the kube-proxy releases that are needed")
	file := flag.String("page", "", "only write the page into this file")
	flag.Parse()
	var err error
	switch {
	case *versions:
		fmt.Println(strings.Join(kubeProxyVersions(), " "))
	case *file != "":
		err = os.WriteFile(*file, []byte(page()), 0o644)
	default:
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		err = s.run(ctx)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func kubeProxyVersions() (versions []string) {
	for _, f := range trackrecord.All() {
		for _, match := range regexp.MustCompile(`\$KUBE_PROXY/([0-9.]+)`).FindAllStringSubmatch(f.Fails+" "+f.Passes, -1) {
			versions = append(versions, match[1])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(versions)))
}

// lacking names a variable that the fault needs, and that the environment does not have.
func lacking(f trackrecord.Fault) (name string) {
	os.Expand(f.Fails+" "+f.Passes, func(variable string) string {
		if os.Getenv(variable) == "" {
			name = variable
		}
		return ""
	})
	return name
}

func (s settings) run(ctx context.Context) error {
	focus, err := regexp.Compile(s.focus)
	if err != nil {
		return err
	}
	faults := slices.DeleteFunc(trackrecord.All(), func(f trackrecord.Fault) bool { return !focus.MatchString(f.ID) })
	wrong := make([]error, len(faults))
	var running errgroup.Group
	running.SetLimit(3 * runtime.GOMAXPROCS(0))
	for i, f := range faults {
		if lacking(f) == "" {
			running.Go(func() error {
				wrong[i] = errors.Join(s.try(ctx, f, f.Fails, reports.Fail), s.try(ctx, f, f.Passes, reports.Pass))
				return ctx.Err()
			})
		}
	}
	if err := running.Wait(); err != nil {
		return err
	}
	for i, f := range faults {
		outcome := map[bool]string{true: "shown", false: "WRONG"}[wrong[i] == nil]
		if name := lacking(f); name != "" {
			outcome = "needs " + name
		}
		fmt.Printf("%-18s %-42s %s\n", outcome, f.ID, f.Symptom)
	}
	return errors.Join(wrong...)
}

// flagsFor names a target, or the two builds of an upgrade.
func flagsFor(target string) []string {
	if from, to, upgrade := strings.Cut(target, " -> "); upgrade {
		return []string{"--from", from, "--to", to}
	}
	return []string{"--target", target}
}

// try runs one side of a fault, and says how its verdict is wrong.
func (s settings) try(ctx context.Context, f trackrecord.Fault, target string, want reports.Verdict) error {
	out, runs := filepath.Join(s.out, strings.NewReplacer(":", "-", "#", "-").Replace(f.ID), string(want)), s.repeat
	if f.Race {
		runs = max(runs, raceRuns)
	}
	command := exec.CommandContext(ctx, s.throughline, append([]string{"run", "--out", out, "--repeat", fmt.Sprint(runs), "--focus", "^" + f.Scenario + "$"}, flagsFor(os.ExpandEnv(target))...)...)
	output, err := command.CombinedOutput()
	var report *reports.Report
	if err == nil || command.ProcessState.ExitCode() == 1 {
		report, err = reports.Load(out)
	}
	if err == nil {
		err = verify(f, report, want)
	}
	if err != nil {
		return fmt.Errorf("%s on %s: %w\n%s", f.ID, target, err, output)
	}
	return nil
}

func verify(f trackrecord.Fault, report *reports.Report, want reports.Verdict) error {
	if len(report.Results) != 1 {
		return fmt.Errorf("%d results, not one", len(report.Results))
	}
	switch result := report.Results[0]; {
	case result.Verdict != want:
		return fmt.Errorf("the verdict is %s, not %s", result.Verdict, want)
	case want == reports.Pass:
	case result.FailedRuns != result.Runs && !f.Race:
		return fmt.Errorf("only %d of %d runs failed", result.FailedRuns, result.Runs)
	case !slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Known == f.ID }):
		return errors.New("it fails, but not by this fault")
	}
	return nil
}
