package slices

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("slices/slice-deleted",
		"The backends of a deleted slice get no more traffic, and those of a new one do.",
		func(s *kit.Script) {
			s.Reported("kubernetes#105987")
			a := s.Node("a")
			own, mirrored := s.Pods("own", 2), s.Pods("mirrored", 2)
			app := s.Service("app", kit.Web.To(own, mirrored), kit.DNS.To(own, mirrored))
			s.Hold(s.Client(a), app)
			app.Edit(kit.Web.To(own), kit.DNS.To(own))
			own.Replace()
			app.Edit(kit.Web.To(own, mirrored), kit.DNS.To(own, mirrored))
		})
}
