package scenarios

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Script collects a scenario. What is declared before the first step is the
// cluster that the target finds when it starts. After that, each call that
// changes something is a step, which ends once traffic shows its effect.
type Script struct {
	sc       *Scenario
	t        *timeline.Timeline
	families []timeline.Family
	nodes    []*Node
	// nodeLabels has what the scenario has given each node.
	nodeLabels map[*Node]map[string]string
	services   []*Service
	// written is the last version of each Service and slice, by which sync finds what changed.
	writtenServices map[string]timeline.Service
	writtenSlices   []timeline.Slice

	// queued actions join the next step, or the setup.
	queued []timeline.Action
	// together is the open step while Together runs.
	together *Step
	// holding says that the last step only started traffic, so that more can join it.
	holding bool
	counts  map[string]int
	// declared has the line of each pod and Service, and sources that of each action, by step from 1 and index.
	declared map[string]string
	sources  map[[2]int]string
}

func newScript(sc *Scenario) *Script {
	return &Script{
		sc: sc, t: &sc.timeline, families: []timeline.Family{timeline.IPv4},
		writtenServices: map[string]timeline.Service{}, counts: map[string]int{},
		declared: map[string]string{}, nodeLabels: map[*Node]map[string]string{}, sources: map[[2]int]string{},
	}
}

// Families sets the address families of the Services and host ports that follow. The default is IPv4.
func (s *Script) Families(families ...timeline.Family) { s.families = families }

// Requires makes the scenario unsupported on targets without the features.
// Those that its Services and flows plainly use need not be named.
func (s *Script) Requires(features ...timeline.Feature) {
	s.t.Requires = append(s.t.Requires, features...)
}

// Label adds labels, by which runs select scenarios.
func (s *Script) Label(labels ...string) { s.t.Labels = append(s.t.Labels, labels...) }

// Reported names the public bug reports that the scenario comes from, such as "cilium#9207".
func (s *Script) Reported(reports ...string) { s.t.Reports = append(s.t.Reports, reports...) }

// Deadline sets how long each change may take to come into effect.
func (s *Script) Deadline(d time.Duration) { s.t.Deadline = timeline.Duration(d) }

// Check adds a judgement of the history to the built-in ones.
func (s *Script) Check(name string, judge func(*history.History) []history.Violation) {
	s.sc.checks = append(s.sc.checks, Check{Name: name, Judge: judge})
}

// Wait lets time pass. It is for behaviour that depends on time: every step
// already waits for its own effect.
func (s *Script) Wait(d time.Duration) *Step {
	if d <= 0 {
		s.mistake("Wait needs a positive duration, not %s", d)
	}
	return s.step("wait "+d.String(), timeline.Action{Wait: timeline.Duration(d)})
}

// Together makes one step of everything that body does, with no waiting in between.
func (s *Script) Together(text string, body func()) *Step {
	if s.together != nil {
		body()
		return s.together
	}
	s.together = s.step(text)
	defer func() { s.together = nil }()
	body()
	return s.together
}

// Step is a handle on a step, by which it can be given waivers.
type Step struct {
	s     *Script
	index int
}

// MustBreak declares that the step itself breaks some of the traffic. Its
// failures are excused, and the verdict is an error if there is none.
func (st *Step) MustBreak(traffic *Traffic) *Step {
	return st.waive(timeline.Waiver{Flows: traffic.names, Must: true})
}

// MayBreak waives one promise for the traffic during the step, on targets that lack the feature.
func (st *Step) MayBreak(promise timeline.Promise, traffic *Traffic, unless timeline.Feature) *Step {
	return st.waive(timeline.Waiver{Flows: traffic.names, Promise: promise, Unless: unless})
}

func (st *Step) waive(w timeline.Waiver) *Step {
	if st.index < 0 {
		st.s.mistake("there is nothing to waive before traffic starts")
		return st
	}
	step := &st.s.t.Steps[st.index]
	step.Waivers = append(step.Waivers, w)
	return st
}

// step adds the queued actions and the given ones as a step.
func (s *Script) step(text string, actions ...timeline.Action) *Step {
	if len(s.t.Steps) == 0 {
		s.endSetup()
	}
	st := s.together
	if st == nil {
		s.t.Steps = append(s.t.Steps, timeline.Step{Text: text, Source: caller()})
		st = &Step{s: s, index: len(s.t.Steps) - 1}
	}
	s.extend(st, actions)
	s.holding = false
	return st
}

func (s *Script) extend(st *Step, actions []timeline.Action) {
	step := &s.t.Steps[st.index]
	for _, a := range slices.Concat(s.queued, actions) {
		s.sources[[2]int{st.index + 1, len(step.Do)}] = caller()
		step.Do = append(step.Do, a)
	}
	s.queued = nil
}

// change adds a step that writes whatever now differs in the Services and
// slices. Before the first step it only changes the setup.
func (s *Script) change(format string, args ...any) *Step {
	if len(s.t.Steps) == 0 {
		return &Step{s: s, index: -1}
	}
	actions := s.sync()
	if len(actions) == 0 && s.together == nil {
		s.mistake("%s: this changes no Service and no slice", fmt.Sprintf(format, args...))
	}
	return s.step(fmt.Sprintf(format, args...), actions...)
}

func (s *Script) endSetup() {
	s.t.Setup = append(append(s.t.Setup, s.queued...), s.sync()...)
	s.queued = nil
}

func (s *Script) finish() {
	if len(s.queued) > 0 && len(s.t.Steps) > 0 {
		s.step("add pods")
	}
}

// mistake records the first misuse of the API, with the author's line.
func (s *Script) mistake(format string, args ...any) {
	if s.sc.err == nil {
		s.sc.err = fmt.Errorf("%s: %s", caller(), fmt.Sprintf(format, args...))
	}
}

// locate gives a mistake in one action the line that wrote it, which need not be its step's.
func (s *Script) locate(err error) error {
	var in interface {
		error
		Place() (step, action int)
	}
	if !errors.As(err, &in) {
		return err
	}
	step, index := in.Place()
	source, actions := s.sources[[2]int{step, index}], s.t.Setup
	if step > 0 {
		actions = s.t.Steps[step-1].Do
	}
	switch a := actions[index]; {
	case a.AddPod != nil:
		source = s.declared["pod "+a.AddPod.Name]
	case step == 0 && a.PutService != nil:
		source = s.declared["service "+a.PutService.Name]
	case step == 0 && a.PutSlice != nil:
		source = s.declared["service "+a.PutSlice.Service]
	}
	if source == "" {
		return err
	}
	return fmt.Errorf("%s: %w", source, in)
}

// unique returns prefix with the next number that it has not had.
func (s *Script) unique(prefix string) string {
	s.counts[prefix]++
	return fmt.Sprintf("%s%d", prefix, s.counts[prefix])
}

var ownPackage = reflect.TypeFor[Script]().PkgPath()

// isOwn accepts this package's functions, and the catalog's shorthands for them.
func isOwn(function string) bool {
	return strings.HasPrefix(function, ownPackage+".") || strings.HasPrefix(function, ownPackage+"/internal/kit.(*Script).")
}

// caller returns the nearest line outside this package, as folder/file.go:line.
func caller() string {
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !isOwn(frame.Function) {
			return fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(frame.File)), path.Base(frame.File), frame.Line)
		}
	}
	return ""
}
