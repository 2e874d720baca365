// Bench runs the benchmarks one after the other, and prints each figure beside its peer's and its goal.
// It fails if a benchmark does, but not for a missed goal, which depends on the machine.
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
	"slices"
	"strings"
	"syscall"

	"github.com/throughline/throughline/internal/files"
)

type settings struct{ sudo, kubeProxy, cilium, released, shard, focus, out string }

func main() {
	var s settings
	flag.StringVar(&s.sudo, "sudo", "", "the command that runs a program as root")
	flag.StringVar(&s.kubeProxy, "kube-proxy", "", "the folder in which kube-proxy is installed")
	flag.StringVar(&s.cilium, "cilium", "", "a folder with Cilium's bpf_host.o and bpf_sock.o")
	flag.StringVar(&s.released, "released", "", "a folder with the last release's program, and its source in source/")
	flag.StringVar(&s.shard, "shard", "", "beside the release, run only the part I/N of the scenarios")
	flag.StringVar(&s.focus, "focus", "", "only the benchmarks whose names match this regular expression")
	flag.StringVar(&s.out, "out", "out", "the folder for bench.md and bench.txt")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (s settings) run(ctx context.Context) error {
	chosen, err := choose(s.focus)
	if err != nil {
		return err
	}
	asRoot, err := s.launcher()
	if err != nil {
		return err
	}
	var table, raw strings.Builder
	var failures []error
	table.WriteString(tableHead)
	fmt.Print(tableHead)
	for _, b := range chosen {
		output, lines, err := b.run(ctx, asRoot)
		if ctx.Err() != nil {
			failures = append(failures, ctx.Err())
			break
		}
		raw.WriteString(output)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w\n%s", b.name, err, output))
			lines = fmt.Sprintf("| %s | | | | | **failed** |\n", b.rows[0].what)
		}
		table.WriteString(lines)
		fmt.Print(lines)
	}
	return errors.Join(append(failures,
		files.Write(filepath.Join(s.out, "bench.md"), []byte(table.String())), files.Write(filepath.Join(s.out, "bench.txt"), []byte(raw.String())))...)
}

func choose(focus string) ([]benchmark, error) {
	pattern, err := regexp.Compile(focus)
	if err != nil {
		return nil, fmt.Errorf("the focus: %w", err)
	}
	var chosen []benchmark
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
		if pattern.MatchString(b.name) {
			chosen = append(chosen, b)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("the focus %q matches none of %s", focus, strings.Join(names, ", "))
	}
	return chosen, nil
}

// launcher is the command that starts a test binary as root, and tells it where the peers are.
func (s settings) launcher() (string, error) {
	words := slices.Concat(strings.Fields(s.sudo), []string{"env", "PATH=" + os.Getenv("PATH"), "THROUGHLINE_SHARD=" + s.shard})
	for _, peer := range []struct{ variable, dir, file string }{
		{"THROUGHLINE_KUBE_PROXY", s.kubeProxy, "bin/kube-proxy"}, {"THROUGHLINE_CILIUM", s.cilium, "bpf_host.o"},
		{"THROUGHLINE_RELEASED", s.released, "throughline"},
	} {
		if peer.dir == "" {
			continue
		}
		dir, err := filepath.Abs(peer.dir)
		if _, missing := os.Stat(filepath.Join(dir, peer.file)); err != nil || missing != nil {
			return "", errors.Join(err, missing)
		}
		words = append(words, peer.variable+"="+dir)
	}
	return "'" + strings.Join(words, "' '") + "'", nil
}

// run returns what the benchmark printed, and its lines of the table.
func (b benchmark) run(ctx context.Context, launcher string) (output, lines string, err error) {
	command := exec.CommandContext(ctx, "go", "test", "-vet=off", "-exec", launcher, "-timeout", "1h", "-run", "^$",
		"-bench", "^"+b.function+"$", "-benchtime", fmt.Sprint(max(b.times, 1), "x"), "./"+b.pkg)
	printed, err := command.CombinedOutput()
	output = string(printed)
	if err != nil {
		return output, "", err
	}
	m, err := parse(output, b.function)
	for i := 0; i < len(b.rows) && err == nil; i++ {
		var line string
		line, err = b.rows[i].line(m)
		lines += line
	}
	return output, lines, err
}
