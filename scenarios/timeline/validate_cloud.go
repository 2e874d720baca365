package timeline

import (
	"errors"
	"fmt"
	"slices"
)

// cloudState is what the validator knows of a timeline's cloud.
type cloudState struct {
	t               *Timeline
	stopped, halted bool
	// unregistered are the late nodes that have no Node object yet.
	unregistered []string
}

func (v *validator) declareCloud(t *Timeline) error {
	v.cloud.t = t
	switch c := t.Cloud; {
	case c == nil:
		return nil
	case c.Drain <= 0 || c.Drain > maxWait:
		return fmt.Errorf("cloud: a drain of %s is not above zero and at most %s", c.Drain, maxWait)
	case c.Rebalance < 0:
		return fmt.Errorf("cloud: a budget of %d moves is negative", c.Rebalance)
	case len(t.Outside) > maxOutside-2:
		return fmt.Errorf("cloud: its balancers leave room for %d outside hosts", maxOutside-2)
	}
	for _, name := range t.Cloud.Late {
		n, err := v.host(name, nodeHost)
		if err != nil {
			return within("cloud", err)
		}
		n.stopped = true
	}
	v.cloud.unregistered = slices.Clone(t.Cloud.Late)
	return nil
}

func (v *validator) cloudAction(a Action) error {
	c := &v.cloud
	switch {
	case c.t.Cloud == nil:
		return errors.New("this action needs a timeline with a cloud")
	case a.StopController || a.StartController:
		return flip(&c.stopped, a.StopController, "the controller", "stopped", "running")
	case a.CloudFaults != nil:
		c.halted = a.CloudFaults.Halts()
		return a.CloudFaults.check()
	case a.PutNode != nil:
		c.unregistered = slices.DeleteFunc(c.unregistered, func(name string) bool { return name == a.PutNode.Name })
		_, err := v.host(a.PutNode.Name, nodeHost)
		if err == nil && a.PutNode.Zone != "" {
			err = checkName("zone", a.PutNode.Zone)
		}
		return err
	}
	return nil
}

func (f CloudFaults) check() error {
	for _, share := range []float64{f.Refuse, f.LoseReply, f.Fail} {
		if !(share >= 0 && share <= 1) {
			return fmt.Errorf("a share of %v is not between 0 and 1", share)
		}
	}
	if f.Delay < 0 || f.Delay > maxWait || f.MaxPending < 0 {
		return fmt.Errorf("the delay must be between zero and %s, and the quota cannot be negative", maxWait)
	}
	return nil
}

// registered refuses an action on a node that has not joined.
func (c *cloudState) registered(node string) error {
	if slices.Contains(c.unregistered, node) {
		return fmt.Errorf("node %s has not joined yet", node)
	}
	return nil
}

// flow refuses what cannot be sent, or followed, from behind the balancer.
func (c *cloudState) flow(f Flow) error {
	switch {
	case !slices.Contains(c.t.Outside, Outside{Name: f.From}):
	case f.To.Via == ExternalIP:
		return errors.New("the cloud's load balancer serves no external IP")
	case c.t.Balanced(f) && (f.To.Protocol == SCTP || f.Mode == Malformed):
		return errors.New("the cloud's load balancer carries only sound TCP and UDP")
	}
	return nil
}

func (c *cloudState) end() error {
	if c.stopped || c.halted {
		return errors.New("the timeline ends with its controller stopped or its cloud halted, so what they missed would never be judged")
	}
	return nil
}
