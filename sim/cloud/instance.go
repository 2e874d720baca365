package cloud

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/datapath/balancer"
)

// Instance is a load balancer that the cloud programs, such as a *balancer.Balancer.
type Instance interface {
	Put(balancer.Service) error
	Delete(name string) error
}

// Machines gives the Ethernet address of an endpoint's machine, if there is one.
type Machines func(cloudapi.Endpoint) (balancer.MAC, bool)

type instance struct {
	Instance
	machines Machines
}

// Connect programs an instance with every balancer, now and as each operation finishes.
func (c *Cloud) Connect(to Instance, machines Machines) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := instance{to, machines}
	for _, name := range slices.Sorted(maps.Keys(c.balancers)) {
		if err := in.program(name, c.balancers[name].describe()); err != nil {
			return err
		}
	}
	c.instances = append(c.instances, in)
	return nil
}

func (c *Cloud) push(name string) error {
	if len(c.instances) == 0 {
		return nil
	}
	b := c.balancers[name].describe()
	var errs []error
	for _, in := range c.instances {
		errs = append(errs, in.program(name, b))
	}
	return errors.Join(errs...)
}

func (in instance) program(name string, b cloudapi.Balancer) error {
	f := b.Frontend
	if f == nil {
		return in.Delete(name)
	}
	s := balancer.Service{Name: name, Health: balancer.HealthCheck(f.Health), TCPDrain: f.TCPDrain, UDPDrain: f.UDPDrain}
	listen := func(protocol balancer.Protocol, ports []uint16) {
		for _, addr := range f.Addresses {
			for _, port := range ports {
				s.Frontends = append(s.Frontends, balancer.Frontend{Addr: netip.AddrPortFrom(addr, port), Protocol: protocol})
			}
		}
	}
	listen(balancer.TCP, f.TCP)
	listen(balancer.UDP, f.UDP)
	for _, g := range b.Groups {
		for _, e := range g.Endpoints {
			addr := e.Addr()
			if !slices.ContainsFunc(f.Addresses, netip.Addr.Is4) {
				addr = cmp.Or(e.IPv6, addr) // a proxy answers the checks of a Service only in its families
			}
			if mac, ok := in.machines(e); ok {
				s.Members = append(s.Members, balancer.Member{MAC: mac, Addr: addr})
			}
		}
	}
	return in.Put(s)
}
