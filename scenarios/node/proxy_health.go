package node

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("node/proxy-health",
		"The proxy's own health port answers 200, but 503 while its node is about to be deleted.",
		func(s *kit.Script) {
			a := s.Node("a")
			s.Hold(s.Outside(a), s.ProxyHealth(a))
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(s.Pods("app", 1))), kit.NewOnly)
			s.Drain(a)
			s.Uncordon(a)
			s.Restart(a)
		})
}
