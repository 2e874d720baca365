// Trackrecord runs known bugs on releases that have them and on releases that do
// not, and prints the README's table. It fails if any verdict is wrong.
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

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// row is one bug, with the general scenario that catches it.
type row struct {
	// bug names the public report, if there is one, and says what goes wrong.
	bug, scenario string
	// promise is what the affected side must break.
	promise       timeline.Promise
	fails, passes side
	// besides is a promise that the passing side breaks too, for another cause.
	besides timeline.Promise
}

// side is what the scenario is run on.
type side struct {
	name string
	// flags name the target. They may hold $KUBE_PROXY and $CILIUM.
	flags []string
}

type settings struct {
	throughline, kubeProxy, cilium, out string
	repeat                              int
}

func main() {
	var s settings
	flag.StringVar(&s.throughline, "throughline", "throughline", "the program to run")
	flag.StringVar(&s.kubeProxy, "kube-proxy", "", "the folder with a folder for each kube-proxy release")
	flag.StringVar(&s.cilium, "cilium", "", "the folder with a folder for each Cilium release, laid out as its image is")
	flag.StringVar(&s.out, "out", "out/track-record", "the folder for the reports")
	flag.IntVar(&s.repeat, "repeat", 1, "how many times each verdict must hold")
	versions := flag.Bool("versions", false, "only print the kube-proxy releases that are needed")
	flag.Parse()
	if *versions {
		fmt.Println(strings.Join(kubeProxyVersions(), " "))
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := s.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (s settings) run(ctx context.Context) error {
	rows := kubeProxyRows()
	if s.cilium != "" {
		rows = append(rows, ciliumRows()...)
	}
	wrong := make([]error, len(rows))
	var running errgroup.Group
	running.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, r := range rows {
		running.Go(func() error {
			wrong[i] = errors.Join(s.try(ctx, r, r.fails, reports.Fail), s.try(ctx, r, r.passes, reports.Pass))
			return ctx.Err()
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	fmt.Print(heading)
	for i, r := range rows {
		if wrong[i] == nil {
			fmt.Print(r)
		}
	}
	if s.cilium == "" {
		fmt.Println("\nCilium's rows were not run: they need CILIUM=DIR, with a folder for each release (docs/cilium.md).")
	}
	return errors.Join(wrong...)
}

const heading = "| Bug | Fails on | Passes on | `sudo throughline run` with |\n|---|---|---|---|\n"

func (r row) arguments(on side) []string {
	return append(slices.Clone(on.flags), "--focus", "^"+r.scenario+"$")
}

// String returns the row of the table.
func (r row) String() string {
	return fmt.Sprintf("| %s | %s | %s | `%s --focus '^%s$'` |\n", r.bug, r.fails.name, r.passes.name, strings.Join(r.fails.flags, " "), r.scenario)
}

var unsafeInPath = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// try runs one side of a row, and says how its verdict is wrong.
func (s settings) try(ctx context.Context, r row, on side, want reports.Verdict) error {
	out := filepath.Join(s.out, unsafeInPath.ReplaceAllString(r.scenario+" "+on.name, "-"))
	args := []string{"run", "--out", out, "--repeat", fmt.Sprint(s.repeat)}
	for _, arg := range r.arguments(on) {
		args = append(args, strings.NewReplacer("$KUBE_PROXY", s.kubeProxy, "$CILIUM", s.cilium).Replace(arg))
	}
	command := exec.CommandContext(ctx, s.throughline, args...)
	output, err := command.CombinedOutput()
	var report *reports.Report
	if err == nil || command.ProcessState.ExitCode() == 1 {
		report, err = reports.Load(out)
	}
	if err == nil {
		err = r.verify(report, want)
	}
	if err != nil {
		return fmt.Errorf("%s on %s: %w\n%s", r.scenario, on.name, err, output)
	}
	return nil
}

func (r row) verify(report *reports.Report, want reports.Verdict) error {
	if len(report.Results) != 1 {
		return fmt.Errorf("%d results, not one", len(report.Results))
	}
	result := report.Results[0]
	onlyBesides := !slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Promise != r.besides })
	switch {
	case want == reports.Pass && result.Verdict == reports.Fail && r.besides != "" && onlyBesides:
	case result.Verdict != want:
		return fmt.Errorf("the verdict is %s, not %s", result.Verdict, want)
	case want == reports.Pass:
	case result.FailedRuns != result.Runs:
		return fmt.Errorf("only %d of %d runs failed", result.FailedRuns, result.Runs)
	case !slices.ContainsFunc(result.Violations, func(v reports.Violation) bool { return v.Promise == r.promise }):
		return fmt.Errorf("it fails, but not on %s", r.promise)
	}
	return nil
}
