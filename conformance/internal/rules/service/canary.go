package service

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// CanaryPort is that of a canary's Service.
const CanaryPort = 80

// Canary writes a Service and its slices as they are after so many flips. A flip renames the Service's
// port and moves its slices to the backend's, so it shows only once a proxy has taken in both kinds of event.
func Canary(name, backend string, families []timeline.Family, flips int, backendPort uint16) []timeline.Action {
	port := func(number uint16) []timeline.Port {
		return []timeline.Port{{Name: fmt.Sprint("flip-", flips), Protocol: timeline.TCP, Port: number}}
	}
	actions := []timeline.Action{{PutService: &timeline.Service{Name: name, Type: timeline.ClusterIP, Families: families, Ports: port(CanaryPort)}}}
	for _, family := range families {
		actions = append(actions, timeline.Action{PutSlice: &timeline.Slice{
			Name: name + "." + strings.ToLower(string(family)), Service: name, Family: family, Ports: port(backendPort),
			Endpoints: []timeline.Endpoint{{Pod: backend, State: timeline.Ready}},
		}})
	}
	return actions
}

// CanaryMissed is the finding about a canary whose flip did not show.
func CanaryMissed(c history.Canary, sent int) rules.Finding {
	return rules.Finding{Rule: proxyIsAtWork, Text: fmt.Sprintf(
		"the target on node %s does not act on changes: a canary Service was pointed at %s, and none of %d connections in %s got there",
		c.Node, c.Backend, sent, (c.End - c.Start).Round(1e8))}
}

// checkCanaryProbes judges where a canary's probes went. They may fail while it changes, but can reach only a canary's backend.
func checkCanaryProbes(j *rules.Judging, f *history.Flow) {
	for seq, p := range f.Probes {
		if p.Corrupt {
			j.Report(f, seq, rules.Finding{Rule: payloadIsIntact, Text: fmt.Sprintf("a payload of %d bytes arrived changed", p.Size)})
		}
		for _, a := range p.Arrivals {
			if !slices.ContainsFunc(j.H.Canaries, func(c history.Canary) bool { return c.Backend.Addr() == a.Backend.Addr() }) {
				j.Report(f, seq, rules.Finding{Rule: onlyBackendsAnswer, Text: fmt.Sprintf("a canary reached %s (%s), which was never its backend", a.Pod, a.Backend)})
			}
		}
	}
}
