package upgrade

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("upgrade/every-generation",
		"Going from v1 to v3 and back, node by node, keeps every held flow and fails no new connection.",
		func(s *kit.Script) {
			s.Pin("native:v1")
			a, b := s.Node("a"), s.Node("b")
			pods := s.Pods("app", 3)
			app := s.Service("app", kit.NodePort, scenarios.TCP(53).To(pods), scenarios.UDP(53).To(pods))
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(b), app.NodePort(b))
			for _, build := range []string{"native:v2", "native:v3", "native:v2", "native:v1"} {
				s.Switch(build, a)
				s.Switch(build, b)
			}
			pods.Replace()
		})
}
