// Saboteurs tests the judge. It lays small faults over the real kube-proxy, each of which a quick scenario must catch by the
// rule that it breaks, and variants that are different but correct, which must pass.
//
// The program is also each saboteur: under the name kube-proxy or iptables-restore, it plays the one that its folder is named after.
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
)

// realProgram is kube-proxy's name in a saboteur's folder.
const realProgram = "real"

type settings struct {
	throughline, kubeProxy, out, focus string
	full                               bool
}

func main() {
	if err := dispatch(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func dispatch() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	folder, name := filepath.Dir(self), filepath.Base(self)
	if i := slices.IndexFunc(all(), func(s saboteur) bool { return s.name == filepath.Base(folder) }); i >= 0 && name == "kube-proxy" {
		return all()[i].playProxy(folder, os.Args[1:])
	} else if i >= 0 {
		return all()[i].playRestore(name, os.Args[1:])
	}
	var s settings
	flag.StringVar(&s.throughline, "throughline", "throughline", "the program to run")
	flag.StringVar(&s.kubeProxy, "kube-proxy", "", "the real program")
	flag.StringVar(&s.out, "out", "out/saboteurs", "the folder for the reports")
	flag.StringVar(&s.focus, "focus", "", "only the saboteurs whose names match this regular expression")
	flag.BoolVar(&s.full, "full", false, "run all quick scenarios on each variant, in place of those that it bears on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return s.run(ctx, self)
}

func (s settings) run(ctx context.Context, self string) error {
	focus, err := regexp.Compile(s.focus)
	if err != nil {
		return err
	}
	chosen := slices.DeleteFunc(all(), func(one saboteur) bool { return !focus.MatchString(one.name) })
	if len(chosen) == 0 {
		return fmt.Errorf("no saboteur's name matches %q", s.focus)
	}
	// Hard links need the same file system.
	home, err := os.MkdirTemp(filepath.Dir(self), "saboteurs-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }()
	wrong := make([]error, len(chosen))
	var running errgroup.Group
	running.SetLimit(3 * runtime.GOMAXPROCS(0)) // most wait for a deadline
	for i, one := range chosen {
		running.Go(func() error {
			outcome, err := s.try(ctx, one, self, filepath.Join(home, one.name))
			if err != nil {
				outcome, wrong[i] = "WRONG", fmt.Errorf("%s: %w", one.name, err)
			}
			fmt.Printf("%-42s %s\n", one.name, outcome)
			return ctx.Err()
		})
	}
	return errors.Join(running.Wait(), errors.Join(wrong...))
}

func (s settings) try(ctx context.Context, one saboteur, self, folder string) (outcome string, err error) {
	program, err := filepath.Abs(s.kubeProxy)
	err = errors.Join(err, os.Mkdir(folder, 0o755), os.Symlink(program, filepath.Join(folder, realProgram)))
	for _, name := range []string{"kube-proxy", "iptables-restore", "ip6tables-restore"} {
		err = errors.Join(err, os.Link(self, filepath.Join(folder, name)))
	}
	if err != nil {
		return "", err
	}
	out, selection := filepath.Join(s.out, one.name), []string{"--label", "quick", "--focus", "^" + one.scenario + "$"}
	switch {
	case one.breaks != nil:
	case s.full:
		selection = []string{"--label", "quick", "--focus", "^(connection|node|packet|protocol|restart|service|slices|udp|upgrade)/"}
	default:
		selection = []string{"--focus", one.scenario}
	}
	args := append([]string{"run", "--parallel=1", "--target", "kube-proxy:" + filepath.Join(folder, "kube-proxy") + ",name=" + one.name, "--out", out}, selection...)
	run := exec.CommandContext(ctx, s.throughline, args...)
	if output, err := run.CombinedOutput(); err != nil && run.ProcessState.ExitCode() != 1 {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	report, err := reports.Load(out)
	if err != nil {
		return "", err
	}
	return one.verify(report)
}

// verify says how the report shows what it must of the saboteur.
func (s saboteur) verify(report *reports.Report) (outcome string, err error) {
	var broken []string
	for _, result := range report.Results {
		for _, v := range result.Violations {
			if slices.Contains(s.breaks, v.Rule) {
				return fmt.Sprintf("caught by %s in %s", v.Rule, result.Scenario), nil
			}
			broken = append(broken, v.Rule+" in "+result.Scenario)
		}
	}
	switch {
	case len(broken) > 0:
		return "", fmt.Errorf("it should break %v, but broke %s", s.breaks, strings.Join(slices.Compact(broken), ", "))
	case s.breaks != nil:
		return "", fmt.Errorf("%s did not catch it", s.scenario)
	}
	return fmt.Sprintf("passes %d scenarios", len(report.Results)), nil
}
