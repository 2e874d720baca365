package runner

import (
	"github.com/throughline/throughline/conformance/internal/rules/gateway"

	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// gatewayCanary makes the gateway controller prove that it is at work and up to date.
func (r *run) gatewayCanary(n *node) error {
	controller := r.nodes[timeline.GatewayController.Host()]
	if controller == nil || !controller.unproven && !controller.behind {
		return nil
	}
	controller.unproven, controller.behind = false, false
	for _, name := range r.job.Timeline.Nodes {
		r.nodes[name].behind = true
	}
	own := gateway.Canary{Family: r.families[0], TCP: slices.Contains(r.job.Features, timeline.FeatureGatewayTCP)}
	if controller.flips == 0 {
		if err := r.doAll(own.Setup()); err != nil {
			return err
		}
	}
	flow := own.Flow()
	flow.Name, flow.From = fmt.Sprintf("gateway canary #%d", controller.flips/flipsPerCanary+1), n.canaryClient()
	c, err := r.openCanary(canary{of: controller, host: controller.name}, flow, n.canaryBackend(), canaryInterval/2)
	if err != nil {
		return err
	}
	defer c.traffic.Close()
	for range flipsPerCanary {
		controller.flips++
		if err := r.flip([]*canary{c}, own.Flip(n.canaryBackend(), controller.flips, controller.canaryPort())); err != nil {
			return err
		}
	}
	return nil
}
