package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/conformance/internal/rules/members"
	"github.com/throughline/throughline/conformance/internal/rules/status"
	"github.com/throughline/throughline/scenarios/timeline"
)

// WrongStatus implements status.Subject.
func (m *Model) WrongStatus(t history.Time) *rules.Finding {
	if !m.H.Timeline.Runs(timeline.GatewayController) || m.beyond != "" {
		return nil
	}
	return m.status.At(m.Record, t, func(t history.Time) *rules.Finding {
		if why := m.wrongConditions(t); why != "" {
			return &rules.Finding{Rule: statusIsTrue, Text: why}
		}
		// What another implementation owns is left to a garbage collector, which no tier but kind has.
		why := cmp.Or(status.Orphan(m.Slices, m.gateways, "Gateway", t), status.Orphan(m.Services, m.gateways, "Gateway", t))
		if why != "" && m.H.Native(timeline.GatewayRole) {
			return &rules.Finding{Rule: writesAreNeeded, Text: why}
		}
		return nil
	})
}

// CheckRest implements status.Subject.
func (m *Model) CheckRest(j *rules.Judging, r status.Rest) {
	if why := m.disclosure(r.From, r.Step.End); why != "" {
		j.Violate(denialTellsNothing, r.Step.StatusDue, "%s", why)
	}
	if e := r.Needless; e != nil && !e.Of(members.Kind) && m.H.Native(timeline.GatewayRole) {
		j.Violate(writesAreNeeded, e.At, "a controller wrote the %s %s, though nothing had changed", e.Kind, e.Name)
	}
}

func (m *Model) wrongConditions(t history.Time) string {
	var own []*gatewayv1.Gateway
	all, routes := m.gateways.Present(t), m.routes.Present(t)
	for _, class := range m.classes.Present(t) {
		if class.Spec.ControllerName != m.controller() || class.Spec.ParametersRef != nil {
			continue
		}
		if why := status.UnmetCondition(class.Status.Conditions, class.Generation, "Accepted", true); why != "" {
			return "the GatewayClass " + class.Name + " " + why
		}
		for _, g := range all {
			if string(g.Spec.GatewayClassName) == class.Name {
				own = append(own, g)
			}
		}
	}
	for _, g := range own {
		if why := m.wrongGateway(g, routes, t); why != "" {
			return "the Gateway " + g.Name + " " + why
		}
	}
	for _, route := range routes {
		if why := m.wrongRoute(route, own, t); why != "" {
			return fmt.Sprintf("the %s %s/%s %s", route.Kind, route.Namespace, route.Name, why)
		}
	}
	return ""
}

func (m *Model) wrongGateway(g *gatewayv1.Gateway, routes []*gatewayv1.HTTPRoute, t history.Time) string {
	var reasons []string
	serves, unresolved := false, false
	for _, l := range g.Spec.Listeners {
		i := slices.IndexFunc(g.Status.Listeners, func(s gatewayv1.ListenerStatus) bool { return s.Name == l.Name })
		if i < 0 {
			return "has no status for the listener " + string(l.Name)
		}
		if why := m.wrongListener(g, l, g.Status.Listeners[i], routes, t); why != "" {
			return fmt.Sprintf("has a listener %s that %s", l.Name, why)
		}
		resolved := len(m.certificateFaults(g, l, t)) == 0
		serves, unresolved = serves || resolved && validListener(g, l), unresolved || !resolved
		if indistinct(g, l) {
			reasons = []string{string(gatewayv1.GatewayReasonListenersNotValid)}
		}
	}
	if len(g.Status.Listeners) != len(g.Spec.Listeners) {
		return "has the status of a listener that it lacks"
	}
	// Whether other Gateways' addresses can be used, and what a listener without its certificate means for the whole, is for the implementation to say.
	if !m.isDestination(g) || unresolved {
		return ""
	}
	if serves && len(g.Status.Addresses) == 0 {
		return "reports no address"
	}
	for _, address := range g.Spec.Addresses {
		if serves && !slices.ContainsFunc(g.Status.Addresses, func(a gatewayv1.GatewayStatusAddress) bool { return a.Value == address.Value }) {
			return "does not report its address " + address.Value
		}
	}
	return cmp.Or(status.UnmetCondition(g.Status.Conditions, g.Generation, "Accepted", serves, reasons...), status.UnmetCondition(g.Status.Conditions, g.Generation, "Programmed", serves))
}

func (m *Model) isDestination(g *gatewayv1.Gateway) bool {
	for a := range m.H.Timeline.Actions() {
		if slices.ContainsFunc(a.StartFlows, func(f timeline.Flow) bool { return f.To.Via == timeline.Gateway && f.To.Service == g.Name }) {
			return g.Namespace == timeline.Namespace
		}
	}
	return false
}

func (m *Model) wrongListener(g *gatewayv1.Gateway, l gatewayv1.Listener, s gatewayv1.ListenerStatus, routes []*gatewayv1.HTTPRoute, t history.Time) string {
	count := 0
	for _, route := range routes {
		if attachedTo(route, m.Namespaces.At("/"+route.Namespace, t), g, l) {
			count++
		}
	}
	switch conflicted := meta.IsStatusConditionTrue(s.Conditions, "Conflicted"); {
	case int(s.AttachedRoutes) != count:
		return fmt.Sprintf("counts %d attached routes, where there are %d", s.AttachedRoutes, count)
	case conflicted != indistinct(g, l):
		return fmt.Sprintf("has Conflicted=%t", conflicted)
	}
	if faults := m.certificateFaults(g, l, t); len(faults) > 0 {
		return status.UnmetCondition(s.Conditions, g.Generation, "ResolvedRefs", false, faults...)
	}
	return status.UnmetCondition(s.Conditions, g.Generation, "Accepted", validListener(g, l))
}

// certificateFaults returns the reasons for which the listener's references are invalid.
func (m *Model) certificateFaults(g *gatewayv1.Gateway, l gatewayv1.Listener, t history.Time) []string {
	c := noCertificates()
	if speaksTLS(l) {
		(&derivation{Query: m.services.Query(&history.Flow{}, "", oracle.At(t)), model: m}).certificatesOf(g, l, &c)
	}
	return c.faults
}

func (m *Model) wrongRoute(route *gatewayv1.HTTPRoute, own []*gatewayv1.Gateway, t history.Time) string {
	faults := m.faultsOf(route, t)
	statuses := slices.DeleteFunc(slices.Clone(route.Status.Parents), func(s gatewayv1.RouteParentStatus) bool { return s.ControllerName != m.controller() })
	told := map[int]bool{}
	for _, ref := range route.Spec.ParentRefs {
		k := slices.IndexFunc(own, func(g *gatewayv1.Gateway) bool { return namesGateway(route, ref, g) })
		if k < 0 {
			continue
		}
		i := slices.IndexFunc(statuses, func(s gatewayv1.RouteParentStatus) bool { return reflect.DeepEqual(s.ParentRef, ref) })
		if i < 0 {
			return "has no status for its parent " + string(ref.Name)
		}
		furthest := unnamed
		for _, l := range own[k].Spec.Listeners {
			furthest = max(furthest, attachmentOf(route, m.Namespaces.At("/"+route.Namespace, t), ref, own[k], l))
		}
		conditions := statuses[i].Conditions
		why := status.UnmetCondition(conditions, route.Generation, "Accepted", furthest == attached, string(furthest.reason()))
		if why = cmp.Or(why, status.UnmetCondition(conditions, route.Generation, "ResolvedRefs", len(faults) == 0, faults...)); why != "" {
			return why
		}
		told[i] = true
	}
	if len(told) < len(statuses) {
		return "has the status of a parent that it does not have"
	}
	return ""
}

// faultsOf returns the reasons for which the route's references are invalid.
func (m *Model) faultsOf(route *gatewayv1.HTTPRoute, t history.Time) (reasons []string) {
	d := derivation{Query: m.services.Query(&history.Flow{}, "", oracle.At(t)), model: m}
	for _, rule := range route.Spec.Rules {
		for _, ref := range rule.BackendRefs {
			for _, fault := range d.resolveRef(route, ref, "").faults {
				reasons = append(reasons, string(fault))
			}
		}
	}
	return reasons
}

// disclosure says how a route's status changed between two moments though nothing but missing grants
// made its references invalid at both. That would tell its owner what another namespace holds.
func (m *Model) disclosure(from, to history.Time) string {
	message := func(route *gatewayv1.HTTPRoute) (texts []string) {
		for _, parent := range route.Status.Parents {
			if c := meta.FindStatusCondition(parent.Conditions, "ResolvedRefs"); c != nil && parent.ControllerName == m.controller() {
				texts = append(texts, c.Message)
			}
		}
		return slices.Compact(texts)
	}
	unchanged := len(m.grants.Moments(oracle.Span{From: from, To: to})) == 1
	for _, key := range slices.Sorted(maps.Keys(m.routes)) {
		before, after := m.routes.At(key, from), m.routes.At(key, to)
		if !unchanged || before == nil || after == nil || !oracle.SameSpec(before, after) {
			continue
		}
		faults := slices.Compact(slices.Concat(m.faultsOf(before, from), m.faultsOf(after, to)))
		was, is := message(before), message(after)
		if slices.Equal(faults, []string{string(gatewayv1.RouteReasonRefNotPermitted)}) && len(was) > 0 && len(is) > 0 && !slices.Equal(was, is) {
			return fmt.Sprintf("the denial on the %s %s changed from %q to %q, and so tells of a namespace that has granted nothing", after.Kind, after.Name, was[0], is[0])
		}
	}
	return ""
}
