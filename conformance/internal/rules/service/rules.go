// Package service is the subject of Services, host ports and pods' own addresses: what a flow may see, from Kubernetes'
// semantics alone. The other subjects build on it, as a [Path] in front of the Services or as a [Filter] behind them.
package service

import (
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	serviceDocs   = "https://kubernetes.io/docs/concepts/services-networking/service/"
	proxyDocs     = "https://kubernetes.io/docs/reference/networking/virtual-ips/"
	specDocs      = "https://kubernetes.io/docs/reference/kubernetes-api/service-resources/service-v1/#ServiceSpec"
	sliceDocs     = "https://kubernetes.io/docs/concepts/services-networking/endpoint-slices/#conditions"
	networkModel  = "https://kubernetes.io/docs/concepts/services-networking/#the-kubernetes-network-model"
	sourceDocs    = "https://kubernetes.io/docs/tutorials/services/source-ip/"
	conntrackTest = "https://github.com/kubernetes/kubernetes/blob/master/test/e2e/network/conntrack.go"
	serviceTest   = "https://github.com/kubernetes/kubernetes/blob/master/test/e2e/network/service.go"
)

var (
	protocolsStayApart = &rules.Rule{
		ID: "protocols-stay-apart", Promise: timeline.Separation, Blames: timeline.ProxyRole, Source: serviceDocs + "#protocol-support",
		Text: "Traffic of one protocol reaches only the backends of a port that is declared for that protocol.",
	}
	onlyBackendsAnswer = &rules.Rule{
		ID: "only-backends-answer", Promise: timeline.Membership, Blames: timeline.ProxyRole, Source: sliceDocs,
		Text: "Traffic goes only to an endpoint that the Service's slices and traffic policies allow.",
	}
	removedBackendGetsNothingNew = &rules.Rule{
		ID: "removed-backend-gets-nothing-new", Promise: timeline.Convergence, Blames: timeline.ProxyRole, Source: sliceDocs,
		Text: "An endpoint that was removed, or is no longer ready, gets no new traffic.",
	}
	udpLeavesRemovedBackend = &rules.Rule{
		ID: "udp-leaves-removed-backend", Promise: timeline.Convergence, Blames: timeline.ProxyRole, Source: conntrackTest,
		Text: "A UDP flow leaves an endpoint that no longer serves, and reaches another if there is one.",
	}
	changesTakeEffect = &rules.Rule{
		ID: "changes-take-effect", Promise: timeline.Convergence, Blames: timeline.ProxyRole, Source: proxyDocs,
		Text: "Traffic shows each change of a Service or its slices by the deadline.",
	}
	proxyIsAtWork = &rules.Rule{
		ID: "proxy-is-at-work", Promise: timeline.Convergence, Blames: timeline.ProxyRole, Source: proxyDocs, Vital: true,
		Text: "A running proxy acts on a change to a Service, whatever rules it has left from before.",
	}
	newConnectionsSucceed = &rules.Rule{
		ID: "new-connections-succeed", Promise: timeline.Availability, Blames: timeline.ProxyRole, Source: proxyDocs,
		Text: "A new connection succeeds while a usable endpoint exists and nothing forbids it.",
	}
	everyBackendIsReached = &rules.Rule{
		ID: "every-backend-is-reached", Promise: timeline.Availability, Blames: timeline.ProxyRole, Source: serviceTest,
		Text: "New connections reach every ready endpoint.",
	}
	emptyServiceRefuses = &rules.Rule{
		ID: "empty-service-refuses", Promise: timeline.Availability, Blames: timeline.ProxyRole, Source: serviceTest,
		Text: "With the feature reject, a connection that nothing can serve is refused and not dropped.",
	}
	connectionSurvives = &rules.Rule{
		ID: "connection-survives", Promise: timeline.Continuity, Blames: timeline.ProxyRole, Source: sliceDocs,
		Text: "An open connection is not broken while its endpoint is serving.",
	}
	affinityHolds = &rules.Rule{
		ID: "affinity-holds", Promise: timeline.Affinity, Blames: timeline.ProxyRole, Source: proxyDocs + "#session-affinity",
		Text: "With ClientIP affinity, a client's connections go to one endpoint for as long as that is ready.",
	}
	sourceIsKept = &rules.Rule{
		ID: "source-is-kept", Promise: timeline.Source, Blames: timeline.ProxyRole, Source: sourceDocs,
		Text: "A backend sees the client's own address under the Local external policy, from pod to pod, and with the feature pod-source.",
	}
	answerComesFromService = &rules.Rule{
		ID: "answer-comes-from-service", Promise: timeline.Source, Blames: timeline.ProxyRole, Source: proxyDocs,
		Text: "An answer comes from the address and port that the request went to.",
	}
	sourceRangesHold = &rules.Rule{
		ID: "source-ranges-hold", Promise: timeline.Isolation, Blames: timeline.ProxyRole, Source: specDocs,
		Text: "A client outside loadBalancerSourceRanges reaches no endpoint by the load balancer's address.",
	}
	payloadIsIntact = &rules.Rule{
		ID: "payload-is-intact", Promise: timeline.Integrity, Blames: timeline.ProxyRole, Source: networkModel,
		Text: "A payload arrives with the bytes that were sent.",
	}
	healthCheckPasses = &rules.Rule{
		ID: "health-check-passes", Promise: timeline.Availability, Blames: timeline.ProxyRole, Source: specDocs,
		Text: "The health-check node port answers 200 on a node with a ready endpoint.",
	}
	healthCheckFails = &rules.Rule{
		ID: "health-check-fails", Promise: timeline.Membership, Blames: timeline.ProxyRole, Source: specDocs,
		Text: "The health-check node port does not answer 200 on a node without a ready endpoint.",
	}
	healthCheckCloses = &rules.Rule{
		ID: "health-check-closes", Promise: timeline.Convergence, Blames: timeline.ProxyRole, Source: specDocs,
		Text: "A health-check node port that its Service no longer has is closed.",
	}
	connectionEndArrives = &rules.Rule{
		ID: "connection-end-arrives", Promise: timeline.Continuity, Blames: timeline.ProxyRole, Source: proxyDocs,
		Text: "A close, a half-close or a reset from either end of a connection reaches the other.",
	}
	straysDoNoHarm = &rules.Rule{
		ID: "stray-segments-do-no-harm", Promise: timeline.Continuity, Blames: timeline.ProxyRole, Source: conntrackTest,
		Text: "A segment that is repeated, late or outside the window does not break its connection.",
	}
	bystandersDoNotNotice = &rules.Rule{
		ID: "bystanders-do-not-notice", Promise: timeline.Availability, Blames: timeline.ProxyRole, Source: networkModel,
		Text: "Traffic from a pod to another pod, to its node or out of the cluster, which goes to no Service, arrives once and unchanged.",
	}
	proxiedAddressIsLeftAlone = &rules.Rule{
		ID: "proxied-address-is-left-alone", Promise: timeline.Membership, Blames: timeline.ProxyRole, Source: serviceDocs + "#load-balancer-ip-mode",
		Text: "A node does not serve the address of a load balancer whose ipMode is Proxy.",
	}
	proxyReportsItsHealth = &rules.Rule{
		ID: "proxy-reports-its-health", Promise: timeline.Availability, Blames: timeline.ProxyRole, Source: proxyDocs + "#external-traffic-policy",
		Text: "With the feature proxy-health, the proxy's health port answers 200, unless its node is about to be deleted.",
	}
	idleFlowSurvives = &rules.Rule{
		ID: "idle-flow-survives", Promise: timeline.Continuity, Blames: timeline.ProxyRole,
		Text: "A TCP connection that has been silent, or a UDP flow that has been for up to 25 seconds, goes on with its endpoint, whichever end speaks first.",
	}
	deliveredOnce = &rules.Rule{
		ID: "delivered-once", Promise: timeline.Integrity, Blames: timeline.ProxyRole,
		Text: "No request and no answer is delivered twice.",
	}
	sharesAreEven = &rules.Rule{
		ID: "shares-are-even", Promise: timeline.Availability, Blames: timeline.ProxyRole,
		Text: "No ready endpoint gets under a third, or over twice, its share of the new connections.",
	}
	rulesComeBack = &rules.Rule{
		ID: "rules-come-back", Promise: timeline.Convergence, Blames: timeline.ProxyRole,
		Text: "After a node's rules were flushed, or it was rebooted, its Services work again by the deadline.",
	}
	udpFlowStays = &rules.Rule{
		ID: "udp-flow-stays", Promise: timeline.Continuity, Blames: timeline.ProxyRole,
		Text: "A UDP flow keeps its endpoint, and loses no datagram, for as long as that endpoint takes new traffic.",
	}
	connectionOutlivesEndpoint = &rules.Rule{
		ID: "connection-outlives-endpoint", Promise: timeline.Continuity, Blames: timeline.ProxyRole,
		Text: "An open connection stays on a terminating endpoint that no longer serves and, with the feature tcp-drain, on one that was removed.",
	}
	servesWhileDown = &rules.Rule{
		ID: "serves-while-proxy-is-down", Promise: timeline.Availability, Blames: timeline.ProxyRole,
		Text: "New connections succeed while the component on their node is not running.",
	}
	flowsSurviveWhileDown = &rules.Rule{
		ID: "flows-survive-while-proxy-is-down", Promise: timeline.Continuity, Blames: timeline.ProxyRole,
		Text: "Open flows go on while the component on their node is not running.",
	}
	restartRefusesNothing = &rules.Rule{
		ID: "restart-refuses-nothing", Promise: timeline.Availability, Blames: timeline.ProxyRole,
		Text: "No new connection fails while a component starts again or is replaced.",
	}
	restartLosesNothing = &rules.Rule{
		ID: "restart-loses-nothing", Promise: timeline.Continuity, Blames: timeline.ProxyRole,
		Text: "No open flow loses a packet while a component starts again or is replaced.",
	}
	rollbackKeepsServices = &rules.Rule{
		ID: "rollback-keeps-services", Promise: timeline.Availability, Blames: timeline.ProxyRole,
		Text: "With the feature protocol-downgrade, a Service that was made on the newer build takes new connections through a rollback.",
	}
	rollbackKeepsFlows = &rules.Rule{
		ID: "rollback-keeps-flows", Promise: timeline.Continuity, Blames: timeline.ProxyRole,
		Text: "With the feature protocol-downgrade, the open flows of a Service that was made on the newer build go on through a rollback.",
	}
	rollbackKeepsSources = &rules.Rule{
		ID: "rollback-keeps-sources", Promise: timeline.Source, Blames: timeline.ProxyRole,
		Text: "With the feature protocol-downgrade, the flows of a Service that was made on the newer build keep their addresses through a rollback.",
	}
	malformedIsDropped = &rules.Rule{
		ID: "malformed-is-dropped", Promise: timeline.Integrity, Blames: timeline.ProxyRole,
		Text: "A malformed packet reaches no backend.",
	}
)

// Rules lists the subject's.
func Rules() []*rules.Rule {
	return []*rules.Rule{
		protocolsStayApart, onlyBackendsAnswer, removedBackendGetsNothingNew, udpLeavesRemovedBackend, changesTakeEffect, proxyIsAtWork,
		newConnectionsSucceed, everyBackendIsReached, emptyServiceRefuses, connectionSurvives, affinityHolds,
		sourceIsKept, answerComesFromService, sourceRangesHold, payloadIsIntact, healthCheckPasses,
		healthCheckFails, healthCheckCloses, udpFlowStays, connectionOutlivesEndpoint, servesWhileDown,
		flowsSurviveWhileDown, restartRefusesNothing, restartLosesNothing,
		rollbackKeepsServices, rollbackKeepsFlows, rollbackKeepsSources, malformedIsDropped,
		connectionEndArrives, straysDoNoHarm, bystandersDoNotNotice, proxiedAddressIsLeftAlone, proxyReportsItsHealth,
		idleFlowSurvives, deliveredOnce, sharesAreEven, rulesComeBack,
	}
}
