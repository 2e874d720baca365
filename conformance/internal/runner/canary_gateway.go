package runner

import (
	"fmt"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// gatewayCanary names the canary's class, Gateway, grant and route, and the route's namespace.
	gatewayCanary = timeline.ReservedPrefix + "canary"
	// gatewayCanaryPort is one that no scenario's listener has, since an implementation's Gateways may share their ports.
	gatewayCanaryPort = 9080
)

// gatewayCanary makes the gateway controller prove that it is at work and up to date. Each flip changes a grant,
// a Service, its slice and a route, so that traffic follows only once the controller has taken in all four.
func (r *run) gatewayCanary(n *node) error {
	controller := r.nodes[timeline.GatewayController.Host()]
	if controller == nil || !controller.unproven && !controller.behind {
		return nil
	}
	controller.unproven, controller.behind = false, false
	for _, name := range r.job.Timeline.Nodes {
		r.nodes[name].behind = true
	}
	family, protocol := r.families[0], "TCP"
	flow := timeline.Flow{
		Name: fmt.Sprintf("gateway canary #%d", controller.flips/flipsPerCanary+1), From: n.canaryClient(),
		To: timeline.Destination{Via: timeline.Gateway, Service: gatewayCanary, Family: family, Port: gatewayCanaryPort},
	}
	if !slices.Contains(r.job.Features, timeline.FeatureGatewayTCP) {
		protocol, flow.HTTP = "HTTP", &timeline.Request{Path: "/"}
	}
	if controller.flips == 0 {
		if err := r.doAll(canaryGateway(protocol, family)); err != nil {
			return err
		}
	}
	c, err := r.openCanary(canary{of: controller, host: controller.name}, flow, n.canaryBackend(), canaryInterval/2)
	if err != nil {
		return err
	}
	defer c.traffic.Close()
	for range flipsPerCanary {
		controller.flips++
		service := fmt.Sprintf("%sbackend-%d", timeline.ReservedPrefix, controller.flips%2)
		change := append(canaryService(controller, service, n.canaryBackend(), []timeline.Family{family}), canaryRoute(protocol+"Route", service)...)
		if err := r.flip([]*canary{c}, change); err != nil {
			return err
		}
	}
	return nil
}

func canaryObject(kind, namespace, spec string) timeline.Action {
	return applyText(`{"apiVersion":"gateway.networking.k8s.io/v1","kind":%q,"metadata":{"name":%q,"namespace":%q},"spec":%s}`, kind, gatewayCanary, namespace, spec)
}

func canaryGateway(protocol string, family timeline.Family) []timeline.Action {
	return []timeline.Action{
		applyText(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, gatewayCanary),
		canaryObject("GatewayClass", "", fmt.Sprintf(`{"controllerName":%q}`, history.NativeGatewayController)),
		canaryObject("Gateway", timeline.Namespace, fmt.Sprintf(`{"gatewayClassName":%[1]q,"addresses":[{"value":"$(address.%[1]s.%[2]s)"}],`+
			`"listeners":[{"name":"canary","protocol":%[3]q,"port":%[4]d,"allowedRoutes":{"namespaces":{"from":"All"}}}]}`, gatewayCanary, family, protocol, gatewayCanaryPort)),
	}
}

func canaryRoute(kind, service string) []timeline.Action {
	return []timeline.Action{
		canaryObject("ReferenceGrant", timeline.Namespace, fmt.Sprintf(
			`{"from":[{"group":"gateway.networking.k8s.io","kind":%q,"namespace":%q}],"to":[{"group":"","kind":"Service","name":%q}]}`, kind, gatewayCanary, service)),
		canaryObject(kind, gatewayCanary, fmt.Sprintf(
			`{"parentRefs":[{"namespace":%[1]q,"name":%[2]q}],"rules":[{"backendRefs":[{"namespace":%[1]q,"name":%[3]q,"port":%[4]d}]}]}`,
			timeline.Namespace, gatewayCanary, service, canaryPort)),
	}
}
