package node

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("node/pod-range-changes",
		"A node that registers again, with another range for its pods, goes on serving its node ports.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 2, scenarios.On(b))))
			s.Hold(s.Outside(a), app.NodePort(a))
			s.Together("register a again", func() {
				s.Delete(timeline.ObjectRef{APIVersion: "v1", Kind: "Node", Name: "a"})
				s.Apply(registeredAgain)
			})
		})
}

const registeredAgain = `
apiVersion: v1
kind: Node
metadata: {name: a, labels: {kubernetes.io/hostname: a}}
spec: {podCIDR: 198.19.254.0/24, podCIDRs: [198.19.254.0/24]}
status:
  conditions: [{type: Ready, status: "True"}]
  addresses: [{type: InternalIP, address: $(a.IPv4)}]`
