package manifests

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/internal/seeded"
	"github.com/throughline/throughline/scenarios/timeline"
)

// drawService returns manifests of one Service, and every destination that they publish.
func drawService(t *rapid.T) (string, []timeline.Destination) {
	exposure := rapid.SampledFrom([]timeline.Exposure{timeline.ClusterIP, timeline.NodePort, timeline.LoadBalancer}).Draw(t, "type")
	families := rapid.SampledFrom([][]timeline.Family{{timeline.IPv4}, {timeline.IPv6}, {timeline.IPv6, timeline.IPv4}}).Draw(t, "families")
	spec := []string{"type: " + string(exposure), "ipFamilies: " + asJSON(t, families)}
	for _, setting := range []string{
		"internalTrafficPolicy: Local", "externalTrafficPolicy: Local", "sessionAffinity: ClientIP", "loadBalancerSourceRanges: [192.0.2.0/24]",
	} {
		if rapid.Bool().Draw(t, setting) {
			spec = append(spec, setting)
		}
	}
	ways := map[timeline.Exposure]bool{timeline.ClusterIP: true, timeline.NodePort: exposure != timeline.ClusterIP, exposure: true}
	if ways[timeline.ExternalIP] = rapid.Bool().Draw(t, "external IPs"); ways[timeline.ExternalIP] {
		spec = append(spec, "externalIPs: [203.0.113.1, '2001:db8::9']")
	}
	var ports []string
	var published []timeline.Destination
	for i := range rapid.IntRange(1, 30).Draw(t, "ports") {
		protocol := rapid.SampledFrom([]timeline.Protocol{timeline.TCP, timeline.UDP, timeline.SCTP}).Draw(t, "protocol")
		ports = append(ports, fmt.Sprintf("{name: p%d, port: %d, protocol: %s}", i, 9990+i, protocol))
		for via, open := range ways {
			for _, family := range families {
				if open {
					published = append(published, timeline.Destination{Via: via, Service: "web", Family: family, Protocol: protocol, Port: uint16(9990 + i)})
				}
			}
		}
	}
	text := web(strings.Join(spec, ", ")+", ports: ["+strings.Join(ports, ", ")+"]") + worker(1, "192.0.2.1") + worker(2, "192.0.2.2")
	for i := range rapid.IntRange(0, 6).Draw(t, "slices") {
		served := rapid.SliceOfDistinct(rapid.SampledFrom(ports), rapid.ID).Draw(t, "served")
		text += webSlice(fmt.Sprint("web-", i), strings.Join(served, ", "), rapid.SliceOfN(rapid.IntRange(1, 9), 0, 6).Draw(t, "hosts")...)
	}
	return text, published
}

// Whatever the Service, each of its destinations has lasting backends, new
// connections and a held flow through four swaps, and a held flow from the new
// build through two.
func TestEveryDestinationIsCovered(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text, published := drawService(t)
		b := build(t, text)
		type use struct {
			to    timeline.Destination
			fresh bool
			swaps int
		}
		uses := map[string]*use{}
		stopped := map[string]bool{}
		for a := range b.Timeline.Actions() {
			for _, f := range a.StartFlows {
				f.To.Node = ""
				uses[f.Name] = &use{to: f.To, fresh: f.Fresh()}
			}
			for _, name := range a.StopFlows {
				stopped[name] = true
			}
			if a.Start == nil || a.Start.Node == idleNode {
				continue
			}
			for name, u := range uses {
				if !stopped[name] {
					u.swaps++
				}
			}
		}
		seen := map[use]bool{}
		for _, u := range uses {
			seen[*u] = true
		}
		for _, to := range published {
			for _, want := range []use{{to, true, 4}, {to, false, 4}, {to, false, 2}} {
				if !seen[want] {
					t.Fatalf("no flow is like %+v", want)
				}
			}
			if !slices.ContainsFunc(b.slices, func(s timeline.Slice) bool { return serves(s, to) }) {
				t.Fatalf("%s lacks two lasting backends in %q", to, b.backends())
			}
		}
	})
}

func serves(s timeline.Slice, to timeline.Destination) bool {
	lasting := 0
	for _, e := range s.Endpoints {
		if e.State == timeline.Ready && !strings.Contains(e.Pod, "churn") {
			lasting++
		}
	}
	return lasting >= 2 && s.Family == to.Family && slices.ContainsFunc(s.Ports, func(p timeline.Port) bool {
		return p.Name == fmt.Sprint("p", to.Port-9990) && p.Protocol == to.Protocol
	})
}
