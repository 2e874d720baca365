package connection

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("connection/bulk",
		"Transfers of 32 megabytes in each direction arrive whole, and their connections go on.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 2)))
			bulk := scenarios.Bulk(32 << 20)
			s.Hold(s.Client(a), app, bulk, scenarios.Count(1))
			s.Hold(s.Outside(b), app.NodePort(b), bulk, scenarios.Count(1))
		})
}
