// Package cloud is the subject of a cloud's load balancers: which nodes are their members, and what becomes of flows through them.
package cloud

import (
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

var (
	membersFollow = &rules.Rule{
		ID: "balancer-members-follow", Promise: timeline.Convergence, Blames: timeline.SubsetRole,
		Text: "By the deadline, each load balancer has the nodes that its Service asks for, and knows their health.",
	}
	onlyCandidates = &rules.Rule{
		ID: "balancer-takes-candidates", Promise: timeline.Membership, Blames: timeline.SubsetRole,
		Text: "Only a node that is a candidate is attached to a load balancer, and only a member gets new flows.",
	}
	neverEmpty = &rules.Rule{
		ID: "balancer-is-never-empty", Promise: timeline.Availability, Blames: timeline.SubsetRole,
		Text: "A load balancer has a working member, and sends it new traffic, for as long as there is a candidate.",
	}
	flowsKeepNode = &rules.Rule{
		ID: "balancer-keeps-flows", Promise: timeline.Continuity, Blames: timeline.SubsetRole,
		Text: "A flow keeps its node for as long as that is a healthy member, or drains.",
	}
	trafficLeavesNode = &rules.Rule{
		ID: "balancer-leaves-node", Promise: timeline.Convergence, Blames: timeline.SubsetRole,
		Text: "Traffic leaves a node whose drain has run out, or that cannot pass its health check.",
	}
	noNeedlessChange = &rules.Rule{
		ID: "no-needless-eviction", Promise: timeline.Economy, Blames: timeline.SubsetRole,
		Text: "The subset controller attaches and detaches no more than its limit and an even spread over zones force.",
	}
)

// Rules lists the subject's.
func Rules() []*rules.Rule {
	return []*rules.Rule{
		membersFollow, onlyCandidates, neverEmpty, flowsKeepNode, trafficLeavesNode,
		noNeedlessChange,
	}
}
