package scenarios

import "github.com/throughline/throughline/scenarios/timeline"

// Interrupt makes one step of what body does, in which the target on the node dies just before a write, counted
// from 1, and is then started again. A write changes a map or swaps a program. Only the tier sim can run the scenario.
func (s *Script) Interrupt(on *Node, write int, body func()) *Step {
	return s.interrupt(timeline.Interrupt{Node: on.name, Write: write}, body)
}

// FailWrite is [Script.Interrupt], but the write returns an error, and the target lives on until it is killed and started again.
func (s *Script) FailWrite(on *Node, write int, body func()) *Step {
	return s.interrupt(timeline.Interrupt{Node: on.name, Write: write, Fail: true}, body)
}

func (s *Script) interrupt(in timeline.Interrupt, body func()) *Step {
	if s.together != nil {
		s.mistake("an interruption is a step of its own, and cannot be part of another")
	}
	st := s.Together("change", body)
	s.t.Steps[st.index] = s.t.Steps[st.index].Interrupted(in)
	return st
}
