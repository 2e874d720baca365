package world

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Start implements runner.World.
func (w *World) Start(host, build string) error {
	if err := w.settle(); err != nil {
		return err
	}
	return w.processes.start(host, build)
}

// Stop implements runner.World.
func (w *World) Stop(host string, kill bool) error {
	if err := w.settle(); err != nil {
		return err
	}
	return w.processes.stop(host, w.processes.of(host), kill)
}

// BeforeDowngrade implements runner.World.
func (w *World) BeforeDowngrade(node string) error {
	for _, p := range w.processes.onNode(node) {
		if !p.active {
			continue
		}
		if err := p.hook("prepare the downgrade", p.component.BeforeDowngrade, nil); err != nil {
			return err
		}
	}
	return nil
}

// Contacted implements runner.World.
func (w *World) Contacted(host string) bool {
	waiting := slices.ContainsFunc(w.processes.of(host), func(p *process) bool { return p.active && !p.Contacted() })
	return !waiting && (host != history.CloudHost || w.cloud.ControllerAtWork())
}

// Ready implements runner.World.
func (w *World) Ready(host string) error { return w.processes.ready(host) }

// Inspect implements runner.World.
func (w *World) Inspect(node, query string) (string, error) {
	for _, p := range w.processes.onNode(node) {
		if command := p.component.Inspect[query]; len(command) > 0 {
			return p.Exec(command, nil)
		}
	}
	return "", fmt.Errorf("no component on node %s has such a hook", node)
}

// setOutage cuts off all that runs on a node, or the components of a role.
func (w *World) setOutage(outage *timeline.Switch) {
	cut := w.processes.onNode(outage.Node)
	if len(cut) == 0 {
		cut = w.processes.of(outage.Node)
	}
	for _, p := range cut {
		p.setAPIDown(outage.On)
	}
}

// disturb acts on the events at the gate of each process that their host stands for.
func (w *World) disturb(events *timeline.Events, holds bool, act func(gate Gate, resource string, names ...string)) {
	for _, p := range w.processes.of(events.Node) {
		p.held[events.Resource] = holds
		p.forEvents(events, func(resource string, names ...string) { act(p.Gate(), resource, names...) })
	}
}

func (w *World) interrupt(in *timeline.Interrupt) error {
	p, able := w.processes.of(in.Node)[0].Process.(Interruptible)
	if !able {
		return fmt.Errorf("the tier cannot interrupt the target on %s", in.Node)
	}
	step, stops := w.job.Timeline.Steps[w.step-1].Do, 0
	for _, a := range step[slices.IndexFunc(step, func(a timeline.Action) bool { return a.Interrupt == in }):] {
		if in.Stops(a) {
			stops++
		}
	}
	p.Interrupt(*in, stops)
	return nil
}
