package scale

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

const (
	patience = 30 * time.Second
	megabyte = 1e6
)

// figures are the medians of one proxy's samples: times in milliseconds, memory in megabytes.
type figures struct{ cold, change, connect, cpu, resident, peak, maps float64 }

func measure(b *testing.B, e Experiment) (all []figures) {
	e.Patience = patience
	measured, err := e.Run(b.Context())
	check(b, err)
	ms := func(d time.Duration) float64 { return d.Seconds() * 1e3 }
	for i, s := range measured {
		line := fmt.Sprintf("%s at %d:", e.Proxies[i].Name, e.Proxies[i].Services)
		all = append(all, figures{
			cold: median(&line, "cold ms", s.Cold, ms), change: median(&line, "change ms", s.Change, ms), connect: median(&line, "connect ms", s.Connect, ms),
			cpu:      median(&line, "own CPU ms", s.Usage, func(u Usage) float64 { return ms(u.CPU) }),
			resident: median(&line, "resident MB", s.Usage, func(u Usage) float64 { return u.Resident / megabyte }),
			peak:     median(&line, "peak MB", s.Usage, func(u Usage) float64 { return u.Peak / megabyte }),
			maps:     median(&line, "maps MB", s.Usage, func(u Usage) float64 { return u.Maps / megabyte }),
		})
		b.Log(line)
	}
	b.ReportMetric(0, "ns/op")
	return all
}

// median also adds itself to the line, with the least and the greatest value.
func median[T any](line *string, name string, samples []T, value func(T) float64) float64 {
	if len(samples) == 0 {
		return math.NaN()
	}
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b T) int { return cmp.Compare(value(a), value(b)) })
	n := len(sorted)
	middle := (value(sorted[(n-1)/2]) + value(sorted[n/2])) / 2
	*line += fmt.Sprintf(" %s %.4g (%.4g to %.4g);", name, middle, value(sorted[0]), value(sorted[n-1]))
	return middle
}

// BenchmarkStart times a first start and a restart with a handful of Services, as the catalog's scenarios do.
func BenchmarkStart(b *testing.B) {
	first := native(shipped(b), 5)
	again := first
	again.Name, again.Again = "native, restarted,", true
	all := measure(b, Experiment{Proxies: []Proxy{first, again}, Rounds: 11, Rest: WindowRest})
	b.ReportMetric(all[0].cold, "cold-ms")
	b.ReportMetric(all[0].cpu, "cold-cpu-ms")
	b.ReportMetric(all[1].cold, "restart-ms")
	b.ReportMetric(all[1].cpu, "restart-cpu-ms")
}

// BenchmarkConnect times the handshake of a new TCP connection from a pod to a cluster IP, among 1,000 Services.
func BenchmarkConnect(b *testing.B) {
	proxies := append([]Proxy{native(shipped(b), 1000)}, kubeProxy(b, 1000, nftables)...)
	all := measure(b, Experiment{Proxies: proxies, Rounds: 1, Rest: WindowRest, Batches: 200})
	b.ReportMetric(all[0].connect*1e3, "connect-us")
	if len(all) > 1 {
		b.ReportMetric(all[1].connect*1e3, "peer-connect-us")
		b.ReportMetric(all[0].connect/all[1].connect, "connect-ratio")
	}
}

// BenchmarkDirect times a packet from a pod to another node's pod, by way of a node that has 1,000 Services.
func BenchmarkDirect(b *testing.B) {
	proxies := append([]Proxy{native(shipped(b), 1000)}, kubeProxy(b, 1000, nftables)...)
	all := measure(b, Experiment{Proxies: proxies, Rounds: 1, Rest: WindowRest, Batches: 400, Direct: true})
	b.ReportMetric(all[0].connect*1e3, "packet-us")
	if len(all) > 1 {
		b.ReportMetric(all[1].connect*1e3, "peer-packet-us")
		b.ReportMetric(all[0].connect/all[1].connect, "packet-ratio")
	}
}

// BenchmarkSync times a cold sync and one change at 1,000 Services. For each, the peer is kube-proxy's fastest mode.
func BenchmarkSync(b *testing.B) {
	proxies := append([]Proxy{native(shipped(b), 1000)}, kubeProxy(b, 1000, nftables, iptablesNFT, iptablesLegacy)...)
	all := measure(b, Experiment{Proxies: proxies, Rounds: 5, Changes: 1, Rest: LimiterRest})
	b.ReportMetric(all[0].cold, "cold-ms")
	b.ReportMetric(all[0].change, "change-ms")
	if len(all) == 1 {
		return
	}
	cold, change := math.Inf(1), math.Inf(1)
	for _, peer := range all[1:] {
		cold, change = min(cold, peer.cold), min(change, peer.change)
	}
	b.ReportMetric(cold, "peer-cold-ms")
	b.ReportMetric(change, "peer-change-ms")
	b.ReportMetric(all[0].cold/cold, "cold-ratio")
	b.ReportMetric(all[0].change/change, "change-ratio")
}

// BenchmarkMemory reads the resident memory at 10,000 Services, after a cold sync and one change.
func BenchmarkMemory(b *testing.B) {
	proxies := append([]Proxy{native(shipped(b), 10_000)}, kubeProxy(b, 10_000, iptablesLegacy)...)
	all := measure(b, Experiment{Proxies: proxies, Rounds: 3, Changes: 1, Rest: LimiterRest})
	b.ReportMetric(all[0].resident, "rss-MB")
	b.ReportMetric(all[0].peak, "peak-MB")
	b.ReportMetric(all[0].maps, "maps-MB")
	if len(all) > 1 {
		b.ReportMetric(all[1].resident, "peer-rss-MB")
		b.ReportMetric(all[0].resident/all[1].resident, "rss-ratio")
	}
}

// BenchmarkGrowth sets the agent beside itself. Ten times the Services may take ten times as much time and
// memory, so the "growth" from 10,000 to 100,000 is divided by ten. A "ratio" is of 100,000 to 1,000, undivided.
func BenchmarkGrowth(b *testing.B) {
	program := shipped(b)
	proxies := []Proxy{native(program, 1000), native(program, 10_000), native(program, 100_000)}
	all := measure(b, Experiment{Proxies: proxies, Rounds: 3, Changes: 10, Rest: WindowRest, Batches: 200})
	for i, size := range []string{"1k", "10k", "100k"} {
		b.ReportMetric(all[i].cold, "cold-"+size+"-ms")
		b.ReportMetric(all[i].change, "change-"+size+"-ms")
		b.ReportMetric(all[i].connect*1e3, "connect-"+size+"-us")
		b.ReportMetric(all[i].resident, "rss-"+size+"-MB")
		b.ReportMetric(all[i].maps, "maps-"+size+"-MB")
	}
	small, medium, large := all[0], all[1], all[2]
	b.ReportMetric(large.cold/medium.cold/10, "cold-growth")
	b.ReportMetric(large.resident/medium.resident/10, "rss-growth")
	b.ReportMetric(large.change/small.change, "change-ratio")
	b.ReportMetric(large.connect/small.connect, "connect-ratio")
}
