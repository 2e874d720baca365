package explore_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/sim/explore"
)

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkSeeds generates, plays and judges seeds 1 to N on the tier sim. It
// counts all the processor time of the process, the kernel's and the collector's too.
func BenchmarkSeeds(b *testing.B) {
	e, err := engine.New(b.Context(), engine.Options{Tier: "sim", Parallel: 1})
	if err != nil {
		b.Fatal(err)
	}
	began := processorTime(b)
	outcome, err := explore.Run(b.Context(), e, explore.Options{Seeds: explore.Seeds{First: 1, Last: uint64(b.N)}})
	b.ReportMetric(float64(b.N)/(processorTime(b)-began).Seconds(), "seeds/core-second")
	if closed := e.Close(); err != nil || closed != nil {
		b.Fatal(err, closed)
	}
	probes := 0
	for _, result := range outcome.Report.Results {
		probes += result.Probes.Sent
		if result.Verdict != reports.Pass {
			b.Errorf("%s: %s", result.Scenario, result.Verdict)
		}
	}
	b.ReportMetric(float64(probes)/float64(b.N), "probes/seed")
}
