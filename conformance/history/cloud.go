package history

import "github.com/throughline/throughline/scenarios/timeline"

// Each version of each of the cloud's load balancers is an [Object] of this
// version and kind, whose body is a [Balancer].
const (
	BalancerVersion = "cloud.throughline.test/v1"
	BalancerKind    = "Balancer"
)

const (
	// CloudHost is where the controller runs. Its faults are Stopped while the
	// controller is down, and Disconnected while the cloud lets no change through.
	CloudHost = timeline.CloudHost
	// NodeHealthPort takes connections on every node. It is the health check of Services with the Cluster policy.
	NodeHealthPort = 10250
)

// Cloud is what the controller of a timeline with a cloud did.
type Cloud struct {
	// Strategy is "gke" or "steady".
	Strategy string `json:"strategy"`
	// Operations are in order of their start.
	Operations []Operation `json:"operations,omitempty"`
	// Missed are the deadlines by which the balancers had not come to rest.
	Missed []Time `json:"missed,omitempty"`
}

// Operation is one write to the cloud.
type Operation struct {
	// Balancer is the name of its object.
	Balancer string `json:"balancer"`
	// Verb is Attach, Detach, or one that changes no member.
	Verb  string   `json:"verb"`
	Zone  string   `json:"zone,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
	// Rebalance marks a write that evens out load, and that no change in the cluster called for.
	Rebalance bool `json:"rebalance,omitempty"`
	Start     Time `json:"start"`
	End       Time `json:"end"`
	// Error is set if it failed. It may have been done in part.
	Error string `json:"error,omitempty"`
}

// The verbs that change members.
const (
	Attach = "attach"
	Detach = "detach"
)

// Balancer is one Service's load balancer.
type Balancer struct {
	// Service is "namespace/name", and HealthPort is where members are checked. Both are empty until it has a frontend.
	Service    string  `json:"service,omitempty"`
	HealthPort uint16  `json:"healthPort,omitempty"`
	Groups     []Group `json:"groups"`
}

// Group is a balancer's members in one zone.
type Group struct {
	Zone    string   `json:"zone"`
	Members []Member `json:"endpoints"`
}

// Member is a node in a group.
type Member struct {
	Node string `json:"node"`
	// Healthy and Unhealthy are the verdict of the health checks. While the balancer's instances disagree, neither is set.
	Healthy   bool `json:"healthy,omitempty"`
	Unhealthy bool `json:"unhealthy,omitempty"`
}
