package timeline

import "slices"

// Cloud puts a load balancer in front of the nodes, with a cloud's API that
// programs it and a controller that chooses each LoadBalancer Service's members.
type Cloud struct {
	// Drain is how long a detached node keeps its TCP flows. It keeps no UDP flow.
	Drain Duration `json:"drain"`
	// Rebalance is the most members that one round of rebalancing moves. Zero turns it off.
	Rebalance int `json:"rebalance,omitempty"`
	// Late names the nodes that have no Node object and no target until a step gives them one.
	Late []string `json:"late,omitempty"`
}

// NodeState is what a Node object says of a node.
type NodeState struct {
	Name string `json:"name"`
	// Zone is empty until the cloud has taken the node in. Only a node with one can be a member.
	Zone     string `json:"zone,omitempty"`
	NotReady bool   `json:"notReady,omitempty"`
	// Draining marks a node that is about to be upgraded or removed.
	Draining bool `json:"draining,omitempty"`
}

// CloudFaults are how the cloud's API misbehaves. Even with none, operations take time and finish out of order.
type CloudFaults struct {
	// Delay is the most that an operation takes beyond the usual. Stalled lets none finish.
	Delay   Duration `json:"delay,omitempty"`
	Stalled bool     `json:"stalled,omitempty"`
	// Refuse is the share of calls that fail at once, and LoseReply that of writes that start, yet return an error.
	Refuse    float64 `json:"refuse,omitempty"`
	LoseReply float64 `json:"loseReply,omitempty"`
	// Fail is the share of operations that end in an error, done in part.
	Fail float64 `json:"fail,omitempty"`
	// MaxPending is a quota of unfinished operations. Zero is none.
	MaxPending int `json:"maxPending,omitempty"`
}

// Halts reports whether no change can get through.
func (f CloudFaults) Halts() bool { return f.Stalled || f.Refuse == 1 || f.Fail == 1 }

// CloudHost is the name by which an Interrupt takes the subset controller in place of a node.
const CloudHost = ReservedPrefix + "cloud"

// OfCloud reports whether the action needs the timeline to have a Cloud.
func (a Action) OfCloud() bool {
	return a.PutNode != nil || a.CloudFaults != nil || a.StopController || a.StartController || a.Failover
}

// IsLate reports whether the node joins only during a step.
func (t *Timeline) IsLate(node string) bool {
	return t.Cloud != nil && slices.Contains(t.Cloud.Late, node)
}

// Balanced reports whether the flow goes through the cloud's load balancer.
func (t *Timeline) Balanced(f Flow) bool {
	return t.Cloud != nil && f.To.Via == LoadBalancer && slices.Contains(t.Outside, Outside{Name: f.From})
}

// ofCloud adds the health check, by which the balancer finds the backends of a Local Service.
func (n needs) ofCloud(t *Timeline, a Action) {
	s := a.PutService
	n.when(t.Cloud != nil && s != nil && s.Type == LoadBalancer && s.ExternalLocal, FeatureHealthCheck)
}
