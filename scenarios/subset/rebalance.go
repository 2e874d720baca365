package subset

import (
	"fmt"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("subset/rebalance",
		"After a cluster has doubled, rebalancing spreads its Services over the new nodes, and connections last through the drain.",
		func(s *kit.Script) {
			cloud := s.Cloud(longDrain)
			cloud.Rebalance(2)
			cloud.Zone("a", 3)
			client, pods := cloud.Client(), s.Pods("app", 3)
			var services []*scenarios.Service
			for i := range 4 {
				services = append(services, s.Service(fmt.Sprint("app-", i+1), kit.Web.To(pods), kit.LoadBalancer))
			}
			for _, service := range services {
				s.Hold(client, service.LoadBalancer())
			}
			cloud.Join("a", 3)
		})
}
