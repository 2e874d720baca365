package runner

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// At this pace, any one datagram flow or flow of new connections notices an outage of 20 ms.
	steadyInterval = 18 * time.Millisecond
	// Held connections show resets and moves at any pace.
	streamInterval = 42 * time.Millisecond
	// hurriedInterval is for a flow that the runner waits for.
	hurriedInterval = time.Millisecond
	// A sparse world's flows need only stay alive, and be quick about a glance.
	sparseInterval, glanceInterval = 100 * time.Millisecond, poll / glance
	// maxRate bounds a world's steady probes per second, and also its hurried ones.
	// With more flows each is slower, but together they sample time as finely.
	maxRate = 2500
)

func (r *run) open(f timeline.Flow) (Traffic, error) {
	traffic, err := r.world.Open(f)
	if errors.Is(err, ErrNoAddress) {
		traffic, err = r.openOnceAddressed(f)
	}
	if err == nil {
		r.opened = append(r.opened, traffic)
	}
	return traffic, err
}

func (r *run) start(flows []timeline.Flow) error {
	if err := r.refresh(); err != nil {
		return err
	}
	for _, f := range flows {
		traffic, err := r.open(f)
		if errors.Is(err, ErrPodPending) {
			r.postponed = append(r.postponed, f)
			continue
		}
		if err != nil {
			return err
		}
		t := newTracker(traffic, r.model, r.job.Features)
		t.patience = max(t.patience, r.job.Patience)
		t.mustBreak = slices.ContainsFunc(r.job.Timeline.Steps, func(step timeline.Step) bool {
			return slices.ContainsFunc(step.Waivers, t.wantsDamage)
		})
		r.flows = append(r.flows, t)
	}
	r.pace(nil)
	return nil
}

// pace sets every flow's pace. Those in a hurry send as fast as they may.
func (r *run) pace(hurry []*tracker) {
	var rate int64
	most := min(cmp.Or(r.job.ProbeRate, maxRate), maxRate)
	for _, t := range r.flows {
		rate += int64(time.Second / t.steady())
	}
	for _, t := range r.flows {
		interval := t.steady() * time.Duration(max(rate, most)) / time.Duration(most)
		if r.job.Sparse && !r.inspecting {
			interval = max(interval, sparseInterval)
			if t.seen < t.wanted {
				interval = glanceInterval
			}
		}
		if slices.Contains(hurry, t) {
			interval = min(interval, max(hurriedInterval, time.Duration(len(hurry))*time.Second/time.Duration(most)))
		}
		if interval != t.interval && !t.stopping {
			t.interval = interval
			t.traffic.Pace(interval)
		}
	}
}

// settle waits until each of the flows shows what it is aimed at. A flow that
// misses the deadline is marked, so that the checks hold it to the new state from then on.
func (r *run) settle(flows []*tracker) error {
	waiting, err := r.awaitFlows(flows, r.deadline(), func(*tracker) bool { return false })
	if err != nil {
		return err
	}
	// A flow that has begun to show the state in time may finish its proof.
	due := r.world.Now()
	waiting, err = r.awaitFlows(waiting, r.after(patience), func(t *tracker) bool { return t.streak.Length == 0 })
	if err == nil { // on a busy machine, a long proof takes longer than that
		waiting, err = r.awaitFlows(waiting, r.after(maxStretch*r.job.Deadline), func(t *tracker) bool { return !t.provingSince(due) })
	}
	for _, t := range waiting {
		t.miss(r.world.Now())
	}
	r.pace(nil)
	return err
}

// awaitFlows returns the flows that are not done by the deadline. One that is hopeless has missed it at once.
func (r *run) awaitFlows(flows []*tracker, passed deadline, hopeless func(*tracker) bool) (waiting []*tracker, err error) {
	if flows = slices.Clone(flows); len(flows) == 0 {
		return nil, nil
	}
	_, err = r.await(passed, func() bool {
		now := r.world.Now()
		flows = slices.DeleteFunc(flows, func(t *tracker) bool {
			missed := hopeless(t) && !t.done(now)
			if missed {
				t.miss(now)
			}
			return missed
		})
		waiting = slices.DeleteFunc(slices.Clone(flows), func(t *tracker) bool { return t.done(now) })
		r.pace(slices.DeleteFunc(slices.Clone(waiting), func(t *tracker) bool { return !t.worthHurrying() }))
		return len(waiting) == 0
	})
	return waiting, err
}

// observe waits for more of each flow's probes: a full proof where thorough, and otherwise a few.
func (r *run) observe(flows []*tracker, thorough func(*tracker) bool) error {
	now := r.world.Now()
	for _, t := range flows {
		t.lookAgain(now, thorough(t))
	}
	return r.settle(flows)
}

// mark holds each flow that shows the present state to that from now on.
func (r *run) mark() {
	for _, t := range r.flows {
		t.mark(r.world.Now())
	}
}

// weightSample is how many probes show a flow's weights. It tells a part of 70% from one of 50% nearly always.
const weightSample = 700

// sample waits for many probes of each flow whose state the step has changed, if it has weights or asks for
// that. It comes after the mark, from which they count.
func (r *run) sample() error {
	var flows []*tracker
	now := r.world.Now()
	for _, t := range r.flows {
		t.traffic.View(func(f *history.Flow) {
			size := f.Sample
			if t.need == 0 || t.lenient || t.givenUp {
				return
			}
			if r.model.Gateways.Weighted(f, now) {
				size = max(size, weightSample)
			}
			if size > 0 {
				t.need, t.streak, t.seen, flows = max(t.need, size), service.Streak{}, 0, append(flows, t)
			}
		})
	}
	if len(flows) == 0 {
		return nil
	}
	return r.settle(flows)
}

// awaitDamage waits until the step has broken something, where it must. If it never does, the checks say so.
func (r *run) awaitDamage(waivers []timeline.Waiver) error {
	_, err := r.await(r.deadline(), func() bool {
		return !slices.ContainsFunc(waivers, func(w timeline.Waiver) bool {
			running := slices.DeleteFunc(slices.Clone(r.flows), func(t *tracker) bool { return !t.wantsDamage(w) })
			return len(running) > 0 && !slices.ContainsFunc(running, func(t *tracker) bool { return t.damaged })
		})
	})
	return err
}

// quiet takes flows out of the run once every probe whose fate matters has met it.
func (r *run) quiet(flows []*tracker) error {
	for _, t := range flows {
		t.stopping = true
		t.traffic.Pace(0)
	}
	_, err := r.await(r.after(time.Hour), func() bool { // every probe times out long before
		return !slices.ContainsFunc(flows, (*tracker).inFlight)
	})
	r.flows = slices.DeleteFunc(r.flows, func(t *tracker) bool { return t.stopping })
	return err
}

func (r *run) stop(flows []*tracker) error {
	flows = slices.Clone(flows)
	err := r.quiet(flows)
	for _, t := range flows {
		t.traffic.Close()
	}
	return err
}

// pause leaves the flows' sockets open.
func (r *run) pause(flows []*tracker) error {
	if err := r.observe(flows, func(*tracker) bool { return false }); err != nil {
		return err
	}
	for _, t := range flows {
		t.traffic.View(func(f *history.Flow) {
			f.Silences = append(f.Silences, history.Pause{Start: r.world.Now(), End: history.Never})
		})
	}
	r.silent = append(r.silent, flows...)
	return r.quiet(flows)
}

func (r *run) resume(flows []*tracker) {
	for _, t := range flows {
		now := r.world.Now()
		t.traffic.View(func(f *history.Flow) { f.Silences[len(f.Silences)-1].End = now })
		t.stopping, t.interval = false, 0
		t.beginStep(now)
	}
	r.flows, r.silent = append(r.flows, flows...), slices.DeleteFunc(r.silent, func(t *tracker) bool { return !t.stopping })
	r.pace(nil)
}
