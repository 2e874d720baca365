package gateway

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// supportedFeatures are in the Gateway API's terms, and in the order that it asks for.
var supportedFeatures = []gatewayv1.FeatureName{
	"Gateway", "GatewayPort8080", "GatewayStaticAddresses", "HTTPRoute", "HTTPRouteHostRewrite", "HTTPRouteMethodMatching", "HTTPRouteParentRefPort",
	"HTTPRoutePathRedirect", "HTTPRoutePathRewrite", "HTTPRoutePortRedirect", "HTTPRouteQueryParamMatching", "HTTPRouteResponseHeaderModification",
	"HTTPRouteSchemeRedirect", "ReferenceGrant", "TCPRoute", "TLSRoute", "TLSRouteModeMixed", "TLSRouteModeTerminate", "UDPRoute",
}

func (p *Planner) planClass(name typed.Name, now time.Time) []reconcile.Write {
	class := p.classes[name]
	if class == nil || class.Spec.ControllerName != ControllerName {
		return nil
	}
	accepted := typed.Condition(gatewayv1.GatewayClassConditionStatusAccepted, true, gatewayv1.GatewayClassReasonAccepted, "The class is served.")
	if class.Spec.ParametersRef != nil {
		accepted = typed.Condition(gatewayv1.GatewayClassConditionStatusAccepted, false, gatewayv1.GatewayClassReasonInvalidParameters, "The controller takes no parameters.")
	}
	updated := *class
	updated.Status.SupportedFeatures = nil
	for _, feature := range supportedFeatures {
		updated.Status.SupportedFeatures = append(updated.Status.SupportedFeatures, gatewayv1.SupportedFeature{Name: feature})
	}
	updated.Status.Conditions = typed.Stamp(class.Status.Conditions, class.Generation, now, accepted)
	if equality.Semantic.DeepEqual(updated.Status, class.Status) {
		return nil
	}
	return []reconcile.Write{typed.Write(reconcile.UpdateStatus, classes, &updated)}
}

// draft is what one Gateway comes to.
type draft struct {
	*gatewayv1.Gateway
	listeners []*listener
	// addresses are those that it asks for. Without any, it has its Service's.
	addresses []netip.Addr
	families  []corev1.IPFamily
	// refusal says why it is not accepted, and obstacle why it cannot be programmed.
	refusal, obstacle gatewayv1.GatewayConditionReason
	why               string
}

func (d *draft) served() []*listener {
	if d.refusal != "" || d.obstacle != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.listeners), func(l *listener) bool { return l.refusal != "" || l.unresolved != "" })
}

// planGateway publishes the Gateway, or withdraws it, and then says so in its status.
func (p *Planner) planGateway(name typed.Name, now time.Time) []reconcile.Write {
	g := p.own(name)
	if g == nil {
		p.route(name, &draft{})
		return p.withdraw(name)
	}
	d := &draft{Gateway: g, listeners: p.listeners(g)}
	p.readAddresses(d)
	service := p.services[serviceName(name)]
	switch class := p.classes[typed.Name{Name: string(g.Spec.GatewayClassName)}]; {
	case class.Spec.ParametersRef != nil || g.Spec.Infrastructure != nil && g.Spec.Infrastructure.ParametersRef != nil:
		d.refusal, d.why = gatewayv1.GatewayReasonInvalidParameters, "The controller takes no parameters."
	case service != nil && p.serviceOf(name) == nil:
		d.obstacle, d.why = gatewayv1.GatewayReasonNoResources, fmt.Sprintf("The Service %s belongs to another owner.", service.Name)
	}
	p.route(name, d)
	var writes []reconcile.Write
	if len(d.served()) == 0 {
		writes = p.withdraw(name)
	} else {
		writes = p.publish(d)
		if len(writes) > 0 && writes[len(writes)-1].Resource == reconcile.Services {
			return writes // the Service's event brings the Gateway back, with its addresses
		}
	}
	updated := *g
	if updated.Status = p.status(d, now); !equality.Semantic.DeepEqual(updated.Status, g.Status) {
		writes = append(writes, typed.Write(reconcile.UpdateStatus, gateways, &updated))
	}
	return writes
}

func familyOf(addr netip.Addr) corev1.IPFamily {
	if addr.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

func (p *Planner) readAddresses(d *draft) {
	for _, address := range d.Spec.Addresses {
		addr, err := netip.ParseAddr(address.Value)
		switch {
		case ptr.Deref(address.Type, gatewayv1.IPAddressType) != gatewayv1.IPAddressType:
			d.refusal, d.why = gatewayv1.GatewayReasonUnsupportedAddress, "Only addresses of the type IPAddress are supported."
			return
		case address.Value == "":
			d.obstacle, d.why = gatewayv1.GatewayReasonAddressNotAssigned, "An address needs a value. To be given one, list none."
		case err != nil || !slices.ContainsFunc(p.options.AddressRanges, func(r netip.Prefix) bool { return r.Contains(addr) }):
			d.obstacle, d.why = gatewayv1.GatewayReasonAddressNotUsable, fmt.Sprintf("%q is not in the controller's ranges %v.", address.Value, p.options.AddressRanges)
		case !slices.Contains(d.addresses, addr):
			d.addresses, d.families = append(d.addresses, addr), append(d.families, familyOf(addr))
		}
	}
	slices.Sort(d.families)
	d.families = slices.Compact(d.families)
	switch service := p.serviceOf(typed.NameOf(d)); {
	case len(d.Spec.Addresses) > 0:
	case len(p.options.ProxyAddresses) > 0:
		d.families = []corev1.IPFamily{familyOf(p.options.ProxyAddresses[0])}
	case service != nil: // the cluster has chosen
		d.families = service.Spec.IPFamilies
	}
	if slices.ContainsFunc(p.rivals(d.Gateway), func(rival *gatewayv1.Gateway) bool { return byAge(rival, d) < 0 }) {
		d.obstacle, d.why = gatewayv1.GatewayReasonAddressNotUsable, "An older Gateway asks for the same address."
	}
}

// rivals returns the controller's other Gateways that ask for one of the same addresses.
func (p *Planner) rivals(g *gatewayv1.Gateway) (rivals []*gatewayv1.Gateway) {
	asks := func(address gatewayv1.GatewaySpecAddress) bool {
		addr, err := netip.ParseAddr(address.Value)
		return err == nil && slices.ContainsFunc(g.Spec.Addresses, func(own gatewayv1.GatewaySpecAddress) bool {
			ours, _ := netip.ParseAddr(own.Value) // what is no address equals none
			return ours == addr
		})
	}
	for name, other := range p.gateways {
		if name != typed.NameOf(g) && slices.ContainsFunc(other.Spec.Addresses, asks) && p.own(name) != nil {
			rivals = append(rivals, other)
		}
	}
	slices.SortFunc(rivals, func(a, b *gatewayv1.Gateway) int { return byAge(a, b) })
	return rivals
}

func (p *Planner) status(d *draft, now time.Time) gatewayv1.GatewayStatus {
	var status gatewayv1.GatewayStatus
	var refused []string
	serving := len(d.served()) > 0
	for _, l := range d.listeners {
		if l.refusal != "" {
			refused = append(refused, string(l.Name))
		}
		status.Listeners = append(status.Listeners, l.status(d.Gateway, serving, now))
	}
	accepted := typed.Condition(gatewayv1.GatewayConditionAccepted, true, gatewayv1.GatewayReasonAccepted, "Every listener is valid.")
	switch {
	case d.refusal != "":
		accepted = typed.Condition(gatewayv1.GatewayConditionAccepted, false, d.refusal, d.why)
	case len(refused) > 0 || len(d.listeners) == 0:
		accepted = typed.Condition(gatewayv1.GatewayConditionAccepted, len(refused) < len(d.listeners), gatewayv1.GatewayReasonListenersNotValid,
			"These listeners are not accepted: "+strings.Join(refused, ", ")+".")
	}
	programmed := typed.Condition(gatewayv1.GatewayConditionProgrammed, false, cmp.Or(d.obstacle, gatewayv1.GatewayReasonInvalid), cmp.Or(d.why, "No listener can be served."))
	if serving {
		service := p.serviceOf(typed.NameOf(d))
		programmed = typed.Condition(gatewayv1.GatewayConditionProgrammed, true, gatewayv1.GatewayReasonProgrammed, "It is published as the Service "+service.Name+".")
		addresses := texts(d.addresses)
		if len(addresses) == 0 {
			addresses = service.Spec.ClusterIPs
		}
		for _, address := range addresses {
			status.Addresses = append(status.Addresses, gatewayv1.GatewayStatusAddress{Type: new(gatewayv1.IPAddressType), Value: address})
		}
	}
	status.Conditions = typed.Stamp(d.Status.Conditions, d.Generation, now, accepted, programmed)
	return status
}

func texts(addrs []netip.Addr) (out []string) {
	for _, addr := range addrs {
		out = append(out, addr.String())
	}
	return out
}

func (l *listener) status(g *gatewayv1.Gateway, serving bool, now time.Time) gatewayv1.ListenerStatus {
	status := gatewayv1.ListenerStatus{Name: l.Name, AttachedRoutes: int32(len(l.routes)), SupportedKinds: []gatewayv1.RouteGroupKind{}}
	kind, invalid := kindsOf(l.Listener)
	if kind != "" {
		status.SupportedKinds = append(status.SupportedKinds, gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: kind})
	}
	resolved := typed.Condition(gatewayv1.ListenerConditionResolvedRefs, true, gatewayv1.ListenerReasonResolvedRefs, "")
	if invalid {
		resolved = typed.Condition(gatewayv1.ListenerConditionResolvedRefs, false, gatewayv1.ListenerReasonInvalidRouteKinds, "It allows a kind of route that its protocol cannot take.")
	}
	if l.unresolved != "" {
		resolved = typed.Condition(gatewayv1.ListenerConditionResolvedRefs, false, l.unresolved, l.whyUnresolved)
	}
	programmed := typed.Condition(gatewayv1.ListenerConditionProgrammed, true, gatewayv1.ListenerReasonProgrammed, "")
	if !serving || l.refusal != "" || l.unresolved != "" {
		programmed = typed.Condition(gatewayv1.ListenerConditionProgrammed, false, gatewayv1.ListenerReasonInvalid, cmp.Or(l.why, l.whyUnresolved, "The Gateway is not programmed."))
	}
	var old []metav1.Condition
	if i := slices.IndexFunc(g.Status.Listeners, func(s gatewayv1.ListenerStatus) bool { return s.Name == l.Name }); i >= 0 {
		old = g.Status.Listeners[i].Conditions
	}
	status.Conditions = typed.Stamp(old, g.Generation, now,
		typed.Condition(gatewayv1.ListenerConditionAccepted, l.refusal == "", cmp.Or(l.refusal, gatewayv1.ListenerReasonAccepted), l.why),
		typed.Condition(gatewayv1.ListenerConditionConflicted, l.conflict != "", cmp.Or(l.conflict, gatewayv1.ListenerReasonNoConflicts), ""),
		resolved, programmed)
	return status
}
