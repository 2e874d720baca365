package scenarios

import (
	"github.com/throughline/throughline/scenarios/timeline"
)

// Upgrade stops the target on the nodes and starts the run's newer build. All
// the nodes change at once: call it for each to roll. With none, it takes all,
// as do the other steps on nodes.
func (s *Script) Upgrade(nodes ...*Node) *Step { return s.swap("upgrade ", timeline.To, false, nodes) }

// Downgrade stops the target on the nodes and starts the run's older build.
func (s *Script) Downgrade(nodes ...*Node) *Step {
	return s.swap("downgrade ", timeline.From, false, nodes)
}

// Restart stops the target on the nodes gracefully and starts it again.
func (s *Script) Restart(nodes ...*Node) *Step { return s.swap("restart ", "", false, nodes) }

// Crash ends the target on the nodes with SIGKILL and starts it again.
func (s *Script) Crash(nodes ...*Node) *Step { return s.swap("kill -9 and restart ", "", true, nodes) }

// Pin names the native build that all nodes start with, such as "native:v1".
// The scenario then runs on the bare native target only.
func (s *Script) Pin(build string) { s.t.Build = build }

// Switch stops the target on the nodes and starts another native build. It needs [Script.Pin].
func (s *Script) Switch(build string, nodes ...*Node) *Step {
	return s.swap("switch to "+build+" on ", build, false, nodes)
}

// Kill ends the target on the nodes with SIGKILL, and leaves it down.
func (s *Script) Kill(nodes ...*Node) *Step {
	return s.onNodes("kill -9 the target on ", nodes, func(node string) timeline.Action {
		return timeline.Action{Stop: &timeline.Stop{Node: node, Kill: true}}
	})
}

// Start starts the target again where [Script.Kill] ended it.
func (s *Script) Start(nodes ...*Node) *Step {
	return s.onNodes("start the target on ", nodes, func(node string) timeline.Action {
		return timeline.Action{Start: &timeline.Start{Node: node}}
	})
}

func (s *Script) swap(text, build string, kill bool, nodes []*Node) *Step {
	nodes = s.orAll(nodes)
	stops := each(nodes, func(node string) timeline.Action {
		return timeline.Action{Stop: &timeline.Stop{Node: node, Kill: kill}}
	})
	starts := each(nodes, func(node string) timeline.Action {
		return timeline.Action{Start: &timeline.Start{Node: node, Build: build}}
	})
	return s.step(text+names(nodes), append(stops, starts...)...)
}

func (s *Script) onNodes(text string, nodes []*Node, action func(node string) timeline.Action) *Step {
	nodes = s.orAll(nodes)
	return s.step(text+names(nodes), each(nodes, action)...)
}

func (s *Script) orAll(nodes []*Node) []*Node {
	if len(nodes) == 0 {
		return s.nodes
	}
	return nodes
}

// Inspection is a question put to the target, whose answer can be given conditions.
// The step asks again until they hold, or the deadline passes.
type Inspection struct{ spec *timeline.Inspect }

// Inspect runs one of the target's inspection hooks on a node, and records its answer.
func (s *Script) Inspect(on *Node, query string) Inspection {
	spec := &timeline.Inspect{Name: s.unique(query + "#"), Node: on.name, Query: query}
	s.step("inspect "+query+" on "+on.name, timeline.Action{Inspect: spec})
	return Inspection{spec}
}

// Matches requires the answer to match a regular expression.
func (in Inspection) Matches(pattern string) Inspection {
	in.spec.Matches = pattern
	return in
}

// Lacks requires the answer not to match a regular expression.
func (in Inspection) Lacks(pattern string) Inspection {
	in.spec.Lacks = pattern
	return in
}

// SameAs requires the answer to equal an earlier one.
func (in Inspection) SameAs(earlier Inspection) Inspection {
	in.spec.SameAs = earlier.spec.Name
	return in
}

// Else names the promise that is broken if a condition never holds. The default is economy.
func (in Inspection) Else(promise timeline.Promise) Inspection {
	in.spec.Promise = promise
	return in
}
