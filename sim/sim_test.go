package sim_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/internal/seeded"
	"github.com/throughline/throughline/sim"
)

func TestEventsRunByTimeAndThenInTheOrderScheduled(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var clock sim.Clock
		var ran, want []int
		delays := rapid.SliceOf(rapid.IntRange(0, 9)).Draw(t, "delays")
		for i, delay := range delays {
			want = append(want, i)
			clock.After(time.Duration(delay), func() { ran = append(ran, i) })
		}
		slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(delays[a], delays[b]) })
		clock.Advance(9)
		if !slices.Equal(ran, want) {
			t.Fatalf("ran %v, want %v", ran, want)
		}
	})
}

func TestAProcessSleepsThroughAWakeUpAndThenTakesIt(t *testing.T) {
	var clock sim.Clock
	var woke []time.Duration
	p := clock.Go(0, func(p *sim.Process) {
		p.Sleep(10)
		woke = append(woke, clock.Now())
		for p.Wait(100) {
			woke = append(woke, clock.Now())
		}
		woke = append(woke, -1)
	})
	clock.After(5, p.Wake)
	clock.After(30, p.Wake)
	clock.After(150, p.Kill)
	clock.Advance(1000)
	if !slices.Equal(woke, []time.Duration{10, 10, 30, 130, -1}) {
		t.Errorf("woke at %v", woke)
	}
}
