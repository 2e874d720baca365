// Package gateway is the subject of the Gateway API: where a Gateway sends traffic, and what the status of its objects says.
package gateway

import (
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	specDocs  = "https://gateway-api.sigs.k8s.io/reference/spec/"
	grantDocs = "https://gateway-api.sigs.k8s.io/api-types/referencegrant/"
)

var (
	requestsFollowRoutes = &rules.Rule{
		ID: "requests-follow-routes", Promise: timeline.Membership, Blames: timeline.GatewayRole, Source: specDocs + "#httprouterule",
		Text: "A request goes to a backend of the rule that matches it best, and to no other.",
	}
	requestsAreServed = &rules.Rule{
		ID: "requests-are-served", Promise: timeline.Availability, Blames: timeline.GatewayRole, Source: specDocs + "#httprouterule",
		Text: "A request that a rule with a usable backend matches is answered by that backend.",
	}
	routeChangesTakeEffect = &rules.Rule{
		ID: "route-changes-take-effect", Promise: timeline.Convergence, Blames: timeline.GatewayRole, Source: specDocs + "#httprouterule",
		Text: "A request that no rule or no valid backend serves gets the status that the specification gives, and reaches no former backend.",
	}
	grantsAreNeeded = &rules.Rule{
		ID: "grants-are-needed", Promise: timeline.Isolation, Blames: timeline.GatewayRole, Source: grantDocs,
		Text: "A route reaches a backend in another namespace, and a listener shows a certificate from one, only while a ReferenceGrant permits that.",
	}
	certificateIsCurrent = &rules.Rule{
		ID: "certificate-is-current", Promise: timeline.Convergence, Blames: timeline.GatewayRole, Source: specDocs + "#listenertlsconfig",
		Text: "A new TLS connection is shown the certificate that its listener's Secret has now, or its backend's if the listener passes TLS through.",
	}
	listenersStayApart = &rules.Rule{
		ID: "listeners-stay-apart", Promise: timeline.Separation, Blames: timeline.GatewayRole, Source: specDocs + "#listener",
		Text: "The TCP and UDP listeners of one port keep their backends apart.",
	}
	weightsAreKept = &rules.Rule{
		ID: "weights-are-kept", Promise: timeline.Membership, Blames: timeline.GatewayRole, Source: specDocs + "#backendref",
		Text: "No backend gets more traffic than its weight gives it, and no less fails than the weights of invalid backends say.",
	}
	weightsAreServed = &rules.Rule{
		ID: "weights-are-served", Promise: timeline.Availability, Blames: timeline.GatewayRole, Source: specDocs + "#backendref",
		Text: "No backend gets less traffic than its weight gives it.",
	}
	statusIsTrue = &rules.Rule{
		ID: "gateway-status-is-true", Promise: timeline.Convergence, Blames: timeline.GatewayRole, Source: specDocs + "#gatewaystatus",
		Text: "The conditions, addresses and counts of GatewayClasses, Gateways and routes are right by the deadline.",
	}
	denialTellsNothing = &rules.Rule{
		ID: "denial-tells-nothing", Promise: timeline.Isolation, Blames: timeline.GatewayRole, Source: grantDocs,
		Text: "A route's status does not tell what a namespace holds that has granted it nothing.",
	}
	gatewayIsAtWork = &rules.Rule{
		ID: "gateway-is-at-work", Promise: timeline.Convergence, Blames: timeline.GatewayRole, Source: specDocs + "#gateway", Vital: true,
		Text: "A running Gateway controller acts on changes to routes, grants, Services and slices.",
	}
	requestConnectionSurvives = &rules.Rule{
		ID: "http-connection-survives", Promise: timeline.Continuity, Blames: timeline.GatewayRole,
		Text: "An open HTTP connection is not broken while its listener stays.",
	}
	startsWithRoutes = &rules.Rule{
		ID: "gateway-starts-with-its-routes", Promise: timeline.Availability, Blames: timeline.GatewayRole,
		Text: "A Gateway that has started again answers no request before it has its routes.",
	}
	writesAreNeeded = &rules.Rule{
		ID: "gateway-writes-are-needed", Promise: timeline.Economy, Blames: timeline.GatewayRole,
		Text: "The native Gateway controller writes nothing without a change, and leaves no Service or slice of a Gateway that is gone.",
	}
)

// Rules lists the subject's.
func Rules() []*rules.Rule {
	return []*rules.Rule{
		requestsFollowRoutes, requestsAreServed, routeChangesTakeEffect, grantsAreNeeded, certificateIsCurrent, listenersStayApart,
		weightsAreKept, weightsAreServed, statusIsTrue, denialTellsNothing, gatewayIsAtWork,
		requestConnectionSurvives, startsWithRoutes, writesAreNeeded,
	}
}
