package netns

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/cloud"
)

// ledger is what has been recorded of the cloud. The world's mutex guards it.
type ledger struct {
	// operations has each at the index one below its ID.
	operations []history.Operation
	// bodies has the last version of each balancer, which is nil while there is none.
	bodies map[string]json.RawMessage
	// described has the balancers that the present controller has looked at.
	described map[string]bool
	// cut has the addresses of the nodes that the scenario has cut off.
	cut []netip.Addr
}

func newLedger() ledger {
	return ledger{bodies: map[string]json.RawMessage{}, described: map[string]bool{}}
}

func (w *world) noteOperation(e cloud.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	l := &w.cloud.ledger
	if e.Done {
		op := &l.operations[e.ID-1]
		op.End, op.Error = e.At, e.Error
		return
	}
	op := history.Operation{Balancer: e.Balancer, Verb: string(e.Verb), Zone: e.Group.Zone, Rebalance: e.Rebalance, Start: e.At, End: history.Never}
	for _, endpoint := range e.Endpoints {
		op.Nodes = append(op.Nodes, endpoint.Node)
	}
	if l.operations = append(l.operations, op); l.bodies[e.Balancer] == nil {
		l.bodies[e.Balancer] = nil
	}
}

// advanceCloud lets the cloud's time catch up with the world's, and records what that changed.
func (w *world) advanceCloud(h *history.History) error {
	p, now := w.cloud, w.Now()
	if p == nil {
		return nil
	}
	var err error
	select {
	case err = <-p.failures:
	default:
	}
	for _, in := range p.instances {
		err = errors.Join(err, in.SetClock(now))
	}
	p.Advance(now)

	w.mu.Lock()
	p.ledger.cut = nil
	for _, f := range h.Faults {
		if f.Kind == history.Partitioned && f.End == history.Never {
			p.ledger.cut = append(p.ledger.cut, w.hosts[f.Host].Addrs...)
		}
	}
	names, operations := slices.Sorted(maps.Keys(p.ledger.bodies)), slices.Clone(p.ledger.operations)
	w.mu.Unlock()
	for _, name := range names {
		err = errors.Join(err, w.noteBalancer(name, now))
	}
	if h.Cloud == nil {
		h.Cloud = &history.Cloud{Strategy: w.job.Subset}
	}
	h.Cloud.Operations = operations
	return err
}

// noteBalancer records a version of the balancer, if it differs from the last.
func (w *world) noteBalancer(name string, now history.Time) (err error) {
	o := history.Object{ObjectRef: timeline.ObjectRef{APIVersion: history.BalancerVersion, Kind: history.BalancerKind, Name: name}, At: now}
	b := w.describe(name)
	if o.Deleted = b == nil; b != nil {
		o.Body, err = json.Marshal(b)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !bytes.Equal(o.Body, w.cloud.ledger.bodies[name]) {
		w.cloud.ledger.bodies[name], w.recorded.Objects = o.Body, append(w.recorded.Objects, o)
	}
	return err
}

// describe returns nil for a balancer that does not exist.
func (w *world) describe(name string) *history.Balancer {
	have := w.cloud.Peek(name)
	if have.Frontend == nil && len(have.Groups) == 0 {
		return nil
	}
	b := &history.Balancer{Groups: []history.Group{}}
	if f := have.Frontend; f != nil {
		b.Service, b.HealthPort = f.Service, f.Health.Port
	}
	for _, g := range have.Groups {
		group := history.Group{Zone: g.Zone, Members: []history.Member{}}
		for _, e := range g.Endpoints {
			passes := 0
			for _, in := range w.cloud.instances {
				if n := w.nodes[e.Node]; n != nil && in.Healthy(name, balancer.MAC(n.net.MAC)) {
					passes++
				}
			}
			group.Members = append(group.Members, history.Member{Node: e.Node, Healthy: passes == len(w.cloud.instances), Unhealthy: passes == 0})
		}
		b.Groups = append(b.Groups, group)
	}
	return b
}
