package cloud

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
)

// Demand is what one state of the cluster asks of a Service's members. It
// follows the cloud's published rules, and knows no way of choosing among nodes.
type Demand struct {
	// Candidates has the zone of each node that may be a member.
	Candidates map[string]string
	Limit      int
	// Elastic means that a Service which already has more members than Limit may keep that many.
	Elastic bool
	Local   bool
}

var providerID = regexp.MustCompile(`^gce://[^/]+/([^/]+)/[^/]+$`)

// zoneOfCandidate is empty for a node that is ruled out.
func zoneOfCandidate(n *corev1.Node) string {
	if n == nil || n.Spec.PodCIDR == "" || len(n.Status.Conditions) == 0 || n.Labels["operation.gke.io/type"] == "drain" ||
		slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" }) {
		return ""
	}
	for _, label := range []string{corev1.LabelNodeExcludeBalancers, "node-role.kubernetes.io/master", "alpha.service-controller.kubernetes.io/exclude-balancer"} {
		if _, has := n.Labels[label]; has {
			return ""
		}
	}
	if match := providerID.FindStringSubmatch(n.Spec.ProviderID); match != nil {
		return match[1]
	}
	return ""
}

func (m *Model) candidates(t history.Time) map[string]string {
	zones := map[string]string{}
	for key := range m.Nodes {
		if zone := zoneOfCandidate(m.Nodes.At(key, t)); zone != "" {
			zones[key[1:]] = zone
		}
	}
	return zones
}

func hasBalancer(s *corev1.Service) bool {
	return s != nil && s.Spec.Type == corev1.ServiceTypeLoadBalancer && s.Spec.LoadBalancerClass == nil
}

func isLocal(s *corev1.Service) bool {
	return s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// hostsOf returns the node of each of the Service's pods that is not terminating. It is nil if there is no slice.
func (m *Model) hostsOf(s *corev1.Service, t history.Time) (hosts map[string]string) {
	for key := range m.Slices {
		slice := m.Slices.At(key, t)
		if slice == nil || slice.Namespace != s.Namespace || slice.Labels[discoveryv1.LabelServiceName] != s.Name {
			continue
		}
		if hosts == nil {
			hosts = map[string]string{}
		}
		for _, e := range slice.Endpoints {
			switch {
			case len(e.Addresses) == 0 || oracle.ValueOr(e.Conditions.Terminating, false):
			case e.TargetRef != nil && e.NodeName != nil:
				hosts[e.TargetRef.Name] = *e.NodeName
			default:
				hosts[e.Addresses[0]] = ""
			}
		}
	}
	return hosts
}

func demandOf(s *corev1.Service, candidates, hosts map[string]string) Demand {
	internal := strings.EqualFold(cmp.Or(s.Annotations["networking.gke.io/load-balancer-type"], s.Annotations["cloud.google.com/load-balancer-type"]), "internal")
	zones := len(countByZone(candidates))
	d := Demand{Candidates: candidates, Limit: 25, Local: isLocal(s)}
	switch {
	case d.Local:
		d.Candidates, d.Limit = map[string]string{}, map[bool]int{true: 250, false: 3000}[internal]
		for _, node := range hosts {
			if zone := candidates[node]; zone != "" {
				d.Candidates[node] = zone
			}
		}
	case !internal:
		d.Limit, d.Elastic = min(max(len(hosts), 3*zones), 250), true
	case zones > 0 && 24%zones == 0:
		d.Limit = 24
	}
	return d
}

// demands returns what every mix of the span's Nodes, Services and slices asks for the Service, oldest Nodes first.
func (m *Model) demands(service string, span oracle.Span) []Demand {
	var demands []Demand
	serviceTimes, sliceTimes := m.Services.Moments(span), m.Slices.Moments(span)
	for _, nodesAt := range m.Nodes.Moments(span) {
		candidates := m.candidates(nodesAt)
		for _, serviceAt := range serviceTimes {
			s := m.Services.At(service, serviceAt)
			for _, slicesAt := range sliceTimes {
				if !hasBalancer(s) {
					break
				}
				if hosts := m.hostsOf(s, slicesAt); hosts != nil {
					demands = append(demands, demandOf(s, candidates, hosts))
				}
			}
		}
	}
	return demands
}

func countByZone(nodes map[string]string) map[string]int {
	counts := map[string]int{}
	for _, zone := range nodes {
		counts[zone]++
	}
	return counts
}

// Forced returns the fewest candidates among the members that must leave, for
// limit members to be spread evenly over the zones.
func (d Demand) Forced(members map[string]string, limit int) int {
	kept := maps.Clone(members)
	maps.DeleteFunc(kept, func(node, zone string) bool { return d.Candidates[node] != zone })
	sizes := countByZone(d.Candidates)
	// Every zone fills up to the level. The places left over let as many zones have one more.
	level, spare := 0, limit
	for ; level < len(d.Candidates); level++ {
		open := 0
		for _, size := range sizes {
			open += min(max(size-level, 0), 1)
		}
		if open == 0 || open > spare {
			break
		}
		spare -= open
	}
	excess, over := 0, 0
	for _, n := range countByZone(kept) {
		if n > level {
			excess, over = excess+n-level, over+1
		}
	}
	return excess - min(spare, over)
}
