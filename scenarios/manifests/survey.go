package manifests

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Survey sorts a cluster's Services by shape, so that one of each can be probed for all.
type Survey struct {
	// Services counts all that were read, and Shapes the different ones among those that can be tested.
	Services, Shapes int
	// Untested names, by the reason, the Services that no batch stands for.
	Untested map[string][]string
	// Notes say where the test differs from the manifests in what it proves.
	Notes   []string
	Batches []*Batch

	testable []*shape
	kinds    []*kind
}

// kind is the Services of one shape. The sample is probed.
type kind struct {
	sample   *shape
	services []string
	needs    []timeline.Feature
}

// Survey comes after Narrow.
func (c *Cluster) Survey() *Survey {
	survey := &Survey{Services: len(c.services), Untested: map[string][]string{}}
	kinds, families, caveats := map[string]*kind{}, c.families(), map[string][]string{}
	for _, whole := range c.shapes() {
		sample := whole
		sample.ports = fewPorts(whole.ports)
		reason := whole.derive(families)
		key := whole.signature()
		if reason == "" && kinds[key] == nil {
			probe := whole
			probe.notes = nil
			kinds[key] = &kind{needs: probe.timeline().Needs()}
		}
		if reason == "" {
			reason = whole.unsupported(kinds[key].needs)
		}
		if reason != "" {
			survey.Untested[reason] = append(survey.Untested[reason], whole.key.String())
			continue
		}
		for _, note := range whole.notes {
			if strings.Contains(note, " not tested") {
				caveats[note] = append(caveats[note], whole.key.String())
			}
		}
		survey.testable = append(survey.testable, &whole)
		k := kinds[key]
		if k.sample == nil {
			survey.kinds = append(survey.kinds, k)
		}
		if k.services = append(k.services, whole.key.String()); k.sample == nil || hazard(sample.ports) > hazard(k.sample.ports) {
			sample.derive(families) // with fewer ports, it is no less testable
			k.sample = &sample
		}
	}
	for _, note := range slices.Sorted(maps.Keys(caveats)) {
		survey.Notes = append(survey.Notes, listed(caveats[note])+": "+note)
	}
	survey.Shapes, survey.Batches = len(survey.kinds), pack(survey.kinds)
	return survey
}

// unsupported names a feature that the Service needs and the target lacks, or is empty.
func (s *shape) unsupported(needs []timeline.Feature) string {
	for _, f := range needs {
		if s.lacking(f) {
			return "the target does not declare " + string(f)
		}
	}
	return ""
}

// signature is the same for Services that differ only in names and numbers.
func (s *shape) signature() string {
	var protocols, backends []string
	for _, p := range s.ports {
		protocols = append(protocols, fmt.Sprint(p.Protocol, p.hasNodePort))
	}
	for _, g := range s.groups {
		for _, state := range g.lasting {
			backends = append(backends, fmt.Sprint(state, g.hostNetwork))
		}
	}
	return fmt.Sprint(s.exposure, sortedSet(protocols), s.families, s.externalFamilies, s.internalLocal, s.externalLocal,
		s.affinity > 0, s.restricted, s.distribution, s.settings, s.idle, sortedSet(backends))
}

// fewPorts keeps one port of each protocol, with one number for all if the Service has such, and a second of UDP.
func fewPorts(ports []servicePort) (kept []servicePort) {
	shared := func(p servicePort) bool {
		return slices.ContainsFunc(ports, func(q servicePort) bool { return q.Port.Port == p.Port.Port && q.Protocol != p.Protocol })
	}
	room := map[timeline.Protocol]int{timeline.TCP: 1, timeline.UDP: 2, timeline.SCTP: 1}
	for _, first := range []bool{true, false} {
		for _, p := range ports {
			if room[p.Protocol] > 0 && shared(p) == first {
				kept, room[p.Protocol] = append(kept, p), room[p.Protocol]-1
			}
		}
	}
	return kept
}

// hazard is greater for ports that a proxy could more easily mix up.
func hazard(ports []servicePort) int {
	numbers := map[uint16]bool{}
	for _, p := range ports {
		numbers[p.Port.Port] = true
	}
	return 3*len(ports) - 2*len(numbers)
}

// Demand is what a Service must have for a scenario, or a failure in one, to concern it.
type Demand struct {
	// Features may have any that a scenario needs. Those that do not depend on a Service count for all.
	Features []timeline.Feature
	// Protocol is empty for any.
	Protocol timeline.Protocol
	NodePort bool
	// Settings asks for any one of them, unless it is empty.
	Settings Settings
}

// implies has, for each feature that only some Services touch, the one by which their own timelines show that.
var implies = map[timeline.Feature]timeline.Feature{
	timeline.FeatureAffinity: timeline.FeatureAffinity, timeline.FeatureAffinityTimeout: timeline.FeatureAffinity,
	timeline.FeatureSourceRanges: timeline.FeatureSourceRanges, timeline.FeatureRangesByFamily: timeline.FeatureSourceRanges,
	timeline.FeatureExternalIPs: timeline.FeatureExternalIPs, timeline.FeatureExternalPolicy: timeline.FeatureExternalPolicy,
	timeline.FeatureInternalPolicy: timeline.FeatureInternalPolicy, timeline.FeatureLoadBalancer: timeline.FeatureLoadBalancer,
	timeline.FeatureHealthCheck: timeline.FeatureHealthCheck, timeline.FeatureHostNetwork: timeline.FeatureHostNetwork,
	timeline.FeatureIPv6: timeline.FeatureIPv6, timeline.FeatureSCTP: timeline.FeatureSCTP,
	timeline.FeatureTopologyZone: timeline.FeatureTopologyZone, timeline.FeatureTopologyNode: timeline.FeatureTopologyNode,
}

// Meeting lists the Services that meet the whole demand.
func (s *Survey) Meeting(d Demand) (services []string) {
	nodePort := d.NodePort || slices.Contains(d.Features, timeline.FeatureNodePortLoopback) || slices.Contains(d.Features, timeline.FeatureNodePortSecondary)
	for _, k := range s.kinds {
		lacks := func(f timeline.Feature) bool { return implies[f] != "" && !slices.Contains(k.needs, implies[f]) }
		fits := func(p servicePort) bool {
			return cmp.Or(d.Protocol, p.Protocol) == p.Protocol && (p.hasNodePort || !nodePort)
		}
		if (d.Settings == 0 || d.Settings&k.sample.settings != 0) && !slices.ContainsFunc(d.Features, lacks) && slices.ContainsFunc(k.sample.ports, fits) {
			services = append(services, k.services...)
		}
	}
	return services
}

// Asks reports whether some Service's own fields call for the feature.
func (s *Survey) Asks(f timeline.Feature) bool {
	return implies[f] == f && s.Touches([]timeline.Feature{f})
}

// Touches reports whether each of the features concerns some Service.
func (s *Survey) Touches(features []timeline.Feature) bool {
	return !slices.ContainsFunc(features, func(f timeline.Feature) bool { return len(s.Meeting(Demand{Features: []timeline.Feature{f}})) == 0 })
}
