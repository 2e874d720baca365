package expect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// The names by which the gateway and members controllers are used.
const (
	membersGroup  = "networking.throughline.test"
	locationLabel = membersGroup + "/location"
)

// gateways holds the objects that decide where a Gateway sends traffic.
type gateways struct {
	classes  store[gatewayv1.GatewayClass]
	gateways store[gatewayv1.Gateway]
	// routes has those of every kind. A TCPRoute or a UDPRoute reads as an HTTPRoute with nothing but backends.
	routes      store[gatewayv1.HTTPRoute]
	grants      store[gatewayv1.ReferenceGrant]
	tlsPolicies store[gatewayv1.BackendTLSPolicy]
	namespaces  store[corev1.Namespace]
	members     store[networkService]

	// beyond names something in use whose effect the specification leaves open, or the checks do not follow.
	beyond string
	known  map[routedQuestion]*Expectation
	// verdict is the last answer of Misreported, and judged the number of writes that it was for.
	verdict *Finding
	judged  int
}

type routedQuestion struct {
	flow            string
	protocol        timeline.Protocol
	since, upToWhen int
}

func ofGateways(o history.Object) bool {
	group, _, _ := strings.Cut(o.APIVersion, "/")
	return group == gatewayv1.GroupName || group == membersGroup || o.APIVersion == "v1" && o.Kind == "Namespace"
}

func addTo[T any](s *store[T], o history.Object) error {
	if *s == nil {
		*s = store[T]{}
	}
	return s.add(o)
}

func (g *gateways) add(o history.Object) (err error) {
	switch o.Kind {
	case "GatewayClass":
		return addTo(&g.classes, o)
	case "Gateway":
		return addTo(&g.gateways, o)
	case "ReferenceGrant":
		return addTo(&g.grants, o)
	case "BackendTLSPolicy":
		return addTo(&g.tlsPolicies, o)
	case "Namespace":
		return addTo(&g.namespaces, o)
	case "NetworkService":
		return addTo(&g.members, o)
	case "HTTPRoute", "TCPRoute", "UDPRoute":
		o.Namespace = o.Kind + " " + o.Namespace
		if err = addTo(&g.routes, o); err == nil && !o.Deleted {
			g.beyond = cmp.Or(g.beyond, beyondChecks(g.routes.at(o.Namespace+"/"+o.Name, o.At)))
		}
	}
	return err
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

// routes is what a Gateway may do with a flow.
type routes struct {
	// statuses are those with which it may itself answer a request, and mayClose means that it need not answer at all.
	statuses map[int]bool
	mayClose bool
	// ungranted are the backends that the flow's route names, and that no grant lets it have.
	ungranted Set
	// parts divide new traffic, if nothing changes and there is more than one.
	parts []Part
	// choices is one over the least chance of any backend that must be reached.
	choices int
	// beyond says why nothing can be expected.
	beyond string
}

// Part is a portion of a flow's new connections or requests: those to some backends, or those that fail in one way.
type Part struct {
	Backends Set
	// Status is that of requests which fail. It is zero for connections.
	Status   int
	Fraction float64
}

func (r routes) same(o routes) bool {
	return maps.Equal(r.statuses, o.statuses) && r.mayClose == o.mayClose && maps.Equal(r.ungranted, o.ungranted) &&
		slices.EqualFunc(r.parts, o.parts, func(a, b Part) bool {
			return a.Status == b.Status && a.Fraction == b.Fraction && maps.Equal(a.Backends, b.Backends)
		})
}

// Parts returns how weights divide the flow, if they do.
func (e *Expectation) Parts() []Part { return e.routes.parts }

// Ungranted returns the backends that the flow's route names without a grant.
func (e *Expectation) Ungranted() Set { return e.routes.ungranted }

// Beyond says why the checks cannot judge the flow, or is empty.
func (e *Expectation) Beyond() string { return e.routes.beyond }

// Independent reports whether the Gateway makes a new choice for each of the flow's probes.
func Independent(f *history.Flow) bool {
	return routed(f) && (f.HTTP != nil || f.Mode == timeline.New && f.SourcePort == 0)
}

// routed reports whether the flow goes through a Gateway.
func routed(f *history.Flow) bool { return f.To.Via == timeline.Gateway }

func (m *Model) gatewayHandlers(f *history.Flow) []string { return []string{m.hosts[f.From].Node} }

func (m *Model) throughGateway(f *history.Flow, span Span) *Expectation {
	return m.routedAs(f, f.To.Protocol, span)
}

func (m *Model) routedAs(f *history.Flow, protocol timeline.Protocol, span Span) *Expectation {
	// No controller has seen the objects while the setup was making them.
	if len(m.h.Processes) > 0 {
		span.From = min(max(span.From, m.h.Processes[0].Start), span.To)
	}
	q := routedQuestion{f.Name, protocol, m.epoch(span.From), m.epoch(span.To)}
	if e := m.gateways.known[q]; e != nil {
		return e
	}
	d := routedDerivation{
		derivation: derivation{Model: m, question: question{from: f.From, to: f.To, addr: f.Addr}, span: span, client: f.Client, host: m.hosts[f.From]},
		request:    f.HTTP,
	}
	if d.to.Protocol = protocol; m.gateways.known == nil {
		m.gateways.known = map[routedQuestion]*Expectation{}
	}
	m.gateways.known[q] = d.deriveRouted()
	return m.gateways.known[q]
}

// specs is versions, but takes no notice of changes to the status.
func specs[T any, P interface {
	*T
	metav1.Object
}](d *derivation, s store[T], relevant func(*T) bool) [][]*T {
	objects := s.during(d.span, relevant)
	for i, all := range objects {
		objects[i] = slices.CompactFunc(all, func(a, b *T) bool {
			return a == b || a != nil && b != nil && SameSpec(P(a), P(b))
		})
		d.mixed = d.mixed || len(objects[i]) > 1
	}
	return objects
}

// SameSpec reports whether two versions of a custom resource or a Namespace differ in nothing that a controller acts on.
func SameSpec(a, b metav1.Object) bool {
	return a.GetUID() == b.GetUID() && a.GetGeneration() == b.GetGeneration() && maps.Equal(a.GetLabels(), b.GetLabels())
}

// specsOf returns the versions of one object. Nil stands for its absence.
func specsOf[T any, P interface {
	*T
	metav1.Object
}](d *derivation, s store[T], namespace, name string) []*T {
	key := namespace + "/" + name
	if all := specs[T, P](d, store[T]{key: s[key]}, func(*T) bool { return true }); len(all) > 0 {
		return all[0]
	}
	return []*T{nil}
}

// certainty says whether something holds in some mix of the versions in a span, and whether in all.
type certainty struct{ may, must bool }

// anyObject is the certainty that some object satisfies the condition.
func anyObject[T any](objects [][]*T) (c certainty) {
	for _, all := range objects {
		c.may, c.must = true, c.must || !slices.Contains(all, nil)
	}
	return c
}

func (m *Model) controller() gatewayv1.GatewayController {
	return gatewayv1.GatewayController(m.h.GatewayController())
}
