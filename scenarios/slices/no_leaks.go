package slices

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("slices/no-leaks",
		"After its backends have been replaced twelve times, the node holds no more than before.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 2)
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(pods)), kit.NewOnly)
			census := s.Census(a)
			for port := range uint16(12) {
				pods.Listen(7000 + port)
			}
			census.Again()
		})
}
