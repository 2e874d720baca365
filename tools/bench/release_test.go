package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/reports"
)

// checkout is the module's root, as a test sees it.
const checkout = "../.."

// released is the folder with the last release's program and source.
func released(b *testing.B) string {
	dir := os.Getenv("THROUGHLINE_RELEASED")
	if dir == "" {
		b.Fatal("THROUGHLINE_RELEASED is not set: use make bench")
	}
	return dir
}

// share selects the part of the scenarios that SHARD names, or all.
func share() string { return "--shard=" + os.Getenv("THROUGHLINE_SHARD") }

// releasedScenarios returns a flag that selects them by name, so that both programs run the same.
func releasedScenarios(b *testing.B) string {
	text, err := exec.CommandContext(b.Context(), filepath.Join(released(b), "throughline"), "list", "--json", share()).Output()
	var listed []struct{ Name string }
	if err == nil {
		err = json.Unmarshal(text, &listed)
	}
	if err != nil {
		b.Fatal(err)
	}
	var names []string
	for _, scenario := range listed {
		names = append(names, regexp.QuoteMeta(scenario.Name))
	}
	return "--focus=^(" + strings.Join(names, "|") + ")$"
}

// timeRun returns the seconds of a whole run, and how many scenarios passed or failed in it.
func timeRun(b *testing.B, folder string, args ...string) (seconds, judged float64) {
	out := b.TempDir()
	run := exec.CommandContext(b.Context(), filepath.Join(folder, "throughline"), append([]string{"run", "--out", out}, args...)...)
	began := time.Now()
	printed, err := run.CombinedOutput()
	seconds = time.Since(began).Seconds()
	mayFail := strings.Contains(strings.Join(args, " "), "kube-proxy:")
	if err != nil && (!mayFail || run.ProcessState.ExitCode() != 1) {
		b.Fatalf("%v\n%s", err, printed)
	}
	report, err := reports.Load(out)
	if err != nil {
		b.Fatal(err)
	}
	for _, result := range report.Results {
		if result.Verdict == reports.Pass || result.Verdict == reports.Fail {
			judged++
		}
	}
	return seconds, judged
}

func compare(b *testing.B, name string, ours, theirs float64) {
	b.ReportMetric(ours, name+"-s")
	b.ReportMetric(theirs, "released-"+name+"-s")
	b.ReportMetric(ours/theirs, name+"-ratio")
}

func BenchmarkNativeBesideTheRelease(b *testing.B) {
	for b.Loop() {
		focus := releasedScenarios(b)
		theirs, _ := timeRun(b, released(b), focus)
		ours, _ := timeRun(b, checkout+"/bin", focus)
		quick, _ := timeRun(b, checkout+"/bin", "--label=quick", share())
		compare(b, "catalog", ours, theirs)
		compare(b, "quick", quick, theirs)
	}
}

func BenchmarkKubeProxyBesideTheRelease(b *testing.B) {
	for b.Loop() {
		focus, target := releasedScenarios(b), "--target=kube-proxy:"+os.Getenv("THROUGHLINE_KUBE_PROXY")
		theirs, theirCount := timeRun(b, released(b), focus, target)
		ours, ourCount := timeRun(b, checkout+"/bin", focus, target)
		compare(b, "scenario", ours/ourCount, theirs/theirCount)
	}
}

// BenchmarkColdBuild compiles what make conformance does, with the modules on the disk and an empty build cache.
func BenchmarkColdBuild(b *testing.B) {
	build := func(source, commands string) float64 {
		command, began := exec.CommandContext(b.Context(), "sh", "-ec", commands), time.Now()
		command.Dir, command.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOCACHE="+b.TempDir())
		if printed, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, printed)
		}
		return time.Since(began).Seconds()
	}
	const clean = "rm -f .tools/ginkgo .tools/conformance.test; "
	for b.Loop() {
		// The release has no target that only builds, so these are the lines of its Makefile that do.
		theirs := build(filepath.Join(released(b), "source"), clean+`eval "$(make --dry-run conformance | grep '^go ')"`)
		compare(b, "build", build(checkout, clean+"make suite"), theirs)
	}
}
