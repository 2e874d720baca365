package simulated

import (
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// addComponent gives a host its agent or controller. Affects reports whether a flow could notice the component's writes.
func (w *world) addComponent(name string, client *client, program func(*process, *thread) error, affects func(*history.Flow) bool) {
	c := &component{clock: w.clock, between: w.between, client: client, program: program}
	c.onStart = func(build runner.Build) func(error) {
		i := len(w.recorded.Processes)
		w.recorded.Processes = append(w.recorded.Processes, history.Process{Node: name, Build: build.Name, Start: w.Now(), End: history.Never})
		return func(exit error) {
			w.recorded.Processes[i].End = w.Now()
			if exit != nil {
				w.recorded.Processes[i].Exit = "exited with status 1: " + exit.Error()
			}
		}
	}
	c.onGap = func(pause time.Duration) {
		w.starved += pause
		w.probes.SendNow(func(f *history.Flow) bool { return !f.Canary && affects(f) })
	}
	w.components[name] = c
}

func everyFlow(*history.Flow) bool { return true }

func (w *world) Start(name, build string) error {
	w.components[name].start(w.job.Builds[build])
	return nil
}

func (w *world) Stop(name string, kill bool) error {
	w.components[name].stop(kill)
	return nil
}

func (w *world) BeforeDowngrade(string) error { return nil } // the native agent has no such hook

func (w *world) Contacted(name string) bool {
	return w.components[name].contacted() && (name != history.CloudHost || w.cloud.ControllerAtWork())
}

func (w *world) Ready(name string) error {
	if c := w.components[name]; c.build.ReadyURL != "" {
		return c.ready()
	}
	return nil
}

// endStep notes the interruptions that the step had room for.
func (w *world) endStep() {
	var gaps []timeline.Interrupt
	for _, name := range append(w.job.Timeline.Processes(), timeline.CloudHost) {
		if c := w.components[name]; c != nil {
			gaps = append(gaps, c.gaps(name)...)
		}
	}
	if w.step >= 0 {
		w.gaps = append(w.gaps, gaps)
	}
}
