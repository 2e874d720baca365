package generate

import (
	"slices"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	register(family{name: "settings", percent: 60, moves: []move{{35, editService}}})
}

// settings are all of a Service but its ports.
type settings struct {
	kind                                     timeline.Exposure
	ipFamilies                               []timeline.Family
	externalIP, internalLocal, externalLocal bool
	proxyMode, publishNotReady               bool
	// foreign hands the Service to another proxy.
	foreign  bool
	affinity time.Duration
	prefers  timeline.Distribution
	// allowed is the node whose outside host is the only one within the source ranges.
	allowed *node
}

func (g *generator) serviceType() timeline.Exposure {
	if g.uses(timeline.FeatureLoadBalancer, 50) {
		return pick(g, timeline.NodePort, timeline.LoadBalancer, timeline.LoadBalancer)
	}
	return timeline.NodePort
}

// varied changes one setting, if the seed uses any that can change.
func (g *generator) varied(s settings) settings {
	changes := []func(){func() {
		if s.kind == timeline.ClusterIP || g.chance(50) {
			s.kind = g.serviceType()
		} else {
			s.kind = timeline.ClusterIP
		}
	}}
	may := func(allowed bool, change func()) {
		if allowed {
			changes = append(changes, change)
		}
	}
	may(g.uses(timeline.FeatureExternalIPs, 30), func() { s.externalIP = !s.externalIP })
	may(g.uses(timeline.FeatureInternalPolicy, 45), func() { s.internalLocal = !s.internalLocal })
	may(g.uses(timeline.FeatureExternalPolicy, 55) && s.external(), func() { s.externalLocal = !s.externalLocal })
	may(g.uses(timeline.FeatureTopologyNode, 15), func() { s.prefers = map[timeline.Distribution]timeline.Distribution{"": timeline.SameNode}[s.prefers] })
	may(g.decides("ipMode", 10) && s.kind == timeline.LoadBalancer, func() { s.proxyMode = !s.proxyMode })
	may(g.decides("publish", 10), func() { s.publishNotReady = !s.publishNotReady })
	may(g.decides("another proxy", 10), func() { s.foreign = !s.foreign })
	may(g.uses(timeline.FeatureAffinity, 45), func() {
		if s.affinity > 0 && g.chance(75) {
			s.affinity = 0
		} else {
			s.affinity = pick(g, time.Hour, 3*time.Hour)
		}
	})
	may(g.uses(timeline.FeatureSourceRanges, 50) && s.kind == timeline.LoadBalancer, func() {
		if s.allowed = pick(g, append(slices.Clone(g.nodes), nil)...); s.allowed != nil {
			g.outsideOf(s.allowed)
		}
	})
	may(g.uses(timeline.FeatureIPv6, 35), func() {
		if first := s.ipFamilies[0]; len(s.ipFamilies) > 1 {
			s.ipFamilies = []timeline.Family{first}
		} else {
			s.ipFamilies = []timeline.Family{first, map[timeline.Family]timeline.Family{timeline.IPv4: timeline.IPv6, timeline.IPv6: timeline.IPv4}[first]}
		}
	})
	pick(g, changes...)()
	s.externalLocal = s.externalLocal && s.external()
	if s.kind != timeline.LoadBalancer {
		s.allowed, s.proxyMode = nil, false
	}
	return s
}

func (s settings) external() bool { return s.kind != timeline.ClusterIP || s.externalIP }

// changesFrom returns the options that turn old into s.
func (s settings) changesFrom(old settings) (options []expr) {
	differs := func(changed bool, option expr) {
		if changed {
			options = append(options, option)
		}
	}
	policies := map[bool]scenarios.Policy{false: scenarios.Cluster, true: scenarios.Local}
	var allowed []expr
	if s.allowed != nil {
		allowed = []expr{*s.allowed.outside}
	}
	differs(s.kind != old.kind, call(scenarios.Type, s.kind))
	differs(!slices.Equal(s.ipFamilies, old.ipFamilies), call(scenarios.IPFamilies, constants(s.ipFamilies)))
	differs(s.externalIP != old.externalIP, call(scenarios.ExternalIP, s.externalIP))
	differs(s.internalLocal != old.internalLocal, call(scenarios.InternalPolicy, policies[s.internalLocal]))
	differs(s.externalLocal != old.externalLocal, call(scenarios.ExternalPolicy, policies[s.externalLocal]))
	differs(s.affinity != old.affinity, call(scenarios.Affinity, s.affinity))
	differs(s.proxyMode != old.proxyMode, call(scenarios.ProxyMode, s.proxyMode))
	differs(s.publishNotReady != old.publishNotReady, call(scenarios.PublishNotReady, s.publishNotReady))
	differs(s.prefers != old.prefers, call(scenarios.Prefer, s.prefers))
	differs(s.allowed != old.allowed, call(scenarios.SourceRanges, allowed))
	differs(s.foreign != old.foreign, call(scenarios.Labelled, "service.kubernetes.io/service-proxy-name", map[bool]string{true: "another"}[s.foreign]))
	return options
}

func editService(g *generator) bool {
	svc, ok := g.liveService()
	if !ok {
		return false
	}
	old, edited := svc.settings, g.varied(svc.settings)
	if g.chance(15) {
		edited = g.varied(edited)
	}
	if !g.edit(svc, edited) {
		return false
	}
	g.undoneBy(func() bool { return g.edit(svc, old) })
	if len(svc.exposures()) > len(old.exposures()) || len(svc.ipFamilies) > len(old.ipFamilies) {
		g.mayProbe(svc)
	}
	return true
}

func (g *generator) edit(svc *service, to settings) bool {
	options := to.changesFrom(svc.settings)
	if svc.deleted || len(options) == 0 {
		return false
	}
	svc.settings = to
	g.do((*scenarios.Service).Edit, svc.ref, options)
	return true
}
