package members

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("members/partial-status",
		"Members that lack the family show in the status, behind a taken name and a refused TLS port, and again once those clear.",
		func(s *kit.Script) {
			a := s.Node("a")
			v6 := []timeline.Family{timeline.IPv6}
			s.Apply(foreignSlice("farm.shard-0", s.Client(a)))
			pods := s.Pods("farm", 3)
			farm, edge, web := serve(s, scenarios.Member{Pod: pods.Pod(0), Families: v6}, scenarios.Member{Pod: pods.Pod(1), Families: v6}, scenarios.Member{Pod: pods.Pod(2)})
			web.Set(scenarios.Forward(farm.Backend(port)), scenarios.Forward(farm.Backend(8443)).Prefix("/tls"))
			s.Hold(s.Client(a), edge.Requests(80, "/", "/tls"))
			farm.TLSPort(8443)
			s.Delete(timeline.ObjectRef{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice", Namespace: timeline.Namespace, Name: "farm.shard-0"})
			farm.TLSPort(0)
			farm.Put(scenarios.Member{Pod: pods.Pod(2), Families: v6})
		})
}
