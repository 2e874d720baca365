package main

// row has scenarios separated by spaces or, after "!", the reason why there is none.
type row struct{ tests, scenarios string }

const (
	apiOnly        = "!They test the API server, and no proxy."
	controllerOnly = "!They test Kubernetes' endpoint controllers, whose part the testbed plays."
)

var suites = []struct {
	title string
	rows  []row
}{
	{"Services", []row{
		{"a basic endpoint from pods; up and down services", "service/cluster-ip service/selector slices/backend-replaced service/delete-and-recreate"},
		{"multiport endpoints", "service/named-ports udp/two-ports"},
		{"a basic SCTP service", "protocol/three-protocols"},
		{"hairpin", "service/hairpin"},
		{"preserve source pod IP", "service/cluster-ip"},
		{"the four changes of type to and from ExternalName", "service/external-name"},
		{"PublishNotReadyAddresses is true; endpoints for unready pods", "service/publish-not-ready udp/publish-not-ready"},
		{"PublishNotReadyAddresses is false", "slices/unready slices/terminating"},
		{"a functioning NodePort service", "service/node-port"},
		{"NodePort on the same port number but different protocols", "service/change-type protocol/tcp-and-udp-on-one-port"},
		{"same port and different protocols", "protocol/tcp-and-udp-on-one-port protocol/drop-tcp protocol/drop-udp"},
		{"same port and different protocol, on Type LoadBalancer", "protocol/load-balancer-protocols"},
		{"ExternalIP that is not assigned to a node", "service/external-ip"},
		{"rejected when no endpoints exist; rejected for evicted pods", "service/no-backend"},
		{"adding or deleting ports", "service/add-and-remove-port"},
		{"session affinity, for clusterIP and NodePort", "service/affinity service/affinity-everywhere"},
		{"switch session affinity, for both", "service/switch-affinity"},
		{"session affinity timeout, for both", "service/affinity-timeout"},
		{"health check node port with only terminating endpoints", "service/health-check"},
		{"the four fallbacks to terminating endpoints", "slices/terminating slices/terminating-local slices/terminating-everywhere"},
		{"the three of internalTrafficPolicy=Local", "service/internal-local service/host-network service/node-client"},
		{"service.kubernetes.io/service-proxy-name", "service/other-proxy"},
		{"service.kubernetes.io/headless", "!The label is on the EndpointSlices of a Service without a virtual address. On any other, the checks allow a proxy to serve it or not."},
		{"after restarting apiserver", "service/api-outage slices/relist"},
		{"after restarting kube-proxy", "restart/graceful restart/crash"},
		{"after the service has been recreated", "service/delete-and-recreate udp/service-recreated"},
		{"NodePort out-of-range; NodePort collisions; release NodePorts on delete", apiOnly},
		{"status lifecycle; delete a collection; listing all namespaces; secure master service; lifecycle of an Endpoint", apiOnly},
		{"endpoints latency", "!No verdict rests on latency. `throughline measure` reports how long a change takes."},
		{"a standard-tier load balancer on GCE", "!It tests one cloud."},
	}},
	{"Conntrack", []row{
		{"UDP when the server pod cycles, for a ClusterIP service", "udp/backend-removed udp/backend-stops-serving udp/client-port-reused"},
		{"UDP when the server pod cycles, for a NodePort service", "udp/backend-removed-node-port"},
		{"UDP when initial unready endpoints get ready", "udp/scale-from-zero slices/unready"},
		{"INVALID conntrack entries", "connection/strays connection/strays-at-node-port"},
	}},
	{"Dual stack and topology", []row{
		{"pod-Service and node-Service, over HTTP, UDP and SCTP", "service/dual-stack service/node-client-ipv6 protocol/three-protocols-ipv6"},
		{"endpoint-Service; endpoints using hostNetwork", "service/hairpin-ipv6 service/host-network-ipv6"},
		{"large requests", "packet/fragments-ipv6 connection/bulk"},
		{"client IP based session affinity", "service/affinity-ipv6"},
		{"update endpoints", "slices/backend-replaced-ipv6"},
		{"create a service with each choice of families; the addresses of pods and nodes", apiOnly},
		{"Topology Hints distribute endpoints evenly", controllerOnly},
	}},
}
