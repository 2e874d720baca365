package runner_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/scenarios"
)

func rulesBrokenIn(h *history.History) (ids []string) {
	for _, v := range checks.Judge(h).Violations {
		ids = append(ids, v.Rule)
	}
	return ids
}

func TestACrashIsFollowedByAStartAndFails(t *testing.T) {
	f := newFake()
	f.proxy.exits = func(p *fakeProxy) bool { return p.starts == 1 && f.now > time.Second }
	h := play(t, f, func(s *scenarios.Script, pods *scenarios.Pods, app *scenarios.Service) {
		s.Wait(2 * time.Second)
		removeBackend(s, pods, app)
	})
	if marks := marksIn(t, h, changeStep+1); f.proxy.starts != 2 || len(marks) != 1 || marks[0].Missed {
		t.Errorf("the proxy had %d starts, and the change after its crash the marks %v", f.proxy.starts, marks)
	}
	if broken := rulesBrokenIn(h); !slices.Equal(broken, []string{"component-does-not-crash"}) {
		t.Errorf("the broken rules are %v", broken)
	}
}

func TestACrashLoopEndsTheRun(t *testing.T) {
	f := newFake()
	f.proxy.exits = func(*fakeProxy) bool { return true }
	h := play(t, f, removeBackend)
	if f.proxy.starts > 4 || f.now > deadline || !slices.Contains(rulesBrokenIn(h), "component-does-not-crash") {
		t.Errorf("the proxy had %d starts in %s, and broke %v", f.proxy.starts, f.now, rulesBrokenIn(h))
	}
}

func TestAnExitWhileTheAPIIsDownIsOnlyReported(t *testing.T) {
	f := newFake()
	f.proxy.exits = func(p *fakeProxy) bool { return p.held }
	h := play(t, f, func(s *scenarios.Script, pods *scenarios.Pods, app *scenarios.Service) {
		s.StopAPI()
		s.Wait(3 * time.Second)
		s.StartAPI()
		removeBackend(s, pods, app)
	})
	if j := checks.Judge(h); f.proxy.starts < 4 || len(j.Violations)+len(j.Doubts) > 0 || len(j.Notes) != 1 {
		t.Errorf("the proxy had %d starts, and the judgement is %+v", f.proxy.starts, j)
	}
}

func TestAStartHasItsOwnDeadline(t *testing.T) {
	f := newFake()
	f.proxy.notReady, f.proxy.startDeadline = errors.New("still loading"), 5*deadline
	h := play(t, f, removeBackend)
	if end := h.Processes[0].End; end < 5*deadline || end > 6*deadline || !slices.Contains(rulesBrokenIn(h), "component-becomes-ready") {
		t.Errorf("the start was given up at %s, with the broken rules %v", end, rulesBrokenIn(h))
	}
}
