package node

import (
	"time"

	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("node/nat-flushed",
		"After the tables that translate addresses were deleted, Services work again without a change to any.",
		func(s *kit.Script) {
			s.Label("slow")
			s.Reported("kubernetes#133767")
			s.Deadline(75 * time.Second) // kube-proxy looks every 30 seconds
			a := s.Node("a")
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(s.Pods("app", 2))), kit.NewOnly)
			s.Wait(2 * time.Second) // or a sync that a rate limit has put off would mend it by luck
			s.FlushNAT(a)
		})
}
