package fleet_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/throughline/throughline/controlplane/subset"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/fleet"
)

func small(t *testing.T, strategy subset.Strategy, duration time.Duration) fleet.Result {
	t.Helper()
	result, err := fleet.Run(t.Context(), fleet.Options{Nodes: 300, Services: 10, Duration: duration, Strategy: strategy, Seed: 1, Flows: 60})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestBothStrategiesLastThroughARestartAndCloudErrors(t *testing.T) {
	for _, strategy := range []subset.Strategy{subset.GKE{}, subset.Steady{}} {
		result := small(t, strategy, 8*time.Hour)
		if len(result.Violations) > 0 || result.Restarts == 0 || result.Detached == 0 || result.Ended == 0 {
			t.Errorf("%s: %+v", strategy.Name(), result)
		}
	}
}

func TestOneSeedGivesOneResult(t *testing.T) {
	if first, again := small(t, subset.Steady{}, time.Hour), small(t, subset.Steady{}, time.Hour); !reflect.DeepEqual(first, again) {
		t.Errorf("%+v, and then %+v", first, again)
	}
}

// faulty changes what a sound strategy is asked.
type faulty struct {
	subset.GKE
	change func(*subset.Request)
}

func (f faulty) Select(r subset.Request) subset.Zones {
	f.change(&r)
	return f.GKE.Select(r)
}

func TestFaultyStrategiesBreakTheirPromises(t *testing.T) {
	for promise, change := range map[timeline.Promise]func(*subset.Request){
		timeline.Economy:     func(r *subset.Request) { r.Current = nil },
		timeline.Convergence: func(r *subset.Request) { r.Limit-- },
		timeline.Availability: func(r *subset.Request) {
			if r.Current.Len() == r.Limit {
				r.Limit = 0
			}
		},
	} {
		found := small(t, faulty{change: change}, time.Hour/2).Violations
		if !slices.ContainsFunc(found, func(v fleet.Violation) bool { return v.Promise == promise }) {
			t.Errorf("wanted %s broken, got %+v", promise, found)
		}
	}
}

// BenchmarkDay reports how many times faster than real time a day of the full fleet passes, and the process's peak memory.
func BenchmarkDay(b *testing.B) {
	for b.Loop() {
		result, err := fleet.Run(b.Context(), fleet.Options{Nodes: 15000, Services: 1000, Duration: 24 * time.Hour, Strategy: subset.Steady{}, Seed: 1, Flows: 1000})
		if err != nil || len(result.Violations) > 0 {
			b.Fatal(result, err)
		}
	}
	b.ReportMetric(float64(b.N)*24/b.Elapsed().Hours(), "x-real-time")
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		b.Fatal(err)
	}
	peak, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	b.ReportMetric(peak/1024, "peak-MiB")
}
