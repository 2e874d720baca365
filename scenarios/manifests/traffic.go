package manifests

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// maxFlows bounds the flows that run at once, and with them the CPU that a case needs.
	maxFlows = 39
	// A path gets a flow of new connections, and held flows from before and after the upgrade.
	minHeld, maxHeld = 2, 6
	// stranger is the outside host that the source ranges keep out.
	stranger = "stranger"
)

func clientOn(node string) string   { return "client-" + node }
func outsideVia(node string) string { return "outside-" + node }

// path is a client and one address and port of the Service.
type path struct {
	from string
	to   timeline.Destination
}

// round is the traffic of one upgrade and rollback.
type round struct {
	// early flows start on the old build, and late ones on the new.
	early, late []timeline.Flow
}

// paths returns one path for each port, family and way in. The ways in are
// shared between the two nodes, so that each swap has traffic entering there.
func (s *shape) paths(name string) []path {
	var paths []path
	for _, p := range s.ports {
		for _, family := range s.families {
			add := func(from string, via timeline.Exposure, node string) {
				paths = append(paths, path{from, timeline.Destination{
					Via: via, Service: name, Node: node, Family: family, Protocol: p.Protocol, Port: p.Port.Port,
				}})
			}
			add(clientOn(nodeA), timeline.ClusterIP, "")
			if p.hasNodePort {
				add(outsideVia(nodeB), timeline.NodePort, nodeB)
			}
			if s.exposure == timeline.LoadBalancer {
				add(outsideVia(nodeA), timeline.LoadBalancer, "")
			}
			if slices.Contains(s.externalFamilies, family) {
				add(outsideVia(nodeB), timeline.ExternalIP, "")
			}
			if !p.hasNodePort && len(s.ports)*len(s.families) <= 3 {
				add(clientOn(nodeB), timeline.ClusterIP, "")
			}
		}
	}
	return paths
}

// sentinels returns the paths that need only new connections: health checks,
// and for each rule that must keep traffic from the backends, one that tries.
func (s *shape) sentinels(paths []path) []path {
	var out []path
	first := func(via timeline.Exposure, from, node string) bool {
		i := slices.IndexFunc(paths, func(p path) bool { return p.to.Via == via })
		if i >= 0 {
			to := paths[i].to
			to.Node = node
			out = append(out, path{from, to})
		}
		return i >= 0
	}
	if s.restricted {
		first(timeline.LoadBalancer, stranger, "")
	}
	if s.idle && s.internalLocal {
		first(timeline.ClusterIP, clientOn(idleNode), "")
	}
	if s.idle && s.externalLocal && !first(timeline.NodePort, outsideVia(nodeB), idleNode) && !first(timeline.LoadBalancer, outsideVia(idleNode), "") {
		first(timeline.ExternalIP, outsideVia(idleNode), "")
	}
	if s.externalLocal && s.exposure == timeline.LoadBalancer {
		check := timeline.Destination{Via: timeline.HealthCheck, Service: paths[0].to.Service, Family: s.families[0], Protocol: timeline.TCP}
		for _, check.Node = range s.nodes() {
			out = append(out, path{outsideVia(nodeA), check})
		}
	}
	return out
}

// rounds shares the paths evenly among as few rounds as maxFlows allows.
func (s *shape) rounds(name string) []round {
	paths := s.paths(name)
	sentinels := s.sentinels(paths)
	budget := maxFlows - len(sentinels)
	divide := func(a, b int) int { return (a + b - 1) / b }
	count := divide(len(paths), budget/(1+minHeld))

	names := flowNames{}
	var rounds []round
	for batch := range slices.Chunk(paths, divide(len(paths), count)) {
		rounds = append(rounds, names.round(batch, sentinels, min(budget/len(batch)-1, maxHeld)))
	}
	return rounds
}

// flowNames numbers the flows of each path and mode.
type flowNames map[string]int

func (n flowNames) flow(p path, mode timeline.Mode) timeline.Flow {
	prefix := fmt.Sprintf("%s>%s %s#", p.from, p.to, mode)
	n[prefix]++
	return timeline.Flow{Name: fmt.Sprint(prefix, n[prefix]), From: p.from, To: p.to, Mode: mode}
}

// round gives each path so many held flows.
func (n flowNames) round(paths, sentinels []path, held int) (r round) {
	for _, p := range paths {
		r.early = append(r.early, n.flow(p, timeline.New))
		for i := range held - held/2 {
			r.early = append(r.early, n.flow(p, heldMode(p, i)))
		}
		for i := range held / 2 {
			r.late = append(r.late, n.flow(p, heldMode(p, i)))
		}
	}
	for _, p := range sentinels {
		r.early = append(r.early, n.flow(p, timeline.New))
	}
	return r
}

// heldMode returns the mode of a path's ith held flow. UDP has three ways to keep a socket.
func heldMode(p path, i int) timeline.Mode {
	if p.to.Protocol != timeline.UDP {
		return timeline.Held
	}
	return []timeline.Mode{timeline.Held, timeline.Unconnected, timeline.OneWay}[i%3]
}
