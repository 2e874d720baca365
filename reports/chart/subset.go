package chart

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/printable"
)

const (
	// mostNodes bounds the rows. The totals count every node.
	mostNodes  = 300
	mostSlices = 100
	// A slice of time is long enough for each node to get about this many probes, so that chance does not pass for imbalance.
	probesPerNode = 20
)

// Subset is which nodes were behind the load balancers, and how much traffic from outside each took.
type Subset struct {
	Zones []string `json:"zones"`
	// Sizes has an entry for each change of membership.
	Sizes []Size `json:"sizes"`
	// Load is counted in slices of time. The first begins at Start, and each lasts for Slice.
	Start int64 `json:"start"`
	Slice int64 `json:"slice"`
	// Busiest and Mean are probes in each slice. The mean is over the nodes that were members or took any.
	Busiest []int     `json:"busiest"`
	Mean    []float64 `json:"mean"`
	// Nodes are sorted by zone and name. Omitted counts the least busy, which are not among them.
	Nodes   []*Node `json:"nodes"`
	Omitted int     `json:"omitted"`
}

// Size is the number of members in each zone, from a moment on.
type Size struct {
	At     int64 `json:"at"`
	ByZone []int `json:"byZone"`
}

// Node is one that was ever a member, or took traffic.
type Node struct {
	Name string `json:"name"`
	// Zone is an index into Zones, or -1 for a node that was never a member.
	Zone int `json:"zone"`
	// Member has the start and the end of each time as a member.
	Member [][2]int64 `json:"member"`
	// Load is the probes in each slice, and Total their sum.
	Load  []int `json:"load"`
	Total int   `json:"total"`
}

type nodeSet map[string]*Node

func (s nodeSet) get(name string) *Node {
	if s[name] == nil {
		s[name] = &Node{Name: printable.Line(name), Zone: -1, Member: [][2]int64{}}
	}
	return s[name]
}

// newSubset returns nil unless the history has a balancer, or is of the subset group and has traffic from outside.
func newSubset(h *history.History, end history.Time) (*Subset, error) {
	s, nodes := &Subset{Zones: []string{}, Sizes: []Size{}}, nodeSet{}
	if err := s.addMembers(h, nodes, end); err != nil {
		return nil, err
	}
	if len(s.Sizes) > 0 || strings.HasPrefix(h.Timeline.Name, "subset/") {
		s.addLoad(entries(h), nodes)
	}
	if len(nodes) == 0 {
		return nil, nil
	}
	s.Nodes = slices.SortedFunc(maps.Values(nodes), func(a, b *Node) int {
		return cmp.Or(cmp.Compare(b.Total, a.Total), byNumber(a.Name, b.Name))
	})
	s.Omitted = max(len(s.Nodes)-mostNodes, 0)
	s.Nodes = s.Nodes[:len(s.Nodes)-s.Omitted]
	slices.SortFunc(s.Nodes, func(a, b *Node) int { return cmp.Or(cmp.Compare(a.Zone, b.Zone), byNumber(a.Name, b.Name)) })
	return s, nil
}

// addMembers replays the balancers' versions. A node is a member while any balancer holds it.
func (s *Subset) addMembers(h *history.History, nodes nodeSet, end history.Time) error {
	versions := slices.DeleteFunc(slices.Clone(h.Objects), func(o history.Object) bool {
		return o.APIVersion != history.BalancerVersion || o.Kind != history.BalancerKind
	})
	slices.SortStableFunc(versions, func(a, b history.Object) int { return cmp.Compare(a.At, b.At) })
	held := map[string][]*Node{} // by balancer
	holders := map[*Node]int{}
	var byZone []int
	for _, o := range versions {
		var b history.Balancer
		if !o.Deleted {
			if err := json.Unmarshal(o.Body, &b); err != nil {
				return fmt.Errorf("the balancer %.80q at %s: %w", o.Name, o.At, err)
			}
		}
		at, before := min(o.At, end).Microseconds(), held[o.Name]
		held[o.Name] = nil
		for _, g := range b.Groups {
			for _, e := range g.Members {
				n := nodes.get(e.Node)
				held[o.Name] = append(held[o.Name], n)
				if holders[n]++; holders[n] > 1 {
					continue
				}
				if n.Zone = slices.Index(s.Zones, printable.Line(g.Zone)); n.Zone < 0 {
					n.Zone, s.Zones, byZone = len(s.Zones), append(s.Zones, printable.Line(g.Zone)), append(byZone, 0)
				}
				n.Member = append(n.Member, [2]int64{at, end.Microseconds()})
				byZone[n.Zone]++
			}
		}
		for _, n := range before {
			if holders[n]--; holders[n] == 0 {
				n.Member[len(n.Member)-1][1] = at
				byZone[n.Zone]--
			}
		}
		if last := len(s.Sizes) - 1; last < 0 || !slices.Equal(s.Sizes[last].ByZone, byZone) {
			s.Sizes = append(s.Sizes, Size{At: at, ByZone: append([]int{}, byZone...)})
		}
	}
	return nil
}

// entry is a probe coming into the cluster.
type entry struct {
	node string
	at   int64
}

// entries finds the node by which each probe from outside came in. Without a record, it is the one
// whose address the backend saw or, where the client's was kept, the backend's own.
func entries(h *history.History) []entry {
	hosts, byAddr := map[string]history.Host{}, map[netip.Addr]string{}
	for _, host := range h.Hosts {
		hosts[host.Name] = host
		if host.Kind == history.Node {
			for _, addr := range slices.Concat(host.Addrs, host.Secondary) {
				byAddr[addr] = host.Name
			}
		}
	}
	var all []entry
	for i := range h.Flows {
		f := &h.Flows[i]
		if f.Canary || hosts[f.From].Kind != history.Outside {
			continue
		}
		for j := range f.Probes {
			if p := &f.Probes[j]; len(p.Arrivals) > 0 {
				if node := cmp.Or(p.Entry, byAddr[p.Arrivals[0].Source.Addr()], hosts[p.Arrivals[0].Pod].Node); node != "" {
					all = append(all, entry{node, p.Sent.Microseconds()})
				}
			}
		}
	}
	return all
}

func (s *Subset) addLoad(all []entry, nodes nodeSet) {
	count := 0
	if len(all) > 0 {
		first, last := all[0].at, all[0].at
		for _, e := range all {
			nodes.get(e.node).Total++
			first, last = min(first, e.at), max(last, e.at)
		}
		count = min(max(len(all)/(probesPerNode*len(nodes)), 1), mostSlices)
		s.Start, s.Slice = first, (last-first)/int64(count)+1
	}
	for _, n := range nodes {
		n.Load = make([]int, count)
	}
	for _, e := range all {
		nodes[e.node].Load[(e.at-s.Start)/s.Slice]++
	}
	s.Busiest, s.Mean = make([]int, count), make([]float64, count)
	for i := range count {
		from := s.Start + int64(i)*s.Slice
		during := func(span [2]int64) bool { return span[0] < from+s.Slice && span[1] > from }
		sum, sharing := 0, 0
		for _, n := range nodes {
			if n.Load[i] > 0 || slices.ContainsFunc(n.Member, during) {
				sum, sharing, s.Busiest[i] = sum+n.Load[i], sharing+1, max(s.Busiest[i], n.Load[i])
			}
		}
		s.Mean[i] = float64(sum) / float64(max(sharing, 1))
	}
}
