// Package incident is the tutorial's scenario. It uses only what a module of your own can, and is
// not a promised API.
package incident

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// DNSRollout replays an incident in which DNS was rolled out in the middle of a proxy upgrade.
var DNSRollout = scenarios.New("upgrade/dns-rollout",
	"Resolvers follow a DNS rollout that happens while the nodes run different builds.",
	func(s *scenarios.Script) {
		a, b := s.Node("a"), s.Node("b")
		pods := s.Pods("dns", 3)
		dns := s.Service("dns", scenarios.Type(timeline.NodePort), scenarios.UDP(53).To(pods), scenarios.TCP(53).To(pods))
		s.Hold(s.Client(a), dns)
		s.Hold(s.Outside(b), dns.NodePort(b))

		s.Upgrade(a)
		old := pods.All()
		pods.Grow(2)
		pods.Set(timeline.Unready, old...)
		s.Upgrade(b)
		pods.Remove(old...)
		s.Downgrade(b, a)
	})
