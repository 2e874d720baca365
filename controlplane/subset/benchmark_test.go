package subset_test

import (
	"testing"
	"time"

	"github.com/throughline/throughline/controlplane/subset"
)

// BenchmarkNodeEvent compares steady's handling of one event among 15,000 nodes,
// the upkeep of the index included, with a full gke selection from a ready index.
func BenchmarkNodeEvent(b *testing.B) {
	for name, pick := range map[string]func(subset.Request) string{
		"member-lost": func(r subset.Request) string { return r.Current["a"][0] },
		"other-lost":  func(r subset.Request) string { return minus(r.Nodes.In("a")[:9], r.Current["a"])[0] },
	} {
		b.Run(name, func(b *testing.B) {
			full := subset.Request{Salt: "web/default", Limit: 24, Nodes: subset.NewCandidates(cluster(5000, 5000, 5000))}
			settled := full
			settled.Current = subset.Steady{}.Select(full)
			node := pick(settled)
			var gke, steady time.Duration
			for b.Loop() {
				start := time.Now()
				subset.GKE{}.Select(full)
				gke += time.Since(start)

				start = time.Now()
				settled.Nodes.Remove("a", node)
				subset.Steady{}.Select(settled)
				steady += time.Since(start)
				settled.Nodes.Add("a", node)
			}
			b.ReportMetric(float64(gke.Microseconds())/float64(b.N), "gke-µs")
			b.ReportMetric(float64(steady.Microseconds())/float64(b.N), "steady-µs")
			b.ReportMetric(float64(gke)/float64(steady), "times-faster")
		})
	}
}
