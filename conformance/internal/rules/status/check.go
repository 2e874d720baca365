package status

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
)

// Subject is a controller's.
type Subject interface {
	// WrongStatus returns the first way in which what the controller writes differs from what is due at a moment, or nil.
	WrongStatus(history.Time) *rules.Finding
	// CheckRest judges what happened between two moments at which every status was right.
	CheckRest(*rules.Judging, Rest)
}

// Rest is the time from the end of one step that came to rest, to the end of the next.
type Rest struct {
	From history.Time
	Step history.Step
	// Effects are the controllers' writes, and Causes all others.
	Causes, Effects []Edit
	// Needless is a controller's write although nothing had changed, or nil.
	Needless *Edit
}

// Check judges the status when it is due and at the end of its step, and what was written since it last was right.
func Check(j *rules.Judging, log *Log, subjects ...Subject) {
	rested := -1
	for i, step := range j.H.Steps {
		if step.StatusDue == 0 {
			continue
		}
		at, finding := step.StatusDue, Wrong(step.StatusDue, subjects...)
		if finding == nil {
			at, finding = step.End, Wrong(step.End, subjects...)
		}
		if finding != nil {
			j.Record(*finding, "", at)
			rested = -1
			continue
		}
		for _, s := range subjects {
			if rested >= 0 {
				s.CheckRest(j, log.between(rested, i))
			}
		}
		rested = i
	}
}

// Wrong returns the first subject's finding about the status at a moment, or nil.
func Wrong(t history.Time, subjects ...Subject) *rules.Finding {
	for _, s := range subjects {
		if finding := s.WrongStatus(t); finding != nil {
			return finding
		}
	}
	return nil
}

func (l *Log) between(rested, last int) Rest {
	r := Rest{From: l.h.Steps[rested].End, Step: l.h.Steps[last]}
	next, to := l.h.Steps[rested+1].Start, r.Step.End
	for _, e := range l.Edits {
		switch {
		case e.At <= r.From || e.At > to:
		case e.ByController() && (ownedStatus(e.Object) || !l.Scripted(e.ObjectRef, next, to)):
			r.Effects = append(r.Effects, e)
		default:
			r.Causes = append(r.Causes, e)
		}
	}
	if len(r.Causes) == 0 && len(r.Effects) > 0 && !l.Scripted(r.Effects[0].ObjectRef, next, to) {
		r.Needless = &r.Effects[0]
	}
	return r
}

// Of reports whether the change is to an object of the kind, or to one that such an object owns.
func (e Edit) Of(kind string) bool { return e.Kind == kind || e.Owner().Kind == kind }

// Memo keeps the last answer of a function of the API's objects.
type Memo struct {
	finding *rules.Finding
	epoch   int
}

// At works the answer out again only if an object has changed.
func (m *Memo) At(record *oracle.Record, t history.Time, find func(history.Time) *rules.Finding) *rules.Finding {
	if epoch := record.Epoch(t); m.epoch != epoch {
		m.finding, m.epoch = find(t), epoch
	}
	return m.finding
}
