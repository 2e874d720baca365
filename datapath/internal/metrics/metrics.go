// Package metrics presents the datapath's state to Prometheus.
package metrics

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/throughline/throughline/datapath/internal/kernel"
)

// Registry returns a registry that reads the state anew for each scrape.
func Registry(state *kernel.State) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{state})
	return registry
}

type collector struct{ state *kernel.State }

// Describe names nothing, which spares reading every map to register.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	counters, err1 := c.state.Counters()
	usage, err2 := c.state.Usage()
	if err := errors.Join(err1, err2); err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("throughline_"+name, help, labels, nil)
	}
	count := func(desc *prometheus.Desc, value uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	count(describe("packets_translated_total", "Packets translated, in either direction."), counters.Translated)
	count(describe("packets_rejected_total", "Packets refused for want of a backend."), counters.Rejected)
	count(describe("packets_malformed_total", "Malformed packets, which were left to the kernel untouched."), counters.Malformed)
	count(describe("flows_opened_total", "Flows opened."), counters.Opened)
	count(describe("flows_evicted_total", "Flows that were closed, unanswered or finished, and were given up to make room."), counters.Evicted)
	count(describe("udp_flows_left_total", "UDP flows that left a backend which was no longer theirs."), counters.Left)
	for reason, n := range counters.Dropped {
		count(describe("packets_dropped_total", "Packets dropped, apart from those that met a full map.", "reason"), n, reason)
	}
	for name, n := range counters.Full {
		count(describe("map_full_total", "Writes that found no room in a map.", "map"), n, name)
	}
	for _, u := range usage {
		out <- prometheus.MustNewConstMetric(describe("map_entries", "Entries in a map.", "map"), prometheus.GaugeValue, float64(u.Entries), u.Name)
	}
}
