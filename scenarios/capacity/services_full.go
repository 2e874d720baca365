package capacity

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("capacity/services-full",
		"When a Service does not fit, a metric says so and the others go on; it works once there is room.",
		func(s *kit.Script) {
			s.Reported("cilium#23551")
			s.Pin("native:v3,max-services=8")
			a := s.Node("a")
			client, pods := s.Client(a), s.Pods("app", 2)
			s.Hold(client, s.App(pods))
			var ports []scenarios.ServiceOption
			for port := range uint16(4) {
				ports = append(ports, scenarios.TCP(100+port).To(pods))
			}
			first := s.Service("first", ports...)
			second := s.Service("second", ports...)
			s.Inspect(a, "metrics").Matches(kit.Full("services"))
			first.Delete()
			s.Hold(client, second, kit.NewOnly)
		})
}
