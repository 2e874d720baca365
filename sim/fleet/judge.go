package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/cloud"
)

const (
	// limit is that of an internal balancer under the Cluster policy, in three zones.
	limit = 24
	// moveTime is how long after one of its operations a move to even out load may still be under way.
	moveTime = 30 * time.Second
)

// judge follows the cloud's operations. It knows what a subset must be, and nothing of how one is chosen.
type judge struct {
	r *run
	// records is by the balancer's name, and of by the Service's number.
	records map[string]*balancerRecord
	of      []*balancerRecord
}

// balancerRecord is what has happened to one balancer.
type balancerRecord struct {
	service *service
	members map[string]bool
	// moved is the last moment of a move to even out load. It is zero once the balancer has been at rest since.
	moved time.Duration
	// left is told of each member that is detached.
	left func(node string)
}

func newJudge(r *run) *judge {
	return &judge{r: r, records: map[string]*balancerRecord{}, of: make([]*balancerRecord, r.Services)}
}

func (j *judge) recordOf(balancer string) *balancerRecord {
	if j.records[balancer] == nil {
		j.records[balancer] = &balancerRecord{members: map[string]bool{}}
	}
	return j.records[balancer]
}

func (j *judge) observe(e cloud.Event) {
	l, result := j.recordOf(e.Balancer), &j.r.Result
	if e.Rebalance {
		l.moved = e.At
	}
	if e.Verb == cloudapi.PutFrontend && l.service == nil {
		name := strings.TrimPrefix(e.Frontend.Service, "default/")
		l.service = j.r.cluster.services[slices.IndexFunc(j.r.cluster.services, func(s *service) bool { return s.name == name })]
		j.of[l.service.number] = l
	}
	switch {
	case !e.Done:
		result.Operations++
		j.begun(l, e)
	case e.Verb == cloudapi.Attach:
		for _, endpoint := range e.Applied {
			l.members[endpoint.Node] = true
		}
		result.Attached += len(e.Applied)
	case e.Verb == cloudapi.Detach:
		j.detached(l, e)
	}
}

// begun holds an eviction against the controller. Every zone always has more candidates than its share, so none is forced.
// A restart or an error in the middle of a move can leave a member too many, though.
func (j *judge) begun(l *balancerRecord, e cloud.Event) {
	if e.Verb != cloudapi.Detach || l.moved > 0 || l.service == nil || l.service.hosts != nil {
		return
	}
	for _, endpoint := range e.Endpoints {
		if j.r.cluster.candidate(endpoint.Node) {
			j.r.violate(timeline.Economy, "%s was evicted from %s, though it could have stayed", endpoint.Node, l.service.name)
		}
	}
}

func (j *judge) detached(l *balancerRecord, e cloud.Event) {
	for _, endpoint := range e.Applied {
		delete(l.members, endpoint.Node)
		if l.left != nil {
			l.left(endpoint.Node)
		}
	}
	j.r.Result.Detached += len(e.Applied)
	if e.Rebalance {
		j.r.Result.Rebalanced += len(e.Applied)
	}
	if len(e.Applied) > 0 && len(l.members) == 0 {
		j.r.violate(timeline.Availability, "the balancer %s lost its last member", e.Balancer)
	}
}

// rest holds every balancer to the cluster as it is now.
func (j *judge) rest() {
	for i, l := range j.of {
		switch s := j.r.cluster.services[i]; {
		case l == nil:
			j.r.violate(timeline.Convergence, "%s has no balancer", s.name)
		case l.moved > 0 && j.r.clock.Now() < l.moved+moveTime:
		case s.hosts != nil:
			l.moved = 0
			j.restLocal(l)
		default:
			l.moved = 0
			j.restCluster(l)
		}
	}
}

func (j *judge) restLocal(l *balancerRecord) {
	hosts := map[string]bool{}
	for _, host := range l.service.hosts {
		hosts[host.name] = true
		if !l.members[host.name] {
			j.r.violate(timeline.Convergence, "%s has a pod on %s, which is no member", l.service.name, host.name)
		}
	}
	if len(l.members) > len(hosts) {
		j.r.violate(timeline.Convergence, "%s has %d members, and pods on only %d nodes", l.service.name, len(l.members), len(hosts))
	}
}

func (j *judge) restCluster(l *balancerRecord) {
	var perZone [zones]int
	stale := 0
	for name := range l.members {
		if j.r.cluster.candidate(name) {
			perZone[j.r.cluster.nodes[name].zone]++
		} else {
			stale++
		}
	}
	if stale > 0 || slices.ContainsFunc(perZone[:], func(n int) bool { return n != limit/zones }) {
		j.r.violate(timeline.Convergence, "%s should have %d members in each zone, but has %v, and %d that drain or are gone", l.service.name, limit/zones, perZone, stale)
	}
}
