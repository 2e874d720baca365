package runner_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/kubeapi"
)

const deadline = 2 * time.Second

// story has the steps after the start of one flow, to a Service with two backends.
type story func(s *scenarios.Script, pods *scenarios.Pods, app *scenarios.Service)

func removeBackend(_ *scenarios.Script, pods *scenarios.Pods, _ *scenarios.Service) {
	pods.Set(timeline.Unready, pods.Pod(0))
}

// changeStep is the index, in the history, of a story's first step.
const changeStep = 2

func play(t *testing.T, f *fake, steps story) *history.History {
	t.Helper()
	written, err := scenarios.New("service/test", "", func(s *scenarios.Script) {
		a, pods := s.Node("a"), s.Pods("app", 2)
		app := s.Service("app", scenarios.TCP(80).To(pods))
		s.Hold(s.Client(a), app, scenarios.Only(timeline.New))
		steps(s, pods, app)
	}).Timeline()
	if err != nil {
		t.Fatal(err)
	}
	build := runner.Build{{
		Component: history.Component{Name: "fake", Roles: []timeline.Role{timeline.ProxyRole}, PerNode: true},
		Slot:      "proxy", ReadyURL: "http://127.0.0.1/healthz", PodAttached: []string{"attach"}, StartDeadline: f.proxy.startDeadline,
	}}
	w, err := world.New(&runner.Job{Timeline: *written, Builds: map[string]runner.Build{timeline.To: build}, First: timeline.To, Deadline: deadline}, f, nil)
	if err != nil {
		t.Fatal(err)
	}
	return w.Play(func(int, string) {})
}

// slowOnChanges delays the proxy's events for the scenario's own slices once traffic runs, but not the canary's.
func slowOnChanges(f *fake, lag time.Duration) *fake {
	f.proxy.lag = func(c kubeapi.Change) time.Duration {
		if strings.HasPrefix(c.Name, timeline.ReservedPrefix) || len(f.flows) == 0 {
			return 0
		}
		return lag
	}
	return f
}

// marksIn returns the marks of the scenario's flow during a step, with their times counted from when it was applied.
func marksIn(t *testing.T, h *history.History, step int) (marks []history.Mark) {
	t.Helper()
	if h.Error != "" || len(h.Steps) <= step {
		t.Fatalf("the run ended after %d steps: %s", len(h.Steps), h.Error)
	}
	flow := h.Flows[slices.IndexFunc(h.Flows, func(f history.Flow) bool { return !f.Canary })]
	for _, m := range flow.Marks {
		if m.At >= h.Steps[step].Start && m.At <= h.Steps[step].End {
			marks = append(marks, history.Mark{At: m.At - h.Steps[step].Applied, Missed: m.Missed})
		}
	}
	return marks
}

func TestAChangeCountsOnceTrafficShowsIt(t *testing.T) {
	for _, lag := range []time.Duration{0, 300 * time.Millisecond, deadline - 200*time.Millisecond} {
		marks := marksIn(t, play(t, slowOnChanges(newFake(), lag), removeBackend), changeStep)
		if len(marks) != 1 || marks[0].Missed || marks[0].At < lag || marks[0].At > lag+time.Second {
			t.Errorf("a proxy that takes %s has the marks %v", lag, marks)
		}
	}
}

func TestAChangeThatNeverShowsCountsFromItsDeadline(t *testing.T) {
	marks := marksIn(t, play(t, slowOnChanges(newFake(), time.Hour), removeBackend), changeStep)
	if len(marks) != 1 || !marks[0].Missed || marks[0].At < deadline || marks[0].At > deadline+100*time.Millisecond {
		t.Errorf("got the marks %v, want one that is missed at the deadline", marks)
	}
}

func TestAnUnbrokenProofMayOutlastTheDeadline(t *testing.T) {
	f := newFake()
	f.slowest = (deadline + 2*time.Second) / 42
	if marks := marksIn(t, play(t, f, removeBackend), changeStep); len(marks) != 1 || marks[0].Missed || marks[0].At < deadline+time.Second {
		t.Errorf("got the marks %v, want one that is late but not missed", marks)
	}
}

func TestADeadlineStretchesForAStarvedTarget(t *testing.T) {
	f := slowOnChanges(newFake(), 3*deadline)
	f.starving = true
	if marks := marksIn(t, play(t, f, removeBackend), changeStep); len(marks) != 1 || marks[0].Missed || marks[0].At < 3*deadline {
		t.Errorf("got the marks %v", marks)
	}
}

func TestATargetThatStaysStarvedIsNotJudged(t *testing.T) {
	f := slowOnChanges(newFake(), time.Hour)
	f.starving = true
	h := play(t, f, removeBackend)
	missed := slices.ContainsFunc(h.Flows, func(f history.Flow) bool {
		return slices.ContainsFunc(f.Marks, func(m history.Mark) bool { return m.Missed })
	})
	if !strings.Contains(h.Error, "too busy") || missed {
		t.Errorf("the run ended with %q; a deadline counts as missed: %t", h.Error, missed)
	}
}

func TestNoChangeCountsWhileTheTargetCannotKnowOfIt(t *testing.T) {
	for name, fault := range map[string]struct {
		kind       history.FaultKind
		begin, end func(*scenarios.Script, ...*scenarios.Node) *scenarios.Step
	}{
		"the target is down": {history.Stopped, (*scenarios.Script).Kill, (*scenarios.Script).Start},
		"the API is down":    {history.Disconnected, (*scenarios.Script).StopAPI, (*scenarios.Script).StartAPI},
	} {
		h := play(t, newFake(), func(s *scenarios.Script, pods *scenarios.Pods, app *scenarios.Service) {
			fault.begin(s)
			removeBackend(s, pods, app)
			s.Wait(2 * deadline)
			fault.end(s)
		})
		if during := append(marksIn(t, h, changeStep+1), marksIn(t, h, changeStep+2)...); len(during) > 0 {
			t.Errorf("while %s, the flow got the marks %v", name, during)
		}
		if after := marksIn(t, h, changeStep+3); len(after) != 1 || after[0].Missed {
			t.Errorf("once %s no more, the flow got the marks %v", name, after)
		}
		if len(h.Faults) != 1 || h.Faults[0].Kind != fault.kind || h.StepAt(h.Faults[0].Start) != changeStep || h.StepAt(h.Faults[0].End) != changeStep+3 {
			t.Errorf("while %s, the history has the faults %v", name, h.Faults)
		}
	}
}

func TestLeftoverRulesDoNotPassForATargetAtWork(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		f := newFake()
		f.proxy.hangsAfterRestart = hangs
		h := play(t, f, func(s *scenarios.Script, pods *scenarios.Pods, app *scenarios.Service) {
			s.Crash()
			removeBackend(s, pods, app)
		})
		last := h.Canaries[len(h.Canaries)-1]
		if gaveUp := len(h.Steps) == changeStep+1 && last.End-last.Start >= deadline; gaveUp != hangs || h.Error != "" {
			t.Errorf("a proxy that hangs (%t) got %d steps, the canary %v and the error %q", hangs, len(h.Steps), last, h.Error)
		}
	}
}

func TestATargetThatIsNeverReadyEndsTheRunAsItsOwnFailure(t *testing.T) {
	f := newFake()
	f.proxy.notReady = errors.New("still loading")
	h := play(t, f, removeBackend)
	if len(h.Steps) != 1 || h.Error != "" || !strings.Contains(h.Processes[0].Exit, "still loading") {
		t.Errorf("got %d steps, the error %q and the processes %v", len(h.Steps), h.Error, h.Processes)
	}
}

func TestWhatIsNotTheTargetsDoingIsAnError(t *testing.T) {
	for want, spoil := range map[string]func(*fake){
		"the testbed has broken": func(f *fake) { f.brokenAt = 20 * time.Millisecond },
		"no such device":         func(f *fake) { f.proxy.hookError = errors.New("no such device") },
	} {
		f := newFake()
		spoil(f)
		if h := play(t, f, removeBackend); !strings.Contains(h.Error, want) || h.Processes[0].Exit != "" {
			t.Errorf("got the error %q and the processes %v, want the error %q", h.Error, h.Processes, want)
		}
	}
}
