package service

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("service/rename-port",
		"After its ports are renamed, a Service works as before.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods := s.Pods("app", 3)
			app := s.App(pods)
			s.Hold(s.Client(a), app)
			app.Edit(kit.Web.Named("web").To(pods), kit.DNS.Named("dns").To(pods))
		})
}
