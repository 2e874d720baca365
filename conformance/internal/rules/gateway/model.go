package gateway

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/members"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/conformance/internal/rules/status"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Model holds the objects that decide where a Gateway sends traffic. It is the service.Path of the flows through one.
type Model struct {
	*oracle.Record
	services *service.Model
	members  *members.Model

	classes  oracle.Store[gatewayv1.GatewayClass]
	gateways oracle.Store[gatewayv1.Gateway]
	// routes has those of every kind. The others read as an HTTPRoute with nothing but hostnames and backends.
	routes      oracle.Store[gatewayv1.HTTPRoute]
	grants      oracle.Store[gatewayv1.ReferenceGrant]
	tlsPolicies oracle.Store[gatewayv1.BackendTLSPolicy]

	secrets oracle.Store[corev1.Secret]
	// beyond names something in use whose effect the specification leaves open, or the rules do not follow.
	beyond string
	known  map[question]*service.Expectation
	status status.Memo
}

type question struct {
	flow            string
	protocol        timeline.Protocol
	since, upToWhen int
}

// New adds Gateways to the Services' model.
func New(services *service.Model, networkServices *members.Model) *Model {
	r, group := services.Record, gatewayv1.GroupName
	m := &Model{
		Record: r, services: services, members: networkServices, routes: oracle.Store[gatewayv1.HTTPRoute]{}, known: map[question]*service.Expectation{},
		classes: oracle.Keep[gatewayv1.GatewayClass](r, group, "GatewayClass"), gateways: oracle.Keep[gatewayv1.Gateway](r, group, "Gateway"),
		grants: oracle.Keep[gatewayv1.ReferenceGrant](r, group, "ReferenceGrant"), tlsPolicies: oracle.Keep[gatewayv1.BackendTLSPolicy](r, group, "BackendTLSPolicy"),
		secrets: oracle.Keep[corev1.Secret](r, "", "Secret"),
	}
	for _, kind := range []string{"HTTPRoute", "TLSRoute", "TCPRoute", "UDPRoute"} {
		r.Read(group, kind, m.addRoute)
	}
	services.Paths = append(services.Paths, m)
	return m
}

func (m *Model) addRoute(o history.Object) error {
	o.Namespace = o.Kind + " " + o.Namespace
	if err := m.routes.Add(o); err != nil || o.Deleted {
		return err
	}
	m.beyond = cmp.Or(m.beyond, beyondChecks(m.routes.At(o.Namespace+"/"+o.Name, o.At)))
	return nil
}

func beyondChecks(route *gatewayv1.HTTPRoute) string {
	harmless := []gatewayv1.HTTPRouteFilterType{
		gatewayv1.HTTPRouteFilterRequestHeaderModifier, gatewayv1.HTTPRouteFilterResponseHeaderModifier, gatewayv1.HTTPRouteFilterURLRewrite,
	}
	for _, rule := range route.Spec.Rules {
		if slices.ContainsFunc(rule.Filters, func(f gatewayv1.HTTPRouteFilter) bool { return !slices.Contains(harmless, f.Type) }) ||
			slices.ContainsFunc(rule.BackendRefs, func(ref gatewayv1.HTTPBackendRef) bool { return len(ref.Filters) > 0 }) ||
			slices.ContainsFunc(rule.Matches, usesRegularExpression) || rule.Timeouts != nil || rule.Retry != nil || rule.SessionPersistence != nil {
			return "the route " + route.Name + " redirects, mirrors, times out, or uses what the Gateway API leaves to implementations"
		}
	}
	return ""
}

func (m *Model) controller() gatewayv1.GatewayController {
	return gatewayv1.GatewayController(m.H.GatewayController())
}

// Carries implements service.Path.
func (*Model) Carries(f *history.Flow) bool { return f.To.Via == timeline.Gateway }

// Handlers implements service.Path.
func (m *Model) Handlers(f *history.Flow) []string { return []string{m.Hosts[f.From].Node} }

// Expect implements service.Path.
func (m *Model) Expect(f *history.Flow, span oracle.Span) *service.Expectation {
	return m.expectAs(f, f.To.Protocol, span)
}

func (m *Model) expectAs(f *history.Flow, protocol timeline.Protocol, span oracle.Span) *service.Expectation {
	// No controller has seen the objects while the setup was making them.
	if len(m.H.Processes) > 0 {
		span.From = min(max(span.From, m.H.Processes[0].Start), span.To)
	}
	q := question{f.Name, protocol, m.Epoch(span.From), m.Epoch(span.To)}
	if m.known[q] == nil {
		m.known[q] = (&derivation{Query: m.services.Query(f, protocol, span), model: m, request: f.HTTP, serverName: f.ServerName}).derive()
	}
	return m.known[q]
}
