package cloud

import (
	"errors"
	"fmt"
	"slices"

	"github.com/throughline/throughline/controlplane/cloudapi"
)

const maxName = 63

// admit refuses a write that is malformed, over a quota, or for a group that does not exist.
func (c *Cloud) admit(w cloudapi.Write) error {
	if err := wellFormed(w); err != nil {
		return fmt.Errorf("%w: %s: %w", cloudapi.ErrInvalid, w.Verb, err)
	}
	if limit := c.conditions.MaxPending; limit > 0 && len(c.queue) >= limit {
		return fmt.Errorf("%w: %d operations are under way", cloudapi.ErrQuota, len(c.queue))
	}
	if r := c.balancers[w.Balancer]; len(w.Endpoints) > 0 && (r == nil || r.groups[w.Group] == nil) {
		return missing(w.Group)
	}
	return nil
}

func missing(g cloudapi.GroupID) error {
	return fmt.Errorf("%w: group %s in zone %s", cloudapi.ErrNotFound, g.Name, g.Zone)
}

func wellFormed(w cloudapi.Write) error {
	batch := w.Verb == cloudapi.Attach || w.Verb == cloudapi.Detach
	onGroup := batch || w.Verb == cloudapi.CreateGroup || w.Verb == cloudapi.DeleteGroup
	switch {
	case !onGroup && w.Verb != cloudapi.PutFrontend && w.Verb != cloudapi.DeleteBalancer:
		return errors.New("no such verb")
	case w.Balancer == "" || len(w.Balancer) > maxName || len(w.Group.Name) > maxName:
		return fmt.Errorf("names have 1 to %d characters", maxName)
	case onGroup != (w.Group.Zone != "") || onGroup != (w.Group.Name != ""):
		return errors.New("the group's zone and name go with the verbs on groups")
	case (w.Verb == cloudapi.PutFrontend) != (w.Frontend != nil):
		return errors.New("a frontend goes with put-frontend")
	case batch != (len(w.Endpoints) > 0):
		return errors.New("endpoints go with attach and detach")
	case len(w.Endpoints) > cloudapi.MaxBatch:
		return fmt.Errorf("%d endpoints are more than the %d of one batch", len(w.Endpoints), cloudapi.MaxBatch)
	case slices.ContainsFunc(w.Endpoints, func(e cloudapi.Endpoint) bool { return e.Node == "" || !e.Addr().IsValid() }):
		return errors.New("an endpoint lacks its node or address")
	}
	return nil
}

// cancelDetaches withdraws an attach's endpoints from the group's pending detaches.
func (r *resources) cancelDetaches(attach cloudapi.Write) {
	for _, op := range r.pending {
		if op.Verb == cloudapi.Detach && op.Group == attach.Group {
			op.Endpoints = slices.DeleteFunc(slices.Clone(op.Endpoints), func(e cloudapi.Endpoint) bool { return slices.Contains(attach.Endpoints, e) })
		}
	}
}

// finish carries out an operation, and returns the endpoints that it dealt with.
func (c *Cloud) finish(op *operation) []cloudapi.Endpoint {
	r := c.balancers[op.Balancer]
	r.pending = slices.DeleteFunc(r.pending, func(p *operation) bool { return p == op })

	w := op.Write
	var injected error
	if c.happens(c.conditions.Fail) {
		injected = errors.New("internal error")
		w.Endpoints = w.Endpoints[:c.random.IntN(max(len(w.Endpoints), 1))]
	}
	var err error
	if injected == nil || len(w.Endpoints) > 0 {
		err = c.apply(r, w)
	}
	if err != nil {
		w.Endpoints = nil
	}
	if r.frontend == nil && len(r.groups)+len(r.pending) == 0 {
		delete(c.balancers, op.Balancer)
	}
	if err := errors.Join(injected, err, c.push(op.Balancer)); err != nil {
		op.Error = err.Error()
	}
	op.Done = true
	return w.Endpoints
}

func (c *Cloud) apply(r *resources, w cloudapi.Write) error {
	group := r.groups[w.Group]
	switch w.Verb {
	case cloudapi.PutFrontend:
		if err := c.unclaimed(w); err != nil {
			return err
		}
		r.frontend = w.Frontend
	case cloudapi.DeleteBalancer:
		r.frontend = nil
		clear(r.groups)
	case cloudapi.CreateGroup:
		if group == nil {
			r.groups[w.Group] = map[cloudapi.Endpoint]bool{}
		}
	case cloudapi.DeleteGroup:
		if len(group) > 0 {
			return fmt.Errorf("%w: group %s in zone %s is not empty", cloudapi.ErrInvalid, w.Group.Name, w.Group.Zone)
		}
		delete(r.groups, w.Group)
	case cloudapi.Attach:
		if group == nil {
			return missing(w.Group)
		}
		if limit := c.conditions.MaxMembers; limit > 0 && r.sizeWith(w) > limit {
			return fmt.Errorf("%w: a balancer has at most %d members", cloudapi.ErrQuota, limit)
		}
		for _, e := range w.Endpoints {
			group[e] = true
		}
	case cloudapi.Detach:
		for _, e := range w.Endpoints {
			delete(group, e)
		}
	}
	return nil
}

func (r *resources) sizeWith(attach cloudapi.Write) int {
	n := 0
	for _, group := range r.groups {
		n += len(group)
	}
	for _, e := range attach.Endpoints {
		if !r.groups[attach.Group][e] {
			n++
		}
	}
	return n
}

// unclaimed refuses a frontend that shares an address, port and protocol with another balancer's.
func (c *Cloud) unclaimed(w cloudapi.Write) error {
	for name, r := range c.balancers {
		f := r.frontend
		if name != w.Balancer && f != nil && overlap(f.Addresses, w.Frontend.Addresses) &&
			(overlap(f.TCP, w.Frontend.TCP) || overlap(f.UDP, w.Frontend.UDP)) {
			return fmt.Errorf("%w: another balancer has that address and port", cloudapi.ErrInvalid)
		}
	}
	return nil
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(v T) bool { return slices.Contains(b, v) })
}
