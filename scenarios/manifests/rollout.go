package manifests

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

// churnNodes places the backends that come and go. The first two take turns with
// the third, so that every change adds one, removes one and alters their number.
var churnNodes = [...]string{nodeA, nodeB, nodeA}

// rollout writes a shape's timeline.
type rollout struct {
	*shape
	t *timeline.Timeline
	// name is the Service's in the timeline.
	name string
	// churns counts the changes of backends so far.
	churns int
}

func (s *shape) nodes() []string {
	if s.idle {
		return []string{nodeA, nodeB, idleNode}
	}
	return []string{nodeA, nodeB}
}

func (s *shape) timeline(caseName string) *timeline.Timeline {
	r := rollout{shape: s, name: s.key.name, t: &timeline.Timeline{
		Version: timeline.Version, Name: caseName, Labels: []string{"manifests"}, Nodes: s.nodes(),
		Description: fmt.Sprintf("The %s Service %s keeps its traffic through a rolling upgrade and its rollback, while backends come and go.", s.exposure, s.key),
	}}
	if r.name[0] <= '9' || strings.HasPrefix(r.name, timeline.ReservedPrefix) {
		r.name = "service"
		s.note("Renamed to %q: the testbed cannot use its own name.", r.name)
	}
	rounds := s.rounds(r.name)
	if len(rounds) > 1 {
		s.note("Its ports and ways in take turns over %d upgrades and rollbacks, to keep the load low.", len(rounds))
	}
	r.addClients(rounds)
	r.addService()
	for i, round := range rounds {
		if i > 0 {
			r.stop(rounds[i-1])
		}
		r.roll(round)
	}
	return r.t
}

// addClients adds the hosts that some flow comes from.
func (r *rollout) addClients(rounds []round) {
	sends := map[string]bool{}
	for _, round := range rounds {
		for _, f := range round.early {
			sends[f.From] = true
		}
	}
	for _, node := range r.t.Nodes {
		if sends[clientOn(node)] {
			r.addPod(timeline.Pod{Name: clientOn(node), Node: node})
		}
		if sends[outsideVia(node)] {
			r.t.Outside = append(r.t.Outside, timeline.Outside{Name: outsideVia(node), Via: node})
		}
	}
	if sends[stranger] {
		r.t.Outside = append(r.t.Outside, timeline.Outside{Name: stranger, Via: nodeA})
	}
}

func (r *rollout) addPod(pod timeline.Pod) {
	r.t.Setup = append(r.t.Setup, timeline.Action{AddPod: &pod})
}

func (r *rollout) addService() {
	for g, group := range r.groups {
		for i, state := range group.lasting {
			r.addPod(timeline.Pod{Name: r.podName("backend", g, i), Node: r.t.Nodes[i%2], HostNetwork: group.hostNetwork && state == timeline.Ready})
		}
		for i, node := range churnNodes {
			r.addPod(timeline.Pod{Name: r.podName("churn", g, i), Node: node})
		}
	}
	spec := timeline.Service{
		Name: r.name, Type: r.exposure, Families: slices.Clone(r.families), ExternalIP: len(r.externalFamilies) > 0,
		InternalLocal: r.internalLocal, ExternalLocal: r.externalLocal, Affinity: timeline.Duration(r.affinity),
	}
	for _, p := range r.ports {
		spec.Ports = append(spec.Ports, p.Port)
	}
	if r.restricted {
		spec.SourceRanges = []string{outsideVia(nodeA)}
	}
	r.t.Setup = append(append(r.t.Setup, timeline.Action{PutService: &spec}), r.putSlices()...)
}

func (r *rollout) podName(role string, g, i int) string {
	if len(r.groups) == 1 {
		return fmt.Sprintf("%s-%d", role, i+1)
	}
	return fmt.Sprintf("set%d-%s-%d", g+1, role, i+1)
}

// putSlices lists each group's lasting backends, with those whose turn it is.
func (r *rollout) putSlices() []timeline.Action {
	var actions []timeline.Action
	for g, group := range r.groups {
		var endpoints []timeline.Endpoint
		for i, state := range group.lasting {
			endpoints = append(endpoints, timeline.Endpoint{Pod: r.podName("backend", g, i), State: state})
		}
		for _, i := range [][]int{{0, 1}, {2}}[r.churns%2] {
			endpoints = append(endpoints, timeline.Endpoint{Pod: r.podName("churn", g, i), State: timeline.Ready})
		}
		for _, family := range r.families {
			actions = append(actions, timeline.Action{PutSlice: &timeline.Slice{
				Name:    fmt.Sprintf("%s.set%d.%s", r.name, g+1, strings.ToLower(string(family))),
				Service: r.name, Family: family, Ports: group.ports, Endpoints: endpoints,
			}})
		}
	}
	return actions
}

// roll adds one upgrade and its rollback. The rollback takes the nodes in the
// same order, so that each is both ahead of the other and behind it. Backends
// change on the old build first, which shows what was already broken there.
func (r *rollout) roll(traffic round) {
	first, rest := r.t.Nodes[:1], r.t.Nodes[1:]
	r.step("start traffic", timeline.Action{StartFlows: traffic.early})
	r.churn()
	r.swap("upgrade", timeline.To, first)
	r.churn()
	r.swap("upgrade", timeline.To, rest)
	r.step("hold more flows, opened on the new build", timeline.Action{StartFlows: traffic.late})
	r.churn()
	r.swap("downgrade", timeline.From, first)
	r.churn()
	r.swap("downgrade", timeline.From, rest)
	r.churn()
}

func (r *rollout) step(text string, actions ...timeline.Action) {
	r.t.Steps = append(r.t.Steps, timeline.Step{Text: text, Do: actions})
}

func (r *rollout) churn() {
	r.churns++
	r.step([]string{"replace churn-3 with churn-1 and churn-2", "replace churn-1 and churn-2 with churn-3"}[r.churns%2], r.putSlices()...)
}

func (r *rollout) swap(verb, build string, nodes []string) {
	var stops, starts []timeline.Action
	for _, node := range nodes {
		stops = append(stops, timeline.Action{Stop: &timeline.Stop{Node: node}})
		starts = append(starts, timeline.Action{Start: &timeline.Start{Node: node, Build: build}})
	}
	r.step(verb+" "+strings.Join(nodes, ", "), slices.Concat(stops, starts)...)
}

func (r *rollout) stop(traffic round) {
	var names []string
	for _, f := range slices.Concat(traffic.early, traffic.late) {
		names = append(names, f.Name)
	}
	r.step("stop traffic", timeline.Action{StopFlows: names})
}
