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

// rollout writes the timeline of one Service, or of several that share their pods.
type rollout struct {
	t       *timeline.Timeline
	members []member
	// churns counts the changes of backends so far, and drained has the nodes whose pods are not listed.
	churns  int
	drained []string
}

// member is a shape with the name that its Service has in the timeline.
type member struct {
	*shape
	name string
}

func (s *shape) nodes() []string {
	if s.idle {
		return []string{nodeA, nodeB, idleNode}
	}
	return []string{nodeA, nodeB}
}

func (s *shape) caseName() string { return "service/" + s.key.namespace + "." + s.key.name }

// usableName is the Service's own, if the testbed can give a Service that name.
func (s *shape) usableName() string {
	if name := s.key.name; name[0] > '9' && !strings.HasPrefix(name, timeline.ReservedPrefix) {
		return name
	}
	return "service"
}

func (s *shape) timeline() *timeline.Timeline {
	m := member{s, s.usableName()}
	if m.name != s.key.name {
		s.note("Renamed to %q: the testbed cannot use its own name.", m.name)
	}
	rounds := s.rounds(m.name)
	if len(rounds) > 1 {
		s.note("Its ports and ways in take turns over %d upgrades and rollbacks, to keep the load low.", len(rounds))
	}
	r := newRollout(s.caseName(), []member{m}, rounds)
	r.t.Description = fmt.Sprintf("The %s Service %s keeps its traffic through a rolling upgrade and its rollback, while backends come and go.", s.exposure, s.key)
	for i, round := range rounds {
		if i > 0 {
			r.step("stop traffic", stopping(slices.Concat(rounds[i-1].early, rounds[i-1].late)))
		}
		r.roll(round)
	}
	return r.t
}

// newRollout makes the cluster that the target finds.
func newRollout(name string, members []member, rounds []round) *rollout {
	r := &rollout{members: members, t: &timeline.Timeline{Version: timeline.Version, Name: name, Labels: []string{"manifests"}}}
	for _, m := range members {
		if len(m.nodes()) > len(r.t.Nodes) {
			r.t.Nodes = m.nodes()
		}
	}
	r.addClients(rounds)
	r.addZones()
	for _, m := range members {
		r.addService(m)
	}
	r.t.Setup = append(r.t.Setup, r.putSlices()...)
	return r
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

func zoneOf(node string) string { return "zone-" + node }

func (r *rollout) addZones() {
	has := func(d timeline.Distribution) bool {
		return slices.ContainsFunc(r.members, func(m member) bool { return m.distribution == d })
	}
	if has(timeline.SameNode) {
		r.t.Requires = append(r.t.Requires, timeline.FeatureTopologyNode)
	} else if !has(timeline.SameZone) {
		return
	}
	r.t.Requires = append(r.t.Requires, timeline.FeatureTopologyZone)
	for _, node := range r.t.Nodes {
		labels := map[string]string{"topology.kubernetes.io/zone": zoneOf(node)}
		r.t.Setup = append(r.t.Setup, timeline.Action{LabelNode: &timeline.NodeLabels{Node: node, Labels: labels}})
	}
}

// addPod adds it once.
func (r *rollout) addPod(pod timeline.Pod) {
	if !slices.ContainsFunc(r.t.Setup, func(a timeline.Action) bool { return a.AddPod != nil && a.AddPod.Name == pod.Name }) {
		r.t.Setup = append(r.t.Setup, timeline.Action{AddPod: &pod})
	}
}

func (r *rollout) addService(m member) {
	for g, group := range m.groups {
		for i := range group.lasting {
			r.addPod(r.lasting(m, g, i))
		}
		for i := range churnNodes {
			r.addPod(r.churning(m, g, i))
		}
	}
	spec := timeline.Service{
		Name: m.name, Type: m.exposure, Families: slices.Clone(m.families), ExternalIP: len(m.externalFamilies) > 0,
		InternalLocal: m.internalLocal, ExternalLocal: m.externalLocal, Affinity: timeline.Duration(m.affinity), Distribution: m.distribution,
	}
	for _, p := range m.ports {
		spec.Ports = append(spec.Ports, p.Port)
	}
	if m.restricted {
		spec.SourceRanges = []string{outsideVia(nodeA)}
	}
	r.t.Setup = append(r.t.Setup, timeline.Action{PutService: &spec})
}

func (r *rollout) lasting(m member, g, i int) timeline.Pod {
	pod := timeline.Pod{Name: m.podName("backend", g, i), Node: r.t.Nodes[i%2], HostNetwork: m.groups[g].hostNetwork && m.groups[g].lasting[i] == timeline.Ready}
	if pod.HostNetwork && len(r.members) > 1 { // a node has each port once
		pod.Name = "host-" + pod.Node
	}
	return pod
}

func (r *rollout) churning(m member, g, i int) timeline.Pod {
	return timeline.Pod{Name: m.podName("churn", g, i), Node: churnNodes[i]}
}

func (s *shape) podName(role string, g, i int) string {
	if len(s.groups) == 1 {
		return fmt.Sprintf("%s-%d", role, i+1)
	}
	return fmt.Sprintf("set%d-%s-%d", g+1, role, i+1)
}

// putSlices lists each group's lasting backends, with those whose turn it is.
func (r *rollout) putSlices() (actions []timeline.Action) {
	for _, m := range r.members {
		for g, group := range m.groups {
			var endpoints []timeline.Endpoint
			list := func(pod timeline.Pod, state timeline.State) {
				e := timeline.Endpoint{Pod: pod.Name, State: state}
				if m.distribution != "" {
					e.ForZone = zoneOf(pod.Node)
				}
				if m.distribution == timeline.SameNode {
					e.ForNode = pod.Node
				}
				if !slices.Contains(r.drained, pod.Node) {
					endpoints = append(endpoints, e)
				}
			}
			for i, state := range group.lasting {
				list(r.lasting(m, g, i), state)
			}
			for _, i := range [][]int{{0, 1}, {2}}[r.churns%2] {
				list(r.churning(m, g, i), timeline.Ready)
			}
			for _, family := range m.families {
				actions = append(actions, timeline.Action{PutSlice: &timeline.Slice{
					Name:    fmt.Sprintf("%s.set%d.%s", m.name, g+1, strings.ToLower(string(family))),
					Service: m.name, Family: family, Ports: group.ports, Endpoints: endpoints,
				}})
			}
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

func stopping(flows []timeline.Flow) (a timeline.Action) {
	for _, f := range flows {
		a.StopFlows = append(a.StopFlows, f.Name)
	}
	return a
}
