package scenarios

import "github.com/throughline/throughline/scenarios/timeline"

// Controller declares a cluster-level controller, once however often it is called. The result stands
// for it where a step restarts or kills a node's target, holds its events or cuts it off from the API.
func (s *Script) Controller(c timeline.Controller) *Node {
	if !s.t.Runs(c) {
		s.t.Controllers = append(s.t.Controllers, c)
	}
	return &Node{named{c.Host()}}
}
