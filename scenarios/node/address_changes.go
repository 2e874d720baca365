package node

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("node/address-changes",
		"When a node's address changes, its node ports answer on the new one.",
		func(s *kit.Script) {
			s.Reported("kubernetes#138183")
			a := s.Node("a")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 2)))
			s.Hold(s.Client(a), app)
			s.Hold(s.Outside(a), app.NodePort(a).At(timeline.Next), kit.NewOnly)
			s.ChangeAddress(a)
		})
}
