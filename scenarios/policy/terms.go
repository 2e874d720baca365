package policy

import "github.com/throughline/throughline/scenarios"

var (
	// web and dns are ports of pods, where those of Services lead.
	web, dns = scenarios.TCP(8080), scenarios.UDP(8053)
	// few is enough held flows where there is no backend to choose.
	few = scenarios.Count(1)

	networkPolicies = scenarios.Resource("networkpolicies")
	sharedPolicies  = scenarios.Resource("sharedpolicies")
	addressSets     = scenarios.Resource("addresssets")
	pods            = scenarios.Resource("pods")
)
