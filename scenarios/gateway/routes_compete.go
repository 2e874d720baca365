package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/routes-compete",
		"A TCP listener serves only its oldest route, among those that name it and whose namespaces it allows.",
		func(s *kit.Script) {
			a := s.Node("a")
			to := func(namespace, name string) scenarios.Rule {
				return scenarios.Forward(service(s, namespace, name).Backend(80))
			}
			first, second, guest := to("default", "first"), to("default", "second"), to("team", "guest")
			edge := s.Gateway("edge", scenarios.TCPListener(80).OwnNamespace(), scenarios.TCPListener(81).Selecting("edge", "yes"))
			oldest := edge.TCPRoute("a-oldest", first, scenarios.OnPort(80))
			edge.TCPRoute("team/guest", guest)
			edge.TCPRoute("astray", second, scenarios.OnListener("none"))
			s.Hold(s.Client(a), edge, few)
			edge.TCPRoute("younger", second, scenarios.OnListener("tcp-80"))
			oldest.Delete()
			s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {edge: "yes"}}}`)
		})
}
