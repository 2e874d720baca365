package subset

import (
	"time"

	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("subset/cloud-errors",
		"Through refused calls, lost replies, half-done batches, a quota and an outage, the members end up right and connections last.",
		func(s *kit.Script) {
			cloud := s.Cloud(longDrain)
			nodes := cloud.Zone("a", 6)
			s.Hold(cloud.Client(), s.App(s.Pods("app", 3), kit.LoadBalancer).LoadBalancer(), many)
			cloud.Misbehave(timeline.CloudFaults{Refuse: 0.1, LoseReply: 0.3, Fail: 0.3, MaxPending: 1, Delay: timeline.Duration(50 * time.Millisecond)})
			cloud.Drain(nodes[:3]...)
			cloud.Misbehave(timeline.CloudFaults{Refuse: 1})
			cloud.Restore(nodes[:3]...)
			cloud.Drain(nodes[3:]...)
			cloud.Recover()
		})
}
