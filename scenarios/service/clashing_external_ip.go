package service

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("service/clashing-external-ip",
		"Of two Services with the same external IP and port, one serves it, and the other takes over when that is deleted.",
		func(s *kit.Script) {
			a := s.Node("a")
			first := s.Service("first", scenarios.ExternalIP(true), kit.Web.To(s.Pods("first", 2)))
			s.Hold(s.Outside(a), first.ExternalIP(), kit.NewOnly)
			second := s.Service("second", scenarios.ExternalIP(true), scenarios.SharingWith(first), kit.Web.To(s.Pods("second", 2)))
			s.Hold(s.Client(a), second, kit.NewOnly)
			first.Delete()
		})
}
