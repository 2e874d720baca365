package runner

import (
	"github.com/throughline/throughline/conformance/internal/checks"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/service"

	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// glance is how many probes show the state of a flow that has no backend to choose.
	glance = 2
	// patience is how long a flow that has already failed the step may take to settle.
	patience = time.Second
	// hurryFactor bounds the hurried probes of one wait, in proofs.
	hurryFactor = 12
)

// tracker follows one flow as it runs, to tell when it shows the present state.
type tracker struct {
	traffic  Traffic
	model    *checks.Model
	features []timeline.Feature
	name     string
	spec     timeline.Flow
	handlers []string
	interval time.Duration
	stopping bool
	patience time.Duration

	// strict holds probes to the state at applied, and takes those that are overdue for lost.
	strict     *service.Judge
	strictNext int
	streak     service.Streak
	// excusedWait means that the last probe judged was overdue, and may be.
	excusedWait bool
	// fair holds finished probes to what the checks will.
	fair     *service.Judge
	fairNext int

	aimed
	// givenUp means that the flow missed a deadline. It is not waited for again until it has recovered.
	givenUp bool
	// mustBreak means that some step wants to see the flow's losses.
	mustBreak bool
}

// aimed is what one step wants of a flow.
type aimed struct {
	began, applied history.Time
	waivers        []timeline.Waiver
	// lenient flows need not show the state: they are paused, or excused.
	lenient, paused bool
	// touched means that the step wrote an object of a flow of new connections, and is to change nothing for it.
	touched bool
	// need is the streak to wait for, and proof the one that rules out luck.
	need, proof int
	// seen counts the probes sent since the time of look, and wanted is how many to wait for.
	look         history.Time
	seen, wanted int
	// failed is when the flow first broke a promise during the step, or zero.
	failed  history.Time
	damaged bool
}

func newTracker(traffic Traffic, model *checks.Model, features []timeline.Feature) *tracker {
	t := &tracker{traffic: traffic, model: model, features: features, patience: patience}
	traffic.View(func(f *history.Flow) {
		t.name, t.spec, t.handlers = f.Name, f.Flow, model.Handlers(f)
		t.strict, t.fair = model.Judge(f), model.Judge(f)
		t.aimed = aimed{began: f.Start, applied: f.Start, lenient: true, paused: true}
	})
	return t
}

func (t *tracker) heldStream() bool { return t.spec.To.Protocol != timeline.UDP && !t.spec.Fresh() }

func (t *tracker) steady() time.Duration {
	if t.heldStream() || t.spec.To.Via == timeline.HealthCheck {
		return streamInterval
	}
	return steadyInterval
}

func (t *tracker) handledBy(nodes []string) bool {
	return slices.ContainsFunc(t.handlers, func(name string) bool { return slices.Contains(nodes, name) })
}

func (t *tracker) wantsDamage(w timeline.Waiver) bool {
	return w.Must && slices.Contains(w.Flows, t.name)
}

// sinceSettled returns the span from the state that had settled for the flow at one moment, to another.
func (t *tracker) sinceSettled(f *history.Flow, at, to history.Time) oracle.Span {
	return oracle.Span{From: t.model.Settled(f, at), To: to}
}

// beginStep forgets the last step's demands, so that nothing is waited for until aim.
func (t *tracker) beginStep(now history.Time) {
	t.aimed = aimed{began: now, applied: t.applied, lenient: true, paused: true}
}

// aim sets what the flow must show now that a step has been applied.
func (t *tracker) aim(applied history.Time, paused bool, waivers []timeline.Waiver) {
	t.applied, t.paused, t.lenient, t.streak = applied, paused, paused, service.Streak{}
	t.need, t.wanted = 0, 0
	for _, w := range waivers {
		if slices.Contains(w.Flows, t.name) && (w.Must || !slices.Contains(t.features, w.Unless)) {
			t.waivers = append(t.waivers, w)
			t.lenient = t.lenient || w.Must || w.Promise == timeline.Availability || w.Promise == timeline.Convergence
		}
	}
	t.traffic.View(func(f *history.Flow) {
		before, after := t.model.Expect(f, t.sinceSettled(f, applied, applied)), t.model.Expect(f, oracle.At(applied))
		t.proof = max(glance, len(f.Sizes))
		if f.Fresh() && len(after.New) > 0 {
			t.proof = max(t.proof, service.Proof(before.Choices()))
		}
		if len(f.Marks) == 0 || !before.Same(after) {
			t.need = t.proof
		}
		t.touched = t.need == 0 && before.Mixed && f.Fresh()
	})
	t.lookAgain(applied, false)
	t.wanted = 0
}

// lookAgain asks for probes that are sent from now on.
func (t *tracker) lookAgain(now history.Time, thorough bool) {
	t.look, t.seen, t.wanted = now, 0, glance
	if thorough && !t.lenient {
		t.need, t.streak = t.proof, service.Streak{}
	}
}

// asLost returns the probe as it will be if an overdue answer never comes.
func asLost(p *history.Probe) *history.Probe {
	if p.Outcome != history.Pending {
		return p
	}
	lost := *p
	lost.Outcome = history.Lost
	return &lost
}

// follow takes in the probes that have met their fate.
func (t *tracker) follow() {
	t.traffic.View(func(f *history.Flow) {
		for ; t.strictNext < len(f.Probes); t.strictNext++ {
			p := &f.Probes[t.strictNext]
			if p.Outcome == history.Pending && !p.Overdue {
				break
			}
			t.judgeStrictly(p)
		}
		for ; t.fairNext < len(f.Probes) && f.Probes[t.fairNext].Outcome != history.Pending; t.fairNext++ {
			p := &f.Probes[t.fairNext]
			findings := t.fair.Next(p, t.sinceSettled(f, p.Sent, p.Done))
			if t.failed == 0 && p.Sent >= t.began && !t.paused && slices.ContainsFunc(findings, t.unwaived) {
				t.failed = p.Done
			}
		}
	})
}

func (t *tracker) judgeStrictly(p *history.Probe) {
	on := t.strict.Backend()
	findings := t.strict.Next(asLost(p), oracle.At(t.applied))
	t.excusedWait = p.Outcome == history.Pending && len(findings) == 0
	if p.Sent >= t.applied {
		t.streak.Add(p, findings)
	}
	if p.Sent >= t.look {
		t.seen++
	}
	moved := !p.Fresh && on.IsValid() && on != t.strict.Backend()
	t.damaged = t.damaged || p.Sent >= t.began && p.Defect == "" && (moved || service.Failure(asLost(p)) != "")
}

func (t *tracker) unwaived(finding rules.Finding) bool {
	return !slices.ContainsFunc(t.waivers, func(w timeline.Waiver) bool { return w.Must || w.Promise == finding.Rule.Promise })
}

// blocked reports whether the flow waits for one probe, which it may, and can send no other meanwhile.
func (t *tracker) blocked(f *history.Flow) bool {
	last := len(f.Probes) - 1
	if !t.heldStream() && (!f.Fresh() || f.SourcePort == 0) || last < 0 || last >= t.strictNext || f.Probes[last].Outcome != history.Pending {
		return false
	}
	// A connection that began in a worse state will time out, and the next must then succeed.
	return t.lenient || t.givenUp || t.excusedWait && (!f.Probes[last].Fresh || t.model.Expect(f, oracle.At(t.applied)).MayFail)
}

// shows reports whether the flow has shown the present state for as long as it needs to.
func (t *tracker) shows() (shows bool) {
	t.traffic.View(func(f *history.Flow) {
		shows = t.need == 0 || !t.lenient && !t.givenUp && t.blocked(f) ||
			t.streak.Length >= t.need && len(t.streak.Unreached(f, t.model.Expect(f, oracle.At(t.applied)))) == 0
	})
	return shows
}

// done reports whether there is no reason left to wait for the flow.
func (t *tracker) done(now history.Time) bool {
	if t.failed > 0 && now > t.failed+t.patience && t.look < t.failed {
		return true
	}
	enough := t.seen >= t.wanted
	t.traffic.View(func(f *history.Flow) { enough = enough || t.blocked(f) })
	return enough && (t.lenient || t.givenUp || t.failed > 0 && now > t.failed+t.patience || t.shows())
}

// provingSince reports whether the flow has shown the state without a break since that moment, and lacks only further probes.
func (t *tracker) provingSince(at history.Time) bool {
	return t.streak.Length > 0 && t.streak.Length < t.need && t.streak.Since <= at
}

// worthHurrying is false for a flow that needs few probes, or that many have not helped.
func (t *tracker) worthHurrying() bool {
	return t.need > glance && !t.lenient && !t.givenUp && (t.seen < hurryFactor*t.need || t.streak.Length > min(t.need/2, service.Proof(1)))
}

func (t *tracker) miss(now history.Time) {
	if !t.paused && !t.givenUp {
		t.givenUp = true
		t.traffic.View(func(f *history.Flow) { f.Marks = append(f.Marks, history.Mark{At: now, Missed: true}) })
	}
}

func (t *tracker) mark(now history.Time) {
	if !t.paused && t.shows() {
		t.givenUp = t.givenUp && t.need == 0
		t.traffic.View(func(f *history.Flow) { f.Marks = append(f.Marks, history.Mark{At: now}) })
	}
}

// inFlight reports whether a probe is pending whose loss would be a violation, or is wanted as damage.
func (t *tracker) inFlight() (waiting bool) {
	t.traffic.View(func(f *history.Flow) {
		judge := t.fair.Fork()
		for seq := t.fairNext; seq < len(f.Probes) && !waiting; seq++ {
			p := &f.Probes[seq]
			findings := judge.Next(asLost(p), t.sinceSettled(f, p.Sent, max(p.Sent, p.Done)))
			waiting = p.Outcome == history.Pending && (!p.Overdue || len(findings) > 0 || t.mustBreak)
		}
	})
	return waiting
}
