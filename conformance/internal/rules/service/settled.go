package service

import (
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

type flowStart struct {
	flow string
	at   history.Time
}

// Settled returns the moment whose state a probe of the flow, sent at t, is held to: older versions
// of objects excuse nothing. That is the flow's last mark or, before its first, the end of the last
// step that had come into effect on its whole path when it started.
func (m *Model) Settled(f *history.Flow, t history.Time) history.Time {
	if i := f.MarkBefore(t); i >= 0 {
		return f.Marks[i].At
	}
	return m.settledBefore(f, f.Start)
}

func (m *Model) settledBefore(f *history.Flow, start history.Time) history.Time {
	key := flowStart{f.Name, start}
	if _, known := m.settled[key]; !known {
		m.settled[key] = 0
		for _, step := range slices.Backward(m.H.Steps) {
			if step.End > 0 && step.End <= start && m.inEffect(f, step.End) {
				m.settled[key] = step.End
				break
			}
		}
	}
	return m.settled[key]
}

// inEffect reports whether all that handles the flow was at work and up to date at the end of a step.
func (m *Model) inEffect(f *history.Flow, end history.Time) bool {
	nodes := slices.Clone(m.Handlers(f))
	var controllers []string
	for _, c := range m.H.Timeline.Controllers {
		controllers = append(controllers, c.Host())
	}
	if m.H.Timeline.Balanced(f.Flow) && f.To.Node == "" {
		controllers = append(controllers, history.CloudHost)
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return !m.Registered(node, end) })
	}
	paused := slices.ContainsFunc(m.H.Faults, func(fault history.Fault) bool {
		return (fault.Kind == history.Stopped || fault.Kind == history.Disconnected) && fault.Start <= end && end < fault.End &&
			(slices.Contains(nodes, fault.Host) || slices.Contains(controllers, fault.Host))
	})
	return !paused && !slices.ContainsFunc(nodes, func(node string) bool { return !m.upToDate(node, end) })
}

// upToDate reports whether the node has passed a canary in or after the last step, up to the given end, that wrote an object.
func (m *Model) upToDate(node string, end history.Time) bool {
	var written history.Time
	if i, _ := slices.BinarySearch(m.Writes, end); i > 0 {
		written = m.H.Steps[m.H.StepAt(m.Writes[i-1])].Start
	}
	return slices.ContainsFunc(m.H.Canaries, func(c history.Canary) bool {
		return c.Node == node && !c.Policy && written <= c.Start && c.End <= end
	})
}

// portSettled is Settled for the first probe that any flow sent from the flow's fixed source port.
func (m *Model) portSettled(f *history.Flow) history.Time {
	samePort := func(other timeline.Flow) bool {
		return other.SourcePort == f.SourcePort && other.To.Protocol == f.To.Protocol
	}
	startsOne := func(a timeline.Action) bool { return slices.ContainsFunc(a.StartFlows, samePort) }
	first := f.Start
	i := slices.IndexFunc(m.H.Timeline.Steps, func(step timeline.Step) bool { return slices.ContainsFunc(step.Do, startsOne) })
	if i >= 0 && i+1 < len(m.H.Steps) {
		first = min(first, m.H.Steps[i+1].Start)
	}
	return m.settledBefore(f, first)
}
