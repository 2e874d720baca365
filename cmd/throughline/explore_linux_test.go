package main

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestTheFirstSeedsPassOnNative(t *testing.T) {
	u := newUser(t)
	output := u.run(0, "explore", "--seeds", "1..300")
	u.expectText(output, "300 passed, 0 failed")
	for _, name := range []string{"junit.xml", "summary.md", "index.html"} {
		u.expectText(u.read("out/"+name), "300")
	}
}

func TestExplorationShrinksWhatAProtocolBlindBuildBreaks(t *testing.T) {
	u := newUser(t)
	output := u.run(1, "explore", "--target", "native:v1", "--seeds", "1..12", "--parallel", "1", "--stop-after", "1")
	results := u.report("out").Results
	i := slices.IndexFunc(results, func(r reports.Result) bool { return strings.HasSuffix(r.Scenario, "-shrunk") })
	if i < 0 {
		t.Fatalf("nothing was shrunk:\n%s", output)
	}
	file := path.Join("out", results[i].Files.Timeline)
	u.expectText(output, "Found: separation", file)
	u.expectText(u.read(path.Join(path.Dir(file), "scenario.go")), "scenarios.New(", "s.Hold(")
	if shrunk, err := timeline.Load(path.Join(u.dir, file)); err != nil || len(shrunk.Steps) > 2 {
		t.Errorf("the shrunk timeline is %+v (%v)", shrunk, err)
	}
	u.expectText(u.run(1, "run", "--target", "native:v1", "--timeline", file, "--out", "real"), "breaks separation")
	u.run(0, "run", "--timeline", file, "--out", "fixed")
}

func TestBadUsageOfExploreNamesItsCause(t *testing.T) {
	u := newUser(t)
	u.target("exit 1", "")
	for cause, args := range map[string][]string{
		"such as 17 or 1..200":  {"--seeds", "1-5"},
		"start at 1":            {"--seeds", "0..5"},
		"cannot be negative":    {"--shrink-runs", "-1"},
		"at least 1":            {"--parallel", "0"},
		"is not I/N":            {"--shard", "3/2"},
		"has none of the seeds": {"--seeds", "1", "--shard", "2/2"},
		"use the tier netns":    {"--target", "target.yaml"},
	} {
		u.expectText(u.run(2, append([]string{"explore"}, args...)...), cause)
	}
}
