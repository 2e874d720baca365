package timeline

import (
	"errors"
	"fmt"
)

// Trouble is something that happens to a node, or that ends.
type Trouble struct {
	Node string      `json:"node"`
	Kind TroubleKind `json:"kind"`
	// Over ends a trouble that lasts.
	Over bool `json:"over,omitempty"`
}

// TroubleKind tells what happens.
type TroubleKind string

// The troubles. The first three are over at once, and the others last.
const (
	// FlushRules deletes all of netfilter's rules, as the reload of a firewall does, and FlushNAT those of the tables that translate addresses.
	FlushRules TroubleKind = "flush-rules"
	FlushNAT   TroubleKind = "flush-nat"
	// Reboot makes the kernel forget what the stopped target has put there, and every tracked flow. Pods keep their addresses.
	Reboot TroubleKind = "reboot"
	// FullConntrack drops each packet that needs a new conntrack entry. The node needs a firewall, so that open flows have theirs.
	FullConntrack TroubleKind = "full-conntrack"
	// LinkDown takes the carrier from the node's link.
	LinkDown TroubleKind = "link-down"
	// Drain cordons the node, and gives it the taint with which the cluster autoscaler announces its deletion.
	Drain TroubleKind = "drain"
	// NewAddress makes the Node object list the node's [Next] address in place of its primary one.
	NewAddress TroubleKind = "new-address"
)

// Lasts reports whether the trouble goes on until an action ends it.
func (k TroubleKind) Lasts() bool { return k != FlushRules && k != FlushNAT && k != Reboot }

func (v *validator) trouble(t Trouble) error {
	err := first(v.joinedNode(t.Node), oneOf("trouble", t.Kind, FlushRules, FlushNAT, Reboot, FullConntrack, LinkDown, Drain, NewAddress))
	if err != nil {
		return err
	}
	switch n := v.hosts[t.Node]; {
	case t.Over && !n.troubles[t.Kind]:
		return fmt.Errorf("node %s has no %s that could end", t.Node, t.Kind)
	case !t.Over && n.troubles[t.Kind]:
		return fmt.Errorf("node %s already has the trouble %s", t.Node, t.Kind)
	case t.Kind == Reboot && (!n.stopped || v.hosts[PolicyController.Host()] != nil):
		return errors.New("a reboot needs a node whose target is stopped, and that runs no policy engine")
	case t.Kind == FullConntrack && !n.firewall:
		return fmt.Errorf("node %s needs a firewall first, or its open flows may have no conntrack entries", t.Node)
	case t.Kind == LinkDown && n.partitioned:
		return fmt.Errorf("node %s is already partitioned", t.Node)
	case n.troubles == nil:
		n.troubles = map[TroubleKind]bool{}
	}
	v.hosts[t.Node].troubles[t.Kind] = t.Kind.Lasts() && !t.Over
	return nil
}

func (v *validator) census(c Census) error {
	switch {
	case c.Name == "" || v.censuses[c.Name] != "":
		return errors.New("a census needs a name of its own")
	case c.Against != "" && v.censuses[c.Against] != c.Node:
		return fmt.Errorf("there is no earlier census of node %s named %q", c.Node, c.Against)
	}
	v.censuses[c.Name] = c.Node
	return v.joinedNode(c.Node)
}
