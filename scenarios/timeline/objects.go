package timeline

// Namespace holds the pods, Services and slices that a timeline names, unless they say otherwise.
const Namespace = "default"

// Protocol is a transport protocol, spelled as Kubernetes does.
type Protocol string

// The protocols.
const (
	TCP  Protocol = "TCP"
	UDP  Protocol = "UDP"
	SCTP Protocol = "SCTP"
)

// Family is an address family, spelled as Kubernetes does.
type Family string

// The families.
const (
	IPv4 Family = "IPv4"
	IPv6 Family = "IPv6"
)

// Pod is a client, a backend or both. It listens on every protocol of every
// port that its timeline mentions, so that misdelivery is seen.
type Pod struct {
	Name string `json:"name"`
	Node string `json:"node"`
	// Namespace is empty for the default. Pods of all namespaces share one space of names.
	Namespace string            `json:"namespace,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	// Ports are those that its container declares, by whose names a policy can refer to them.
	Ports []Port `json:"ports,omitempty"`
	// AddressOf names a killed pod of the same node, whose addresses this one takes.
	AddressOf string `json:"addressOf,omitempty"`
	// HostNetwork puts the pod in its node's namespace, where it listens only
	// on the ports of the slices that list it.
	HostNetwork bool       `json:"hostNetwork,omitempty"`
	HostPorts   []HostPort `json:"hostPorts,omitempty"`
	// MTU narrows the last hop to the pod. Zero leaves it at 1500.
	MTU int `json:"mtu,omitempty"`
}

// HostPort publishes a pod's port on its node.
type HostPort struct {
	Protocol   Protocol `json:"protocol"`
	Port       uint16   `json:"port"`
	TargetPort uint16   `json:"targetPort"`
	// Address is the host IP. Empty means all of the node's.
	Address NodeAddress `json:"address,omitempty"`
	Family  Family      `json:"family,omitempty"`
}

// NodeAddress picks one of a node's addresses.
type NodeAddress string

// A node's addresses. Only the primary one is in its Node object.
const (
	Primary   NodeAddress = "primary"
	Secondary NodeAddress = "secondary"
	Loopback  NodeAddress = "loopback"
	// Next is the secondary address, as the one that the Node object lists after the trouble [NewAddress]. Until then it need not answer.
	Next NodeAddress = "next"
)

// Exposure is a way to reach backends. The first three are also the types of a Service.
type Exposure string

// The exposures.
const (
	ClusterIP    Exposure = "ClusterIP"
	NodePort     Exposure = "NodePort"
	LoadBalancer Exposure = "LoadBalancer"
	ExternalIP   Exposure = "ExternalIP"
	HealthCheck  Exposure = "HealthCheck"
	OnHost       Exposure = "HostPort"
	// Gateway is the address of the Gateway that Destination.Service names. The Gateway
	// is in the default namespace, and asks for $(address.NAME.IPv4) or $(address.NAME.IPv6).
	Gateway Exposure = "Gateway"
	// Direct is a pod's own address.
	Direct Exposure = "Pod"
	// ExternalName is only a type of Service, which has no address.
	ExternalName Exposure = "ExternalName"
)

// Service is a Kubernetes Service without a selector. Its addresses and node
// ports go with its name, so that they are the same after it is recreated.
type Service struct {
	Name string `json:"name"`
	// Namespace is empty for the default. Services of all namespaces share one space of names.
	Namespace string   `json:"namespace,omitempty"`
	Type      Exposure `json:"type"`
	Families  []Family `json:"families"`
	Ports     []Port   `json:"ports"`
	// AddressOf names a deleted Service, whose addresses this one takes.
	AddressOf  string `json:"addressOf,omitempty"`
	ExternalIP bool   `json:"externalIP,omitempty"`
	// SharesWith names another Service, whose external IPs and load balancer addresses this one has too.
	SharesWith string `json:"sharesWith,omitempty"`
	// ProxyMode gives its load balancer the ipMode Proxy, and NoNodePorts turns allocateLoadBalancerNodePorts off.
	ProxyMode   bool `json:"proxyMode,omitempty"`
	NoNodePorts bool `json:"noNodePorts,omitempty"`
	// PublishNotReady is publishNotReadyAddresses. What proxies follow are the conditions of its endpoints.
	PublishNotReady bool `json:"publishNotReady,omitempty"`
	// Internal asks a cloud for an internal load balancer.
	Internal bool `json:"internal,omitempty"`
	// SourceRanges names the hosts that may use the load balancer's address. Empty allows all.
	SourceRanges []string `json:"sourceRanges,omitempty"`
	// RangeFamily, if set, leaves out the source ranges of the other family.
	RangeFamily Family `json:"rangeFamily,omitempty"`
	// Distribution is the Service's trafficDistribution. What proxies follow are the hints of its endpoints.
	Distribution  Distribution `json:"distribution,omitempty"`
	InternalLocal bool         `json:"internalLocal,omitempty"`
	ExternalLocal bool         `json:"externalLocal,omitempty"`
	// Affinity is the timeout of ClientIP affinity, in whole seconds. Zero turns it off.
	Affinity Duration          `json:"affinity,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
}

// Distribution is a value of trafficDistribution.
type Distribution string

// The distributions. SameZone has the older of its two names, which every release takes, and PreferSameZone the newer.
const (
	SameZone       Distribution = "PreferClose"
	PreferSameZone Distribution = "PreferSameZone"
	SameNode       Distribution = "PreferSameNode"
)

// Port is a port of a Service or of a slice. The two are paired by name and protocol.
type Port struct {
	Name     string   `json:"name,omitempty"`
	Protocol Protocol `json:"protocol"`
	Port     uint16   `json:"port"`
	// NodePort chooses that of a Service's port. Zero leaves it to the testbed.
	NodePort uint16 `json:"nodePort,omitempty"`
}

// Slice is an EndpointSlice.
type Slice struct {
	Name      string     `json:"name"`
	Namespace string     `json:"namespace,omitempty"`
	Service   string     `json:"service"`
	Family    Family     `json:"family"`
	Ports     []Port     `json:"ports"`
	Endpoints []Endpoint `json:"endpoints,omitempty"`
}

// Endpoint is a pod in a slice.
type Endpoint struct {
	Pod   string `json:"pod"`
	State State  `json:"state"`
	// ForZone and ForNode are its topology hints.
	ForZone string `json:"forZone,omitempty"`
	ForNode string `json:"forNode,omitempty"`
}

// State stands for an endpoint's three conditions.
type State string

// The states.
const (
	Ready   State = "ready"
	Unready State = "unready"
	// Terminating is not ready, but still serving.
	Terminating State = "terminating"
	// Stopping is terminating, and no longer serving.
	Stopping State = "stopping"
	// Unstated leaves the conditions out, which Kubernetes reads as ready.
	Unstated State = "unstated"
	// Published and PublishedStopping are Unready and Stopping under publishNotReadyAddresses: ready, but not serving.
	Published         State = "published"
	PublishedStopping State = "published-stopping"
)
