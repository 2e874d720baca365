package engine

import (
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestOnlyATargetThatNeverCameUpIsGivenUpOn(t *testing.T) {
	plain, policy := &timeline.Timeline{}, &timeline.Timeline{Controllers: []timeline.Controller{timeline.PolicyController}}
	dead := reports.Result{Violations: []reports.Violation{{Vital: true, Step: &reports.Step{}}}}
	var s starts
	for range mostFalseStarts {
		if s.hopeless(plain) != nil {
			t.Fatal("it was given up on early")
		}
		s.note(plain, dead)
	}
	if s.hopeless(plain) == nil || s.hopeless(policy) != nil {
		t.Error("it is to be given up on in this kind of cluster, and only there")
	}
	if s.note(plain, reports.Result{}); s.hopeless(plain) != nil {
		t.Error("it was given up on though it has come up")
	}
}
