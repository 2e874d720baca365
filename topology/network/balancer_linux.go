package network

import (
	"errors"

	"golang.org/x/sys/unix"
)

// AddBalancer adds an outside host whose XDP program can send packets back out of Device.
func (n *Network) AddBalancer() (*Host, error) {
	h, err := n.AddOutside(nil)
	if err != nil {
		return nil, err
	}
	// A veth takes what XDP sends only at an end that polls, as one with GRO does.
	return h, n.In(n.core, func() error { return setOffload(h.Peer, unix.ETHTOOL_SGRO, 1) })
}

// RouteLoadBalancers sends what h has for load balancer addresses by way of via.
func (h *Host) RouteLoadBalancers(via *Host) (err error) {
	for family, addr := range via.Addrs {
		err = errors.Join(err, h.Route(LoadBalancers[family], addr))
	}
	return err
}
