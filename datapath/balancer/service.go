package balancer

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"time"
)

// Protocol is an IP protocol number.
type Protocol uint8

// The protocols that a balancer carries.
const (
	TCP Protocol = 6
	UDP Protocol = 17
)

// Frontend is an address and port under one protocol.
type Frontend struct {
	Addr     netip.AddrPort
	Protocol Protocol
}

// Member is a node behind a Service.
type Member struct {
	// MAC identifies it, and Addr is where its health is checked.
	MAC  MAC
	Addr netip.Addr
}

// HealthCheck is an HTTP GET of Path that must get status 200 or, without a
// path, a TCP connection. Without a port, every member is healthy.
type HealthCheck struct {
	Port uint16
	Path string
}

// Service is a set of frontends that share members.
//
// New flows go to the healthy members or, if none is, to all of them. A member
// is unhealthy until it passes a check. One that fails its checks keeps its TCP
// flows, which no other node could carry on, and gives up its UDP flows.
type Service struct {
	Name      string
	Frontends []Frontend
	Members   []Member
	Health    HealthCheck
	// TCPDrain and UDPDrain are how long a member that has left keeps its flows.
	TCPDrain, UDPDrain time.Duration
}

const forever = math.MaxUint64

// service is a Service with what the maps hold of it.
type service struct {
	Service
	id      uint64
	healthy map[MAC]bool
	// written mirrors the members map: present members and draining ones.
	written map[MAC]xdpMember
	// frontends mirrors the frontends map.
	frontends map[Frontend]xdpFrontend
	// tables ends with the one in use. The one before it stays for packets in flight.
	tables []table
}

// Put creates or replaces a Service. Members that it no longer lists start to
// drain. After an error, the same call can be made again.
func (b *Balancer) Put(s Service) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.validate(s); err != nil {
		return fmt.Errorf("service %s: %w", s.Name, err)
	}
	svc := b.services[s.Name]
	if svc == nil {
		b.serial++
		svc = &service{id: b.serial, healthy: map[MAC]bool{}, written: map[MAC]xdpMember{}, frontends: map[Frontend]xdpFrontend{}}
		b.services[s.Name] = svc
	}
	// A verdict outlives a change of check until the new one has given its own.
	healthy := map[MAC]bool{}
	for _, m := range s.Members {
		healthy[m.MAC] = svc.healthy[m.MAC] || s.Health.Port == 0
	}
	s.Frontends, s.Members = slices.Clone(s.Frontends), slices.Clone(s.Members)
	svc.Service, svc.healthy = s, healthy
	b.wakeMonitor()
	return b.program(svc)
}

func (b *Balancer) validate(s Service) error {
	if len(s.Members) > maxMembers {
		return fmt.Errorf("%d members are more than the %d that fit", len(s.Members), maxMembers)
	}
	if s.TCPDrain < 0 || s.UDPDrain < 0 {
		return errors.New("a drain time is negative")
	}
	for _, f := range s.Frontends {
		if !f.Addr.IsValid() || f.Addr.Addr().Is4In6() || f.Protocol != TCP && f.Protocol != UDP {
			return fmt.Errorf("frontend %s, protocol %d, is not a TCP or UDP address", f.Addr, f.Protocol)
		}
		if owner, taken := b.owners[f]; taken && owner != s.Name {
			return fmt.Errorf("frontend %s, protocol %d, belongs to service %s", f.Addr, f.Protocol, owner)
		}
	}
	return nil
}

// Delete removes a Service, and ends its flows at once.
func (b *Balancer) Delete(name string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	svc := b.services[name]
	if svc == nil {
		return nil
	}
	svc.Service, svc.healthy = Service{Name: name}, nil
	b.wakeMonitor()
	if err := errors.Join(b.program(svc), b.forgetMembers(svc, forever), b.dropTables(svc, 0)); err != nil {
		return err
	}
	delete(b.services, name)
	return nil
}

// SetHealth records a verdict on a member. Monitor calls it, or a simulation in Monitor's place.
func (b *Balancer) SetHealth(name string, node MAC, healthy bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	svc := b.services[name]
	if svc == nil {
		return nil
	}
	if was, member := svc.healthy[node]; !member || was == healthy {
		return nil
	}
	svc.healthy[node] = healthy
	return b.program(svc)
}

// Healthy reports whether the node is a member that has passed its check.
func (b *Balancer) Healthy(name string, node MAC) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	svc := b.services[name]
	return svc != nil && svc.healthy[node]
}

// Serving returns the members that take the Service's new flows, sorted.
func (b *Balancer) Serving(name string) []MAC {
	b.mu.Lock()
	defer b.mu.Unlock()
	if svc := b.services[name]; svc != nil {
		return svc.serving()
	}
	return nil
}

func (svc *service) serving() []MAC {
	all := slices.SortedFunc(maps.Keys(svc.healthy), MAC.compare)
	if well := slices.DeleteFunc(slices.Clone(all), func(node MAC) bool { return !svc.healthy[node] }); len(well) > 0 {
		return well
	}
	return all
}

// program brings the maps in line with a Service. The order keeps every packet
// served: a member exists before a table names it, and loses its flows only
// after no table does.
func (b *Balancer) program(svc *service) error {
	serving := svc.serving()
	for _, node := range serving {
		if err := b.writeMember(svc, node, xdpMember{TcpUntil: forever, UdpUntil: forever}); err != nil {
			return err
		}
	}
	if err := b.writeTable(svc, serving); err != nil {
		return err
	}
	if err := b.writeFrontends(svc); err != nil {
		return err
	}
	now := b.now()
	for _, node := range slices.SortedFunc(maps.Keys(svc.written), MAC.compare) {
		until := svc.written[node]
		if _, member := svc.healthy[node]; !member {
			until.TcpUntil = min(until.TcpUntil, now+uint64(svc.TCPDrain))
			until.UdpUntil = min(until.UdpUntil, now+uint64(svc.UDPDrain))
		} else if _, serves := slices.BinarySearchFunc(serving, node, MAC.compare); !serves {
			until = xdpMember{TcpUntil: forever}
		}
		if err := b.writeMember(svc, node, until); err != nil {
			return err
		}
	}
	b.epoch = max(b.epoch+1, 1)
	return errors.Join(b.objects.Epoch.Set(b.epoch), b.forgetMembers(svc, now), b.dropTables(svc, 2))
}
