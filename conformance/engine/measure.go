package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/scale"
	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/internal/version"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	measuredRounds = 3
	// mostMeasured is how many targets the address plan has nodes for.
	mostMeasured = 20
)

// Measuring says what to measure.
type Measuring struct {
	Targets []string
	// Sizes are the numbers of Services. Load, if it is set, returns objects for all but one of so many.
	Sizes []int
	Load  func(services int) []json.RawMessage
	// Changes is how many are timed for each target and size.
	Changes int
	// Baseline may be nil.
	Baseline *reports.Report
	Out      string
	// Say is told what happens.
	Say func(string)
}

// Measure times the targets in turns, and writes the report. A result fails only for a slowdown against the baseline.
func Measure(ctx context.Context, m Measuring) (*reports.Report, error) {
	started := time.Now()
	report := &reports.Report{Run: &reports.Run{Throughline: version.String(), Kernel: netns.Kernel(), Started: started.UTC().Truncate(time.Second), Only: true}}
	proxies, err := m.read(ctx, report)
	if err != nil {
		return nil, err
	}
	folder, err := reports.OpenFolder(m.Out)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	changes := (m.Changes + measuredRounds - 1) / measuredRounds
	var round time.Duration
	for _, p := range proxies {
		round += time.Second + time.Duration(changes+1)*p.Rest
	}
	m.Say(fmt.Sprintf("Measuring at %v Services, which takes %s.", m.Sizes, Roughly(round*measuredRounds*time.Duration(len(m.Sizes)))))
	for _, size := range m.Sizes {
		e := scale.Experiment{Proxies: slices.Clone(proxies), Rounds: measuredRounds, Changes: changes, Thorough: true, Batches: 20, Patience: 2 * time.Minute}
		for i := range e.Proxies {
			e.Proxies[i].Services = size
		}
		if m.Load != nil {
			e.Load, e.Loaded = m.Load(size), size-1
		}
		all, err := e.Run(ctx)
		if report.Run.Partial = ctx.Err() != nil; report.Run.Partial {
			break
		}
		m.add(report, e.Proxies, all, err)
		m.Say(fmt.Sprintf("%d Services are done.", size))
	}
	report.Run.Seconds = seconds(time.Since(started))
	if report.Run.Partial && len(report.Results) == 0 {
		return nil, ctx.Err()
	}
	return report, report.Write(m.Out, nil)
}

// read describes the targets in the report, and checks all that could go wrong later.
func (m Measuring) read(ctx context.Context, report *reports.Report) (proxies []scale.Proxy, err error) {
	if len(m.Targets) > mostMeasured || len(m.Sizes) == 0 || slices.Min(m.Sizes) < 1 || m.Changes < 1 || m.Out == "" {
		return nil, fmt.Errorf("measuring takes up to %d targets, at least one Service and one change, and a folder for the report", mostMeasured)
	}
	for _, spec := range m.Targets {
		if spec == "native" { // which would stand for an upgrade
			spec = "native:v3"
		}
		plan, err := Options{Target: targets.AsDeployed(spec)}.plan()
		if err != nil {
			return nil, err
		}
		t := plan.To
		i := slices.IndexFunc(t.Components, func(c runner.Component) bool { return c.Has(timeline.ProxyRole) && len(c.Command) > 0 })
		switch {
		case i < 0:
			return nil, fmt.Errorf("%s has no command with the role proxy, and only a proxy can be measured", t.Label)
		case slices.Max(m.Sizes) > t.MostServices():
			return nil, fmt.Errorf("%s is given at most %d Services, since far more can lock this machine's kernel up for minutes", t.Label, t.MostServices())
		}
		if _, err := openNetns(ctx, Options{}, plan); err != nil {
			return nil, err
		}
		p := scale.Proxy{Name: t.Label, Component: t.Components[i], Rest: scale.LimiterRest}
		if p.Component.Native {
			p.Rest = scale.WindowRest
		}
		proxies, report.Targets = append(proxies, p), append(report.Targets, plan.Describe())
	}
	if err := nameApart(proxies, report.Targets); err != nil {
		return nil, err
	}
	for _, p := range proxies {
		if m.Baseline != nil && !slices.ContainsFunc(m.Sizes, func(size int) bool { return m.before(p.Name, size) != nil }) {
			return nil, fmt.Errorf("the baseline has no measurement of %s at %v Services", p.Name, m.Sizes)
		}
	}
	return proxies, nil
}

// nameApart adds the version to a name that several targets have.
func nameApart(proxies []scale.Proxy, described []reports.Target) error {
	count := map[string]int{}
	for _, p := range proxies {
		count[p.Name]++
	}
	taken := map[string]bool{}
	for i := range proxies {
		if count[proxies[i].Name] > 1 {
			proxies[i].Name += " " + described[i].Builds[0].Version
		}
		if taken[proxies[i].Name] {
			return errors.New("two targets are named " + proxies[i].Name + ": give one another, with name=LABEL")
		}
		taken[proxies[i].Name], described[i].Name = true, proxies[i].Name
	}
	return nil
}

// before returns the baseline's measurement, or nil. If both have only one target, its name does not count.
func (m Measuring) before(target string, services int) *reports.Measurement {
	if m.Baseline == nil {
		return nil
	}
	all := m.Baseline.Measurements
	alone := len(m.Targets) == 1 && !slices.ContainsFunc(all, func(old reports.Measurement) bool { return old.Target != all[0].Target })
	if i := slices.IndexFunc(all, func(old reports.Measurement) bool { return old.Services == services && (alone || old.Target == target) }); i >= 0 {
		return &all[i]
	}
	return nil
}

func (m Measuring) add(report *reports.Report, proxies []scale.Proxy, all []scale.Samples, failure error) {
	for i, p := range proxies {
		result := reports.Result{
			Scenario: fmt.Sprintf("measure/%d-services", p.Services), Target: p.Name, Tier: netns.Tier, Verdict: reports.Pass,
			Description: "The target starts, follows changes, carries traffic and restarts.",
		}
		if failure != nil {
			report.Results = append(report.Results, withError(result, failure))
			continue
		}
		now := summarise(p, all[i])
		if old := m.before(p.Name, p.Services); old != nil {
			for _, text := range now.Slowdowns(*old) {
				result.Verdict, result.Violations = reports.Fail, append(result.Violations, reports.Violation{Promise: timeline.Economy, Basis: history.Throughline, Message: text})
			}
		}
		result.Figures, result.Basis = now.Figures(), history.Throughline
		report.Results, report.Measurements = append(report.Results, result), append(report.Measurements, now)
	}
}

// percentile is by nearest rank, so the 99th of fewer than a hundred is the greatest.
func percentile[T cmp.Ordered](samples []T, share float64) T {
	return slices.Sorted(slices.Values(samples))[int(math.Ceil(share*float64(len(samples))))-1]
}

func summarise(p scale.Proxy, s scale.Samples) reports.Measurement {
	both := func(times []time.Duration) reports.Percentiles {
		return reports.Percentiles{P50: percentile(times, 0.5).Seconds(), P99: percentile(times, 0.99).Seconds()}
	}
	spread := func(times []time.Duration) float64 {
		return float64(slices.Max(times)) / float64(max(slices.Min(times), 1))
	}
	var cpu, changes []time.Duration
	var memory []float64
	for _, u := range s.Usage {
		cpu, memory = append(cpu, u.TreeCPU), append(memory, u.TreePeak)
	}
	for round := range slices.Chunk(s.Change, len(s.Change)/measuredRounds) {
		changes = append(changes, percentile(round, 0.5))
	}
	return reports.Measurement{
		Target: p.Name, Services: p.Services, StartSeconds: both(s.Cold).P50, ChangeSeconds: both(s.Change), RestartGapSeconds: both(s.Gap).P50,
		ConnectSeconds: both(s.Connect), BytesPerSecond: percentile(s.Throughput, 0.5), CPUSeconds: both(cpu).P50, MemoryBytes: percentile(memory, 0.5),
		Noise: max(spread(s.Cold), spread(changes)),
	}
}
