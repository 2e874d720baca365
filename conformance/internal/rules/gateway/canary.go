package gateway

import (
	"fmt"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// canaryName is that of the canary's class, Gateway, grant and route, and of the route's namespace.
	canaryName = timeline.ReservedPrefix + "canary"
	// canaryPort is one that no scenario's listener has, since an implementation's Gateways may share their ports.
	canaryPort = 9080
)

// Canary is a Gateway of the runner's own. Its listener is for HTTP, unless the target has TCPRoutes.
type Canary struct {
	Family timeline.Family
	TCP    bool
}

func (c Canary) protocol() string {
	if c.TCP {
		return "TCP"
	}
	return "HTTP"
}

// Flow lacks a name and a client.
func (c Canary) Flow() timeline.Flow {
	flow := timeline.Flow{To: timeline.Destination{Via: timeline.Gateway, Service: canaryName, Family: c.Family, Port: canaryPort}}
	if !c.TCP {
		flow.HTTP = &timeline.Request{Path: "/"}
	}
	return flow
}

func canaryObject(kind, namespace, spec string) timeline.Action {
	return timeline.Action{Apply: fmt.Appendf(nil, `{"apiVersion":"gateway.networking.k8s.io/v1","kind":%q,"metadata":{"name":%q,"namespace":%q},"spec":%s}`,
		kind, canaryName, namespace, spec)}
}

// Setup comes before the first flip.
func (c Canary) Setup() []timeline.Action {
	return []timeline.Action{
		{Apply: fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, canaryName)},
		canaryObject("GatewayClass", "", fmt.Sprintf(`{"controllerName":%q}`, history.NativeGatewayController)),
		canaryObject("Gateway", timeline.Namespace, fmt.Sprintf(`{"gatewayClassName":%[1]q,"addresses":[{"value":"$(address.%[1]s.%[2]s)"}],`+
			`"listeners":[{"name":"canary","protocol":%[3]q,"port":%[4]d,"allowedRoutes":{"namespaces":{"from":"All"}}}]}`, canaryName, c.Family, c.protocol(), canaryPort)),
	}
}

// Flip changes a grant, a Service, its slice and a route, so that traffic follows only once the controller has taken in all four.
func (c Canary) Flip(pod string, flips int, port uint16) []timeline.Action {
	kind, backend := c.protocol()+"Route", fmt.Sprintf("%sbackend-%d", timeline.ReservedPrefix, flips%2)
	return append(service.Canary(backend, pod, []timeline.Family{c.Family}, flips, port),
		canaryObject("ReferenceGrant", timeline.Namespace, fmt.Sprintf(
			`{"from":[{"group":"gateway.networking.k8s.io","kind":%q,"namespace":%q}],"to":[{"group":"","kind":"Service","name":%q}]}`, kind, canaryName, backend)),
		canaryObject(kind, canaryName, fmt.Sprintf(
			`{"parentRefs":[{"namespace":%[1]q,"name":%[2]q}],"rules":[{"backendRefs":[{"namespace":%[1]q,"name":%[3]q,"port":%[4]d}]}]}`,
			timeline.Namespace, canaryName, backend, service.CanaryPort)),
	)
}

// CanaryMissed is the finding about a canary whose flip did not show.
func CanaryMissed(c history.Canary, sent int) rules.Finding {
	return rules.Finding{Rule: gatewayIsAtWork, Text: fmt.Sprintf(
		"the Gateway controller does not act on changes: a canary route was pointed at %s, and none of %d connections in %s got there",
		c.Backend, sent, (c.End - c.Start).Round(1e8))}
}
