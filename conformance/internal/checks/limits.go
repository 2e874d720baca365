package checks

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Unsupported says why the checks could not judge the timeline fairly, or is empty.
func Unsupported(t *timeline.Timeline) string {
	for a := range t.Actions() {
		if what := unread(t, a.Apply); what != "" {
			return "no rule reads " + what + ", which may change where traffic goes"
		}
	}
	return handedOver(t)
}

// steeringKinds matches the kinds of object that steer traffic, in any implementation, and readKinds has those that rules read.
var (
	steeringKinds = regexp.MustCompile(`(Network|Redirect|TLS|Traffic|EgressGateway)Policy$|Route$|^(Endpoints|X?ListenerSet|Ingress|ServiceImport)$`)
	readKinds     = map[string]timeline.Controller{
		"NetworkPolicy.networking.k8s.io": timeline.PolicyController, "HTTPRoute." + gatewayv1.GroupName: timeline.GatewayController,
		"TLSRoute." + gatewayv1.GroupName: timeline.GatewayController, "TCPRoute." + gatewayv1.GroupName: timeline.GatewayController,
		"UDPRoute." + gatewayv1.GroupName: timeline.GatewayController,
	}
	// steeringAnnotations matches those by which a proxy is told to treat a Service in a way of its own.
	steeringAnnotations = regexp.MustCompile(`^(service\.cilium\.io/|io\.cilium/|kube-router\.io/service\.|(lb\.)?projectcalico\.org/|service\.antrea\.io/)`)
)

// unread names what an applied object has that no rule would take into account, or is empty.
func unread(t *timeline.Timeline, object json.RawMessage) string {
	var o metav1.PartialObjectMetadata
	if json.Unmarshal(object, &o) != nil {
		return ""
	}
	kind := o.GroupVersionKind().GroupKind().String()
	of := " of the " + o.Kind + " " + o.Name
	var typed any
	switch {
	case steeringKinds.MatchString(o.Kind) && !t.Runs(readKinds[kind]):
		return "the " + o.Kind + " " + o.Name
	case kind == "Service":
		typed = &corev1.Service{}
	case kind == "EndpointSlice.discovery.k8s.io":
		typed = &discoveryv1.EndpointSlice{}
	default:
		return ""
	}
	if unknown, _ := strictjson.UnmarshalStrict(object, typed); len(unknown) > 0 {
		return "the " + unknown[0].Error() + of
	}
	for _, key := range slices.Sorted(maps.Keys(o.Annotations)) {
		if steeringAnnotations.MatchString(key) {
			return "the annotation " + key + of
		}
	}
	if s, is := typed.(*discoveryv1.EndpointSlice); is && slices.ContainsFunc(s.Endpoints, func(e discoveryv1.Endpoint) bool { return len(e.Addresses) > 1 }) {
		return "the second address of an endpoint" + of
	}
	return ""
}

// handedOver finds an address behind a cloud's balancer that another Service takes over. The checks follow a balancer by its Service's name.
func handedOver(t *timeline.Timeline) string {
	balanced, donors := map[string]bool{}, []string{}
	for a := range t.Actions() {
		for _, f := range a.StartFlows {
			balanced[f.To.Service] = balanced[f.To.Service] || t.Balanced(f)
		}
		if a.PutService != nil {
			donors = append(donors, a.PutService.AddressOf)
		}
	}
	if slices.ContainsFunc(donors, func(name string) bool { return balanced[name] }) {
		return "the checks cannot follow traffic through the cloud's balancer from one Service to another"
	}
	return ""
}
