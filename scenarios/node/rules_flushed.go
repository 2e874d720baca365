package node

import (
	"time"

	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("node/rules-flushed",
		"After a firewall's reload has deleted all rules, Services work again without a change to any.",
		func(s *kit.Script) {
			s.Label("slow")
			s.Deadline(75 * time.Second) // kube-proxy looks every 30 seconds
			a := s.Node("a")
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(s.Pods("app", 2))), kit.NewOnly)
			s.Wait(2 * time.Second) // or a sync that a rate limit has put off would mend it by luck
			s.FlushRules(a)
		})
}
