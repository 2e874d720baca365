package node

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("node/reboot",
		"After a reboot, a node serves its Services again, and flows that do not pass it have not noticed.",
		func(s *kit.Script) {
			a, b := s.Node("a"), s.Node("b")
			app := s.Service("app", kit.NodePort, kit.Web.To(s.Pods("app", 4)))
			s.Hold(s.Client(a), app)
			s.Hold(s.Client(b), app, kit.NewOnly)
			s.Hold(s.Outside(b), app.NodePort(b), kit.NewOnly)
			s.Reboot(b)
		})
}
