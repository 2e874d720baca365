package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("gateway/broken-rule",
		"A rule with a bad reference answers 500 and one without ready endpoints 503, while its siblings and other routes keep serving.",
		func(s *kit.Script) {
			a := s.Node("a")
			sound, pods := service(s, "default", "sound"), s.Pods("frail", 2)
			frail, foreign := s.Service("frail", kit.Web.To(pods)), service(s, "team", "foreign")
			edge := s.Gateway("edge", scenarios.HTTPListener(8080), scenarios.TCPListener(80))
			edge.TCPRoute("stream", scenarios.Forward(sound.Backend(80)))
			siblings := []scenarios.RouteOption{scenarios.Forward(sound.Backend(80)).Prefix("/sound"), scenarios.Forward(frail.Backend(80)).Prefix("/frail")}
			web := edge.HTTPRoute("web", siblings...)
			client := s.Client(a)
			s.Hold(client, edge.Requests(8080, "/sound", "/frail", "/kind", "/port", "/grant", "/none", "/unmatched"))
			s.Hold(client, edge.Ports(kit.Web), few)
			web.Set(append(siblings,
				scenarios.Forward(scenarios.BackendRef("example.test", "Bucket", "sound", 80)).Prefix("/kind"),
				scenarios.Forward(sound.Backend(81)).Prefix("/port"),
				scenarios.Forward(foreign.Backend(80)).Prefix("/grant"),
				scenarios.Forward().Prefix("/none"))...)
			pods.Set(timeline.Unready, pods.All()...)
			frail.Delete()
		})
}
