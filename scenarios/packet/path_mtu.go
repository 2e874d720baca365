package packet

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("packet/path-mtu",
		"A client learns of a narrow hop behind the Service, and its large transfers finish.",
		func(s *kit.Script) {
			s.Reported("cilium#47755")
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 3, scenarios.BehindMTU(1300))))
			large := scenarios.Sizes(20000)
			s.Hold(s.Client(a), app, scenarios.Count(2), large)
			s.Hold(s.Outside(b), app.NodePort(b), scenarios.Count(2), large)
			s.Endure()
			s.Hold(s.Client(b), app, kit.NewOnly, large)
		})
}
