package timeline

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Feature is behaviour beyond the core, which is IPv4 ClusterIP and NodePort
// over TCP and UDP. A target declares the features that it has.
type Feature string

// The features. About describes each. Those that a Gateway may add to its core have the Gateway API's own names.
const (
	FeatureAffinity            Feature = "affinity"
	FeatureAffinityTimeout     Feature = "affinity-timeout"
	FeatureAnySourcePort       Feature = "any-source-port"
	FeatureExternalIPs         Feature = "external-ips"
	FeatureExternalPolicy      Feature = "external-policy"
	FeatureFirewall            Feature = "firewall"
	FeatureFragmentOrder       Feature = "fragment-order"
	FeatureFragments           Feature = "fragments"
	FeatureGateway             Feature = "gateway"
	FeatureGatewayAddresses    Feature = "GatewayStaticAddresses"
	FeatureGatewayMethods      Feature = "HTTPRouteMethodMatching"
	FeatureGatewayPorts        Feature = "HTTPRouteParentRefPort"
	FeatureGatewayQueries      Feature = "HTTPRouteQueryParamMatching"
	FeatureGatewayTCP          Feature = "TCPRoute"
	FeatureGatewayTLS          Feature = "TLSRoute"
	FeatureGatewayTLSTerminate Feature = "TLSRouteModeTerminate"
	FeatureGatewayUDP          Feature = "UDPRoute"
	FeatureHairpin             Feature = "hairpin"
	FeatureHealthCheck         Feature = "health-check"
	FeatureHostNetwork         Feature = "host-network"
	FeatureHostPort            Feature = "host-port"
	FeatureICMPErrors          Feature = "icmp-errors"
	FeatureInspect             Feature = "inspect"
	FeatureInternalPolicy      Feature = "internal-policy"
	FeatureIPOptions           Feature = "ip-options"
	FeatureIPv6                Feature = "ipv6"
	FeatureLoadBalancer        Feature = "load-balancer"
	FeatureMembers             Feature = "members"
	FeatureNodeClients         Feature = "node-clients"
	FeatureNodePortLoopback    Feature = "nodeport-loopback"
	FeatureNodePortSecondary   Feature = "nodeport-secondary"
	FeaturePodSource           Feature = "pod-source"
	FeaturePolicy              Feature = "policy"
	FeaturePolicyClient        Feature = "policy-client"
	FeaturePolicyEndPort       Feature = "policy-end-port"
	FeaturePolicyHairpin       Feature = "policy-hairpin"
	FeaturePolicyPodBlocks     Feature = "policy-pod-blocks"
	FeaturePolicyRevoke        Feature = "policy-revoke"
	FeatureProtocolDowngrade   Feature = "protocol-downgrade"
	FeatureProxyHealth         Feature = "proxy-health"
	FeatureRangesByFamily      Feature = "ranges-by-family"
	FeatureReject              Feature = "reject"
	FeatureSCTP                Feature = "sctp"
	FeatureSocketBalancing     Feature = "socket-balancing"
	FeatureSourceRanges        Feature = "source-ranges"
	FeatureTCPDrain            Feature = "tcp-drain"
	FeatureTerminating         Feature = "terminating"
	FeatureTopologyNode        Feature = "topology-node"
	FeatureTopologyZone        Feature = "topology-zone"
	FeatureUDPTracking         Feature = "udp-tracking"
)

type featureInfo struct {
	about    string
	optional bool
}

var features = map[Feature]featureInfo{
	FeatureAffinity:            {about: "ClientIP session affinity."},
	FeatureAffinityTimeout:     {about: "Affinity ends once a client has been idle for the Service's timeout.", optional: true},
	FeatureAnySourcePort:       {about: "A socket may have any source port: a node port's number, or that of another connection which ends at the same backend.", optional: true},
	FeatureExternalIPs:         {about: "A Service's external IPs."},
	FeatureExternalPolicy:      {about: "externalTrafficPolicy: Local, which keeps the client's address."},
	FeatureFirewall:            {about: "Services work on a node whose firewall drops what conntrack finds invalid.", optional: true},
	FeatureFragmentOrder:       {about: "A datagram's fragments may come in any order.", optional: true},
	FeatureFragments:           {about: "Fragmented datagrams, in both directions."},
	FeatureGateway:             {about: "The core of the Gateway API: HTTP and HTTPS listeners, HTTPRoutes and ReferenceGrants.", optional: true},
	FeatureGatewayAddresses:    {about: "A Gateway takes the addresses that its spec asks for. Without this, flows go to those in its status.", optional: true},
	FeatureGatewayMethods:      {about: "An HTTPRoute matches by method.", optional: true},
	FeatureGatewayPorts:        {about: "An HTTPRoute attaches to the listeners of one port.", optional: true},
	FeatureGatewayQueries:      {about: "An HTTPRoute matches by a parameter of the query.", optional: true},
	FeatureGatewayTLS:          {about: "TLSRoutes, on listeners that pass TLS through.", optional: true},
	FeatureGatewayTLSTerminate: {about: "TLSRoutes, on listeners that end TLS.", optional: true},
	FeatureGatewayTCP:          {about: "TCPRoutes.", optional: true},
	FeatureGatewayUDP:          {about: "UDPRoutes.", optional: true},
	FeatureHairpin:             {about: "A backend reaches itself through its Service."},
	FeatureHealthCheck:         {about: "The health-check node port of a Local LoadBalancer."},
	FeatureHostNetwork:         {about: "Backends in a node's own namespace."},
	FeatureHostPort:            {about: "Pods' host ports, which in many clusters are the CNI plugin's job.", optional: true},
	FeatureICMPErrors:          {about: "ICMP errors from behind the Service reach the client, as path MTU discovery needs."},
	FeatureInspect:             {about: "Inspection hooks, for leak and capacity checks.", optional: true},
	FeatureInternalPolicy:      {about: "internalTrafficPolicy: Local."},
	FeatureIPOptions:           {about: "IPv4 options and IPv6 extension headers.", optional: true},
	FeatureIPv6:                {about: "IPv6 and dual-stack Services."},
	FeatureLoadBalancer:        {about: "The ingress addresses of a LoadBalancer."},
	FeatureMembers:             {about: "NetworkServices, whose members become sharded EndpointSlices.", optional: true},
	FeatureNodeClients:         {about: "Clients in a node's own namespace."},
	FeatureNodePortLoopback:    {about: "Node ports and host ports answer on 127.0.0.1.", optional: true},
	FeatureNodePortSecondary:   {about: "Node ports and host ports answer on addresses that the Node object does not list.", optional: true},
	FeaturePodSource:           {about: "A backend sees the address of a pod that used its ClusterIP, hairpin aside.", optional: true},
	FeaturePolicy:              {about: "NetworkPolicies.", optional: true},
	FeaturePolicyClient:        {about: "A policy sees the real client of a node port or load balancer, if the node of entry has the client or the backend.", optional: true},
	FeaturePolicyEndPort:       {about: "A policy's endPort makes a range. Without this, the rule may hold for its first port alone.", optional: true},
	FeaturePolicyHairpin:       {about: "No policy keeps a backend from reaching itself through its Service.", optional: true},
	FeaturePolicyPodBlocks:     {about: "A policy's ipBlock also matches the addresses of pods and nodes.", optional: true},
	FeaturePolicyRevoke:        {about: "A policy that comes to forbid an open flow ends it.", optional: true},
	FeatureProtocolDowngrade:   {about: "A Service made on the newer build keeps working after a downgrade.", optional: true},
	FeatureProxyHealth:         {about: "The proxy answers /healthz on port 10256, with 503 once its node is about to be deleted.", optional: true},
	FeatureRangesByFamily:      {about: "A family for which a Service lists no source range is open to all.", optional: true},
	FeatureReject:              {about: "A Service with no backend refuses connections instead of dropping them.", optional: true},
	FeatureSCTP:                {about: "SCTP.", optional: true},
	FeatureSocketBalancing:     {about: "A backend is chosen when a socket connects, so a UDP socket that connected before its Service's port existed may stay untranslated.", optional: true},
	FeatureSourceRanges:        {about: "loadBalancerSourceRanges."},
	FeatureTCPDrain:            {about: "A held connection outlives its backend's removal from the Service.", optional: true},
	FeatureTerminating:         {about: "Serving, terminating endpoints take new connections when none is ready."},
	FeatureTopologyNode:        {about: "Endpoints' hints for nodes, as trafficDistribution: PreferSameNode gives them, are followed.", optional: true},
	FeatureTopologyZone:        {about: "Endpoints' hints for zones, as trafficDistribution: PreferSameZone gives them, are followed.", optional: true},
	FeatureUDPTracking:         {about: "While a Service changes, the cluster's unconnected UDP sockets keep their backends.", optional: true},
}

// Features lists every feature, sorted.
func Features() []Feature { return slices.Sorted(maps.Keys(features)) }

// About describes the feature. It is empty for an unknown one.
func (f Feature) About() string { return features[f].about }

// Optional reports whether Kubernetes leaves the feature to the implementation.
func (f Feature) Optional() bool { return features[f].optional }

// unfragmented is the largest UDP payload that fits a 1500-byte packet in both families.
const unfragmented = 1452

// Needs lists, sorted, the features without which the timeline cannot be judged.
func (t *Timeline) Needs() []Feature {
	n := needs{set: map[Feature]bool{}, backends: map[[2]string]bool{}}
	for _, f := range t.Requires {
		n.set[f] = true
	}
	for _, c := range t.Controllers {
		n.set[Feature(c)] = true
	}
	for a := range t.Actions() {
		n.action(a)
		n.ofCloud(t, a)
	}
	for a := range t.Actions() {
		for _, f := range a.StartFlows {
			n.flow(f)
			n.when(slices.Contains(t.Nodes, f.From), FeatureNodeClients)
		}
	}
	return slices.Sorted(maps.Keys(n.set))
}

type needs struct {
	set      map[Feature]bool
	backends map[[2]string]bool // Service and pod
}

func (n needs) when(condition bool, f Feature) {
	if condition {
		n.set[f] = true
	}
}

func (n needs) action(a Action) {
	n.when(a.ClosePod != "", FeatureICMPErrors)
	n.when(a.Inspect != nil, FeatureInspect)
	n.when(a.Firewall != "", FeatureFirewall)
	n.ofGatewayObject(a.Apply)
	n.ofAppliedService(a.Apply)
	if p := a.AddPod; p != nil {
		n.when(p.HostNetwork, FeatureHostNetwork)
		n.when(len(p.HostPorts) > 0, FeatureHostPort)
		n.when(p.MTU > 0, FeatureICMPErrors)
		n.when(slices.ContainsFunc(p.HostPorts, func(h HostPort) bool { return h.Family == IPv6 }), FeatureIPv6)
	}
	if s := a.PutService; s != nil {
		n.when(slices.Contains(s.Families, IPv6), FeatureIPv6)
		n.when(s.Affinity > 0, FeatureAffinity)
		n.when(s.InternalLocal, FeatureInternalPolicy)
		n.when(s.ExternalLocal, FeatureExternalPolicy)
		n.when(len(s.SourceRanges) > 0, FeatureSourceRanges)
	}
	if s := a.PutSlice; s != nil {
		n.when(s.Family == IPv6, FeatureIPv6)
		for _, e := range s.Endpoints {
			n.backends[[2]string{s.Service, e.Pod}] = true
			n.when(e.State == Terminating, FeatureTerminating)
		}
	}
}

func (n needs) flow(f Flow) {
	n.when(f.To.Family == IPv6, FeatureIPv6)
	n.when(f.To.Protocol == SCTP, FeatureSCTP)
	n.when(f.To.Via == LoadBalancer, FeatureLoadBalancer)
	n.when(f.To.Via == Gateway && f.To.Protocol == TCP && f.HTTP == nil && f.ServerName == "", FeatureGatewayTCP)
	n.when(f.To.Via == Gateway && f.To.Protocol == UDP, FeatureGatewayUDP)
	n.when(f.To.Via == ExternalIP, FeatureExternalIPs)
	n.when(f.To.Via == HealthCheck && f.To.Service != "", FeatureHealthCheck)
	n.when(f.To.Via == HealthCheck && f.To.Service == "", FeatureProxyHealth)
	n.when(f.To.Address == Loopback, FeatureNodePortLoopback)
	n.when((f.To.Via == NodePort || f.To.Via == OnHost) && f.To.Address == Secondary, FeatureNodePortSecondary)
	n.when(f.Options, FeatureIPOptions)
	n.when(f.Reordered, FeatureFragmentOrder)
	n.when(f.To.Protocol == UDP && len(f.Sizes) > 0 && slices.Max(f.Sizes) > unfragmented, FeatureFragments)
	n.when(n.backends[[2]string{f.To.Service, f.From}], FeatureHairpin)
}

func (n needs) ofAppliedService(object json.RawMessage) {
	var s struct {
		Kind string
		Spec struct {
			SessionAffinity, InternalTrafficPolicy, ExternalTrafficPolicy string
			LoadBalancerSourceRanges                                      []string
		}
	}
	if !bytes.Contains(object, []byte(`"Service"`)) || json.Unmarshal(object, &s) != nil || s.Kind != "Service" {
		return
	}
	n.when(s.Spec.SessionAffinity == "ClientIP", FeatureAffinity)
	n.when(s.Spec.InternalTrafficPolicy == "Local", FeatureInternalPolicy)
	n.when(s.Spec.ExternalTrafficPolicy == "Local", FeatureExternalPolicy)
	n.when(len(s.Spec.LoadBalancerSourceRanges) > 0, FeatureSourceRanges)
}
