package expect

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// present returns the objects that exist at a moment, in the order of their names.
func (s store[T]) present(t history.Time) (objects []*T) {
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if o := s.at(key, t); o != nil {
			objects = append(objects, o)
		}
	}
	return objects
}

// Misreported returns the first way in which the status of the Gateway API's objects, or a
// NetworkService's status and shards, differ from what is due at a moment. It is nil if none does.
func (m *Model) Misreported(t history.Time) *Finding {
	if g, epoch := &m.gateways, m.epoch(t); g.judged != epoch {
		g.verdict, g.judged = m.misreported(t), epoch
	}
	return m.gateways.verdict
}

func (m *Model) misreported(t history.Time) *Finding {
	if m.h.Timeline.Runs(timeline.MembersController) {
		for _, s := range m.gateways.members.present(t) {
			if finding := m.misSharded(s, t); finding != nil {
				return finding
			}
		}
		if finding := orphan(m.slices, m.gateways.members, "NetworkService", t); finding != nil {
			return finding
		}
	}
	if !m.h.Timeline.Runs(timeline.GatewayController) || m.gateways.beyond != "" {
		return nil
	}
	if why := m.misstated(t); why != "" {
		return &Finding{Promise: timeline.Convergence, Text: why}
	}
	return cmp.Or(orphan(m.slices, m.gateways.gateways, "Gateway", t), orphan(m.services, m.gateways.gateways, "Gateway", t))
}

func orphan[T, O any, P interface {
	*T
	metav1.Object
}](objects store[T], owners store[O], kind string, t history.Time) *Finding {
	for _, object := range objects.present(t) {
		o := P(object)
		if owner, owned := controlledBy(o, kind); owned && owners.at(o.GetNamespace()+"/"+owner, t) == nil {
			return &Finding{Promise: timeline.Economy, Text: fmt.Sprintf("%s is left, though its %s %s is gone", o.GetName(), kind, owner)}
		}
	}
	return nil
}

func (m *Model) misstated(t history.Time) string {
	var own []*gatewayv1.Gateway
	all, routes := m.gateways.gateways.present(t), m.gateways.routes.present(t)
	for _, class := range m.gateways.classes.present(t) {
		if class.Spec.ControllerName != m.controller() || class.Spec.ParametersRef != nil {
			continue
		}
		if why := unmetCondition(class.Status.Conditions, class.Generation, "Accepted", true); why != "" {
			return "the GatewayClass " + class.Name + " " + why
		}
		for _, g := range all {
			if string(g.Spec.GatewayClassName) == class.Name {
				own = append(own, g)
			}
		}
	}
	for _, g := range own {
		if why := m.misstatedGateway(g, routes, t); why != "" {
			return "the Gateway " + g.Name + " " + why
		}
	}
	for _, route := range routes {
		if why := m.misstatedRoute(route, own, t); why != "" {
			return fmt.Sprintf("the %s %s/%s %s", route.Kind, route.Namespace, route.Name, why)
		}
	}
	return ""
}

// unmetCondition is empty if the condition is there, is about this generation, and has the status and one of the reasons, if any.
func unmetCondition(conditions []metav1.Condition, generation int64, kind string, holds bool, reasons ...string) string {
	want := metav1.ConditionFalse
	if holds {
		want = metav1.ConditionTrue
	}
	switch c := meta.FindStatusCondition(conditions, kind); {
	case c == nil:
		return "has no condition " + kind
	case c.ObservedGeneration != generation:
		return fmt.Sprintf("has the condition %s of generation %d, not of %d", kind, c.ObservedGeneration, generation)
	case c.Status != want || len(reasons) > 0 && !slices.Contains(reasons, c.Reason):
		return fmt.Sprintf("has %s=%s with the reason %s, where %s is due %v", kind, c.Status, c.Reason, want, reasons)
	}
	return ""
}

func (m *Model) misstatedGateway(g *gatewayv1.Gateway, routes []*gatewayv1.HTTPRoute, t history.Time) string {
	var reasons []string
	serves := false
	for _, l := range g.Spec.Listeners {
		i := slices.IndexFunc(g.Status.Listeners, func(s gatewayv1.ListenerStatus) bool { return s.Name == l.Name })
		if i < 0 {
			return "has no status for the listener " + string(l.Name)
		}
		if why := m.misstatedListener(g, l, g.Status.Listeners[i], routes, t); why != "" {
			return fmt.Sprintf("has a listener %s that %s", l.Name, why)
		}
		if serves = serves || validListener(g, l); indistinct(g, l) {
			reasons = []string{string(gatewayv1.GatewayReasonListenersNotValid)}
		}
	}
	if len(g.Status.Listeners) != len(g.Spec.Listeners) {
		return "has the status of a listener that it lacks"
	}
	// Whether other Gateways' addresses can be used is for the implementation to say.
	if !m.isDestination(g) {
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
	return cmp.Or(unmetCondition(g.Status.Conditions, g.Generation, "Accepted", serves, reasons...), unmetCondition(g.Status.Conditions, g.Generation, "Programmed", serves))
}

func (m *Model) isDestination(g *gatewayv1.Gateway) bool {
	for a := range m.h.Timeline.Actions() {
		if slices.ContainsFunc(a.StartFlows, func(f timeline.Flow) bool { return f.To.Via == timeline.Gateway && f.To.Service == g.Name }) {
			return g.Namespace == timeline.Namespace
		}
	}
	return false
}

func (m *Model) misstatedListener(g *gatewayv1.Gateway, l gatewayv1.Listener, s gatewayv1.ListenerStatus, routes []*gatewayv1.HTTPRoute, t history.Time) string {
	count := 0
	for _, route := range routes {
		if attachedTo(route, m.gateways.namespaces.at("/"+route.Namespace, t), g, l) {
			count++
		}
	}
	switch conflicted := meta.IsStatusConditionTrue(s.Conditions, "Conflicted"); {
	case int(s.AttachedRoutes) != count:
		return fmt.Sprintf("counts %d attached routes, where there are %d", s.AttachedRoutes, count)
	case conflicted != indistinct(g, l):
		return fmt.Sprintf("has Conflicted=%t", conflicted)
	}
	return unmetCondition(s.Conditions, g.Generation, "Accepted", validListener(g, l))
}

func (m *Model) misstatedRoute(route *gatewayv1.HTTPRoute, own []*gatewayv1.Gateway, t history.Time) string {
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
			furthest = max(furthest, attachmentOf(route, m.gateways.namespaces.at("/"+route.Namespace, t), ref, own[k], l))
		}
		conditions := statuses[i].Conditions
		why := unmetCondition(conditions, route.Generation, "Accepted", furthest == attached, string(furthest.reason()))
		if why = cmp.Or(why, unmetCondition(conditions, route.Generation, "ResolvedRefs", len(faults) == 0, faults...)); why != "" {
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
	d := derivation{Model: m, span: At(t)}
	for _, rule := range route.Spec.Rules {
		for _, ref := range rule.BackendRefs {
			for _, fault := range d.resolveRef(route, ref, "").faults {
				reasons = append(reasons, string(fault))
			}
		}
	}
	return reasons
}

// Disclosure says how a route's status changed between two moments though nothing but missing grants
// made its references invalid at both. That would tell its owner what another namespace holds.
func (m *Model) Disclosure(from, to history.Time) string {
	message := func(route *gatewayv1.HTTPRoute) (texts []string) {
		for _, parent := range route.Status.Parents {
			if c := meta.FindStatusCondition(parent.Conditions, "ResolvedRefs"); c != nil && parent.ControllerName == m.controller() {
				texts = append(texts, c.Message)
			}
		}
		return slices.Compact(texts)
	}
	unchanged := len(m.gateways.grants.moments(Span{from, to})) == 1
	for _, key := range slices.Sorted(maps.Keys(m.gateways.routes)) {
		before, after := m.gateways.routes.at(key, from), m.gateways.routes.at(key, to)
		if !unchanged || before == nil || after == nil || !SameSpec(before, after) {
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
