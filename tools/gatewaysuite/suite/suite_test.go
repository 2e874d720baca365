// Package suite is the Gateway API's conformance suite, for the cluster in $KUBECONFIG. It tests every feature that the GatewayClass reports.
package suite

import (
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	confv1 "sigs.k8s.io/gateway-api/conformance/apis/v1"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"

	"github.com/throughline/throughline/topology/network"
)

func TestConformance(t *testing.T) {
	const home = "https://github.com/throughline/throughline"
	options := conformance.DefaultOptions(t)
	options.Implementation = confv1.Implementation{Organization: "throughline", Project: "throughline", URL: home, Version: "development", Contact: []string{home + "/issues"}}
	options.ConformanceProfiles = []suite.ConformanceProfileName{
		suite.GatewayHTTPConformanceProfileName, suite.GatewayTLSConformanceProfileName, suite.GatewayTCPConformanceProfileName, suite.GatewayUDPConformanceProfileName,
	}
	address := func(r network.Range) []gatewayv1.GatewaySpecAddress {
		return []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: r.Addr(0, 1).String()}}
	}
	options.UsableNetworkAddresses, options.UnusableNetworkAddresses = address(network.ExternalIPs), address(network.LoadBalancers)
	options.CleanupBaseResources = false // they end with the cluster
	conformance.RunConformanceWithOptions(t, options)
}
