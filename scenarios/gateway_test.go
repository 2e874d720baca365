package scenarios_test

import (
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestMistakesWithGatewaysAreNamed(t *testing.T) {
	type parts struct {
		*scenarios.Script
		edge    *scenarios.Gateway
		backend scenarios.Backend
		client  *scenarios.Pod
	}
	for want, mistake := range map[string]func(parts){
		"needs a listener":                   func(p parts) { p.edge.Set() },
		"two listeners of edge":              func(p parts) { p.edge.Set(scenarios.HTTPListener(80), scenarios.HTTPListener(80).Host("a.test")) },
		"already a Gateway named edge":       func(p parts) { p.Gateway("edge", scenarios.TCPListener(1)) },
		"needs a rule":                       func(p parts) { p.edge.HTTPRoute("web") },
		"without conditions or hostnames":    func(p parts) { p.edge.TCPRoute("stream", scenarios.Forward(p.backend).Prefix("/")) },
		"between 0 and 1,000,000":            func(p parts) { p.edge.TCPRoute("stream", scenarios.Forward(p.backend.Weight(-1))) },
		"needs both ends":                    func(p parts) { p.Grant("team/allow", p.backend) },
		"Gateway edge is already deleted":    func(p parts) { p.edge.Delete(); p.edge.Delete() },
		"needs a pod or a name":              func(p parts) { p.NetworkService("farm", 80, scenarios.Member{}) },
		"ghost is not in farm":               func(p parts) { p.NetworkService("farm", 80).Remove(scenarios.Member{Name: "ghost"}) },
		`the path "/../x" is not a plain`:    func(p parts) { p.Hold(p.client, p.edge.Requests(80, "/../x")) },
		"the header Host is the probe's own": func(p parts) { p.Hold(p.client, p.edge.Requests(80, "/ Host:a")) },
		"no SCTP listeners":                  func(p parts) { p.Hold(p.client, p.edge.Ports(scenarios.SCTP(80))) },
	} {
		_, err := scenarios.New("gateway/mistake", "", func(s *scenarios.Script) {
			p := parts{s, s.Gateway("edge", scenarios.HTTPListener(80)), scenarios.BackendRef("", "Service", "app", 80), s.Client(s.Node("a"))}
			s.Hold(p.client, p.edge)
			mistake(p)
		}).Timeline()
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "gateway_test.go:") {
			t.Errorf("got %v, want the author's line and %q", err, want)
		}
	}
}

func TestAFlowNeedsItsGatewayAndTheController(t *testing.T) {
	for want, damage := range map[string]func(*timeline.Timeline){
		"needs the gateway controller":        func(t *timeline.Timeline) { t.Controllers = nil },
		`no Gateway named "other"`:            func(t *timeline.Timeline) { t.Steps[0].Do[0].StartFlows[0].To.Service = "other" },
		"the address $(address.edge.IPv6)":    func(t *timeline.Timeline) { t.Steps[0].Do[0].StartFlows[0].To.Family = timeline.IPv6 },
		"HTTP requests go over TCP":           func(t *timeline.Timeline) { t.Steps[0].Do[0].StartFlows[0].To.Protocol = timeline.UDP },
		"HTTP requests go to a Gateway":       func(t *timeline.Timeline) { t.Steps[0].Do[0].StartFlows[0].To.Via = timeline.ClusterIP },
		"is not a name with an optional port": func(t *timeline.Timeline) { t.Steps[0].Do[0].StartFlows[0].HTTP.Host = "a\r\nb" },
	} {
		line, err := scenarios.New("gateway/sound", "", func(s *scenarios.Script) {
			s.Hold(s.Client(s.Node("a")), s.Gateway("edge", scenarios.HTTPListener(80)))
		}).Timeline()
		if err != nil {
			t.Fatal(err)
		}
		damage(line)
		if err := line.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
