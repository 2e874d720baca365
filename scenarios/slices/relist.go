package slices

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("slices/relist",
		"Changes that a broken watch lost are learned from the new list, with no further event.",
		func(s *kit.Script) {
			s.Reported("cilium#48050")
			a := s.Node("a")
			primary, standby := s.Pods("primary", 2), s.Pods("standby", 1)
			app := s.Service("app", kit.Web.To(primary, standby), kit.DNS.To(primary, standby))
			s.Hold(s.Client(a), app)
			s.HoldEvents(scenarios.Resource("endpointslices"), a)
			primary.Replace()
			app.Edit(kit.Web.To(primary), kit.DNS.To(primary))
			s.Relist(scenarios.Resource("endpointslices"), a)
		})
}
