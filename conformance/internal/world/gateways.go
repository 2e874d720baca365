package world

import (
	"encoding/json"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// gateways fits a timeline's Gateways, which are written for the native controller, to the target's.
type gateways struct {
	controller string
	// ownAddresses means that the target gives each Gateway its addresses, and takes none that the spec asks for.
	ownAddresses bool
	recorder     *Recorder
}

func newGateways(job *runner.Job, recorder *Recorder) gateways {
	controller := (&history.History{Components: job.Components()}).GatewayController()
	return gateways{controller, !slices.Contains(job.Features, timeline.FeatureGatewayAddresses), recorder}
}

// fit returns any other object as it is.
func (g gateways) fit(object json.RawMessage) (json.RawMessage, error) {
	var o unstructured.Unstructured
	if err := o.UnmarshalJSON(object); err != nil || o.GroupVersionKind().Group != gatewayv1.GroupName {
		return object, err
	}
	spec, _ := o.Object["spec"].(map[string]any)
	if spec["controllerName"] == history.NativeGatewayController {
		spec["controllerName"] = g.controller
	}
	if g.ownAddresses {
		delete(spec, "addresses")
	}
	return o.MarshalJSON()
}

// reportedAddress returns the first address of the destination's family in its Gateway's status.
func (g gateways) reportedAddress(to timeline.Destination) (netip.AddrPort, error) {
	var gateway gatewayv1.Gateway
	for _, o := range slices.Backward(g.recorder.objects()) {
		if o.Kind == "Gateway" && o.Namespace == timeline.Namespace && o.Name == to.Service {
			_ = json.Unmarshal(o.Body, &gateway) // one that is deleted has no address
			break
		}
	}
	for _, reported := range gateway.Status.Addresses {
		if addr, err := netip.ParseAddr(reported.Value); err == nil && addr.Is6() == (to.Family == timeline.IPv6) {
			return netip.AddrPortFrom(addr, to.Port), nil
		}
	}
	return netip.AddrPort{}, runner.ErrNoAddress
}
