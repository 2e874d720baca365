package shrink_test

import (
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/generate"
	"github.com/throughline/throughline/sim/explore/internal/program"
	"github.com/throughline/throughline/sim/explore/internal/shrink"
)

var target = generate.Target{Features: timeline.Features(), Unsupported: func(*timeline.Timeline) string { return "" }}

func admit(p program.Program) (*timeline.Timeline, error) { return target.Admit(p, "explore/test", "") }

// changesWhileDown is a made-up fault: a slice is written while a target is down, under a held UDP flow.
func changesWhileDown(t *timeline.Timeline) bool {
	down, udp := 0, false
	for a := range t.Actions() {
		udp = udp || slices.ContainsFunc(a.StartFlows, func(f timeline.Flow) bool { return f.Mode == timeline.Held && f.To.Protocol == timeline.UDP })
		switch {
		case a.Stop != nil:
			down++
		case a.Start != nil:
			down--
		case a.PutSlice != nil && down > 0 && udp:
			return true
		}
	}
	return false
}

// failing returns the first n generated programs that have the fault.
func failing(t *testing.T, n int) (programs []program.Program) {
	t.Helper()
	for seed := uint64(1); len(programs) < n; seed++ {
		p, err := target.Generate(seed)
		if err != nil || seed > 2000 {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if line, _ := admit(p); changesWhileDown(line) {
			programs = append(programs, p)
		}
	}
	return programs
}

func TestOnlyWhatTheFaultNeedsIsLeft(t *testing.T) {
	for _, p := range failing(t, 8) {
		outcome := shrink.Shrinker{Admit: admit, Fails: changesWhileDown, Workers: 1, Budget: 1000}.Shrink(t.Context(), p)
		line, err := admit(outcome.Program)
		if err != nil {
			t.Fatal(err)
		}
		flows, steps := 0, 4
		for a := range line.Actions() {
			flows += len(a.StartFlows)
		}
		if source, _ := outcome.Program.Source("explore/test", ""); strings.Contains(string(source), ".Orphan()") {
			steps++ // which writes a slice only after a deletion
		}
		// Traffic starts, the target stops, the slice changes, and the target starts. Traffic to a second family or port may be in the way.
		if !outcome.Minimal || !changesWhileDown(line) || len(line.Steps) > steps || len(line.Nodes) > 1 || flows > 2 {
			source, _ := outcome.Program.Source("explore/test", "")
			t.Errorf("after %d runs, with %d flows:\n%s", outcome.Runs, flows, source)
		}
	}
}

func TestWorkersChangeNothingAndTheBudgetHolds(t *testing.T) {
	p := failing(t, 1)[0]
	for _, budget := range []int{5, 1000} {
		var runs atomic.Int64
		alone := shrink.Shrinker{Admit: admit, Workers: 1, Budget: budget, Fails: func(line *timeline.Timeline) bool {
			runs.Add(1)
			return changesWhileDown(line)
		}}.Shrink(t.Context(), p)
		many := shrink.Shrinker{Admit: admit, Fails: changesWhileDown, Workers: 5, Budget: budget}.Shrink(t.Context(), p)
		one, _ := admit(alone.Program)
		other, _ := admit(many.Program)
		if !reflect.DeepEqual(one, other) || alone.Runs != many.Runs {
			t.Errorf("with a budget of %d, one worker took %d runs and five %d, or their timelines differ", budget, alone.Runs, many.Runs)
		}
		if int(runs.Load()) != alone.Runs || alone.Runs > budget || alone.Minimal != (budget > 5) {
			t.Errorf("with a budget of %d: %d runs, %d counted, minimal %t", budget, runs.Load(), alone.Runs, alone.Minimal)
		}
	}
}
