package generate

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// declaring is a target on a tier that can do everything.
func declaring(features ...timeline.Feature) Target {
	return Target{Features: features, Unsupported: func(t *timeline.Timeline) string {
		if slices.ContainsFunc(t.Needs(), func(f timeline.Feature) bool { return !slices.Contains(features, f) }) {
			return "a feature is lacking"
		}
		return ""
	}}
}

func generated(t *testing.T, target Target, seed uint64) *timeline.Timeline {
	t.Helper()
	p, err := target.Generate(seed)
	if err != nil {
		t.Fatal(err)
	}
	line, err := p.Timeline("explore/test", "")
	if err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	return line
}

func TestSeedsCoverEveryActionAndFeature(t *testing.T) {
	unused, unneeded := []string{}, slices.Clone(plainlyNeeded)
	for field := range reflect.TypeFor[timeline.Action]().Fields() {
		if !slices.Contains([]string{"Inspect", "Apply", "Delete", "LabelPod", "LabelNode"}, field.Name) {
			unused = append(unused, field.Name)
		}
	}
	const seeds = 500
	steps, distinct := 0, map[string]bool{}
	for seed := range uint64(seeds) {
		line := generated(t, declaring(timeline.Features()...), seed+1)
		for a := range line.Actions() {
			unused = slices.DeleteFunc(unused, func(name string) bool { return !reflect.ValueOf(a).FieldByName(name).IsZero() })
		}
		needs := line.Needs()
		unneeded = slices.DeleteFunc(unneeded, func(f timeline.Feature) bool { return slices.Contains(needs, f) })
		text, _ := json.Marshal(line)
		steps, distinct[string(text)] = steps+len(line.Steps), true
	}
	if len(unused) > 0 || len(unneeded) > 0 {
		t.Errorf("no timeline has the actions %v, or needs the features %v", unused, unneeded)
	}
	if len(distinct) < seeds || steps < 4*seeds || steps > 12*seeds {
		t.Errorf("%d seeds gave %d timelines with %d steps", seeds, len(distinct), steps)
	}
}

var plainlyNeeded = []timeline.Feature{
	timeline.FeatureAffinity, timeline.FeatureExternalIPs, timeline.FeatureExternalPolicy, timeline.FeatureFragments, timeline.FeatureHairpin,
	timeline.FeatureHealthCheck, timeline.FeatureHostNetwork, timeline.FeatureHostPort, timeline.FeatureICMPErrors, timeline.FeatureInternalPolicy,
	timeline.FeatureIPOptions, timeline.FeatureIPv6, timeline.FeatureLoadBalancer, timeline.FeatureNodeClients, timeline.FeatureNodePortLoopback,
	timeline.FeatureNodePortSecondary, timeline.FeatureSCTP, timeline.FeatureSourceRanges, timeline.FeatureTerminating,
}

func TestASeedAlwaysGivesTheSameTimeline(t *testing.T) {
	target := declaring(timeline.Features()...)
	for seed := range uint64(100) {
		if !reflect.DeepEqual(generated(t, target, seed), generated(t, target, seed)) {
			t.Errorf("seed %d gave two timelines", seed)
		}
	}
}

func TestTimelinesKeepToWhatCanBeRun(t *testing.T) {
	core := declaring()
	target := Target{Unsupported: func(line *timeline.Timeline) string {
		if line.Interrupts() || line.Build != "" {
			return "not here"
		}
		return core.Unsupported(line)
	}}
	steps := 0
	for seed := range uint64(100) {
		line := generated(t, target, seed)
		steps += len(line.Steps)
		if len(line.Needs()) > 0 || line.Interrupts() || line.Build != "" {
			t.Errorf("seed %d needs %v, interrupts or pins", seed, line.Needs())
		}
	}
	if steps < 400 {
		t.Errorf("the timelines were cut down to %d steps", steps)
	}
	target.Unsupported = func(*timeline.Timeline) string { return "the tier is closed" }
	if _, err := target.Generate(1); err == nil || !strings.Contains(err.Error(), "the tier is closed") {
		t.Errorf("got %v", err)
	}
}

func TestTimelinesWithoutARightOutcomeAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		unfair func(*timeline.Timeline, []timeline.Feature) string
		// body is unfair if told so.
		body func(s *scenarios.Script, a *scenarios.Node, pods *scenarios.Pods, app *scenarios.Service, unfair bool)
	}{
		"slices": {contradictorySlices, func(s *scenarios.Script, _ *scenarios.Node, pods *scenarios.Pods, app *scenarios.Service, unfair bool) {
			others := s.Pods("others", 1)
			app.Edit(scenarios.TCP(80).To(pods, others))
			others.Set(map[bool]timeline.State{false: timeline.Ready, true: timeline.Unready}[unfair], pods.Pod(0))
		}},
		"host network": {crowdedHost, func(s *scenarios.Script, _ *scenarios.Node, _ *scenarios.Pods, _ *scenarios.Service, unfair bool) {
			s.Pods("hosted", map[bool]int{false: 1, true: 2}[unfair], scenarios.HostNetwork())
		}},
		"host ports": {clashingHostPorts, func(s *scenarios.Script, a *scenarios.Node, _ *scenarios.Pods, _ *scenarios.Service, unfair bool) {
			if first, _ := s.HostPort(a, timeline.Primary, scenarios.TCP(53)); !unfair {
				s.DeletePod(first)
			}
			s.HostPort(a, "", scenarios.TCP(53))
		}},
		"downgrade": {unpromisedDowngrade, func(s *scenarios.Script, _ *scenarios.Node, pods *scenarios.Pods, _ *scenarios.Service, unfair bool) {
			s.Upgrade()
			if unfair {
				s.Service("new", scenarios.TCP(80).To(pods))
			}
			s.Downgrade()
		}},
	} {
		for _, unfair := range []bool{false, true} {
			line, err := scenarios.New("explore/test", "", func(s *scenarios.Script) {
				a := s.Node("a")
				pods := s.Pods("app", 2)
				app := s.Service("app", scenarios.TCP(80).To(pods))
				s.Hold(s.Client(a), app)
				c.body(s, a, pods, app, unfair)
			}).Timeline()
			if err != nil {
				t.Fatal(err)
			}
			if reason := c.unfair(line, nil); (reason != "") != unfair {
				t.Errorf("%s, unfair %t: got %q", name, unfair, reason)
			}
		}
	}
}
