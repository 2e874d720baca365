package capacity

import (
	"fmt"

	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Both("capacity/nothing-leaks",
		"After Services and backends have come and gone, with crashes between, the kernel holds what it did before.",
		func(s *kit.Script) {
			s.Reported("cilium#23551")
			s.Pin("native:v3")
			a := s.Node("a")
			client := s.Client(a)
			s.Hold(client, s.App(s.Pods("app", 3)), kit.HeldOnly)
			// These are the entries of app and of the testbed's canary.
			const needed = `(?ms)^backends 7$.*^members 7$.*^services 3$`
			s.Inspect(a, "usage").Matches(needed)
			before := s.Inspect(a, "services")
			for i := range 2 {
				pods := s.Pods(fmt.Sprint("brief", i), 3)
				brief := s.Service(fmt.Sprint("brief", i), kit.LoadBalancer, kit.Web.To(pods), kit.DNS.To(pods))
				pods.Set(timeline.Terminating, pods.Pod(0))
				s.Kill(a)
				brief.Delete()
				s.Start(a)
			}
			s.Inspect(a, "services").SameAs(before)
			s.Inspect(a, "usage").Matches(needed)
		})
}
