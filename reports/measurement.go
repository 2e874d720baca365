package reports

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/reports/internal/view"
)

// Measurement is how fast one target is with so many Services.
type Measurement struct {
	Target   string `json:"target"`
	Services int    `json:"services"`
	// StartSeconds is from the start of its process until a Service works.
	StartSeconds float64 `json:"startSeconds"`
	// ChangeSeconds is from a write to an EndpointSlice until traffic follows.
	ChangeSeconds Percentiles `json:"changeSeconds"`
	// RestartGapSeconds is the longest time of a restart in which no new connection succeeded.
	RestartGapSeconds float64     `json:"restartGapSeconds"`
	ConnectSeconds    Percentiles `json:"connectSeconds"`
	// BytesPerSecond is that of one TCP connection through a Service.
	BytesPerSecond float64 `json:"bytesPerSecond"`
	// CPUSeconds is that of all its processes, for the start and the changes. MemoryBytes is what they have resident at most.
	CPUSeconds  float64 `json:"cpuSeconds"`
	MemoryBytes float64 `json:"memoryBytes"`
	// Noise is how many times the worst round took the best one's time, for the start or the changes.
	Noise float64 `json:"noise,omitempty"`
}

// Percentiles describe a set of times.
type Percentiles struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

// metric is one figure of a measurement.
type metric struct {
	Figure
	// slack is a difference that never counts as a slowdown. It is zero for a figure that is not compared.
	slack        float64
	moreIsBetter bool
}

func (m Measurement) metrics() []metric {
	return []metric{
		{Figure: Figure{"start until ready", "ms", m.StartSeconds * 1e3}, slack: 25},
		{Figure: Figure{"change until traffic follows, p50", "ms", m.ChangeSeconds.P50 * 1e3}, slack: 5},
		{Figure: Figure{"change until traffic follows, p99", "ms", m.ChangeSeconds.P99 * 1e3}},
		{Figure: Figure{"gap at a restart", "ms", m.RestartGapSeconds * 1e3}, slack: 100},
		{Figure: Figure{"connection set-up, p50", "µs", m.ConnectSeconds.P50 * 1e6}, slack: 50},
		{Figure: Figure{"throughput", "MB/s", m.BytesPerSecond / 1e6}, slack: 1, moreIsBetter: true},
		{Figure: Figure{"CPU", "s", m.CPUSeconds}, slack: 0.2},
		{Figure: Figure{"memory", "MB", m.MemoryBytes / 1e6}, slack: 20},
	}
}

// Figures lists the measurement's.
func (m Measurement) Figures() (figures []Figure) {
	for _, one := range m.metrics() {
		figures = append(figures, one.Figure)
	}
	return figures
}

// Slowdowns names each figure that is worse than the old one by more than the noise of either, and by more than twice.
func (m Measurement) Slowdowns(old Measurement) (sentences []string) {
	factor := max(2, m.Noise, old.Noise)
	for i, now := range m.metrics() {
		was := old.metrics()[i]
		worse, better := now.Value, was.Value
		if now.moreIsBetter {
			worse, better = better, worse
		}
		if recorded := was.Value > 0 || old.Noise > 0; recorded && now.slack > 0 && worse > better*factor+now.slack {
			sentences = append(sentences, fmt.Sprintf("%s is %s %s, and was %s in the baseline", now.Name, formatFigure(now.Value), now.Unit, formatFigure(was.Value)))
		}
	}
	return sentences
}

func plots(all []Measurement) (plots []view.Plot) {
	all = slices.DeleteFunc(slices.Clone(all), func(m Measurement) bool { return m.Services < 1 })
	if len(all) == 0 {
		return nil
	}
	slices.SortStableFunc(all, func(a, b Measurement) int { return a.Services - b.Services })
	for i, one := range all[0].metrics() {
		plot := view.Plot{Title: one.Name + " (" + one.Unit + ")"}
		for _, m := range all {
			at := slices.IndexFunc(plot.Series, func(s view.Series) bool { return s.Name == m.Target })
			if at < 0 {
				at, plot.Series = len(plot.Series), append(plot.Series, view.Series{Name: m.Target})
			}
			plot.Series[at].Points = append(plot.Series[at].Points, view.Point{Services: m.Services, Value: m.metrics()[i].Value})
		}
		plots = append(plots, plot)
	}
	return plots
}
