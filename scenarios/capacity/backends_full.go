package capacity

import "github.com/throughline/throughline/scenarios/internal/kit"

func init() {
	kit.Both("capacity/backends-full",
		"When a Service's backends do not fit, a metric says so and other Services go on; it works once there is room.",
		func(s *kit.Script) {
			s.Reported("cilium#23551")
			s.Pin("native:v3,max-backends=24")
			a := s.Node("a")
			client, crowd := s.Client(a), s.Pods("crowd", 14)
			s.Hold(client, s.Service("app", kit.Web.To(s.Pods("app", 2))))
			first := s.Service("first", kit.Web.To(crowd))
			second := s.Service("second", kit.Web.To(s.Pods("more", 14)))
			s.Inspect(a, "metrics").Matches(kit.Full("backends"))
			first.Delete()
			s.Hold(client, second, kit.NewOnly)
		})
}
