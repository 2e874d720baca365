// Package members is the subject of NetworkServices, Throughline's own resource, whose members become sharded EndpointSlices.
package members

import (
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

var (
	shardsListMembers = &rules.Rule{
		ID: "shards-list-only-members", Promise: timeline.Membership, Blames: timeline.MembersRole,
		Text: "A NetworkService's shards list nothing but its members, each once and at most 100 in a shard.",
	}
	everyMemberIsListed = &rules.Rule{
		ID: "every-member-is-listed", Promise: timeline.Availability, Blames: timeline.MembersRole,
		Text: "Each member that has an address is in a shard.",
	}
	statusIsTrue = &rules.Rule{
		ID: "members-status-is-true", Promise: timeline.Convergence, Blames: timeline.MembersRole,
		Text: "A NetworkService has its shard zero, and a condition that gives its gravest problem.",
	}
	shardsAreFew = &rules.Rule{
		ID: "shards-are-few", Promise: timeline.Economy, Blames: timeline.MembersRole,
		Text: "A NetworkService has no more shards than its members need, and none once it is gone.",
	}
	writesAreNeeded = &rules.Rule{
		ID: "members-writes-are-needed", Promise: timeline.Economy, Blames: timeline.MembersRole,
		Text: "The members controller writes nothing without a change, at most two shards for one member, and never a slice of another owner.",
	}
)

// Rules lists the subject's.
func Rules() []*rules.Rule {
	return []*rules.Rule{
		shardsListMembers, everyMemberIsListed, statusIsTrue, shardsAreFew, writesAreNeeded,
	}
}
