package scenarios

import (
	"cmp"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Destination is where traffic goes: a [Service] or a [Frontend].
type Destination interface{ frontend() Frontend }

// Frontend is one way in to a Service or a pod, with the ports and families to use.
type Frontend struct {
	base     timeline.Destination
	ports    []Port
	families []timeline.Family
}

func (f Frontend) frontend() Frontend { return f }

func (svc *Service) frontend() Frontend { return svc.ClusterIP() }

func (svc *Service) via(exposure timeline.Exposure, node string) Frontend {
	return Frontend{
		base:  timeline.Destination{Via: exposure, Service: svc.spec.Name, Node: node},
		ports: slices.Clone(svc.ports), families: svc.spec.Families,
	}
}

// ClusterIP returns the Service's cluster addresses.
func (svc *Service) ClusterIP() Frontend { return svc.via(timeline.ClusterIP, "") }

// NodePort returns the Service's node ports on one node.
func (svc *Service) NodePort(on *Node) Frontend { return svc.via(timeline.NodePort, on.name) }

// LoadBalancer returns the Service's ingress addresses.
func (svc *Service) LoadBalancer() Frontend { return svc.via(timeline.LoadBalancer, "") }

// ExternalIP returns the Service's external IPs.
func (svc *Service) ExternalIP() Frontend { return svc.via(timeline.ExternalIP, "") }

// HealthCheck returns the Service's health-check port on one node.
func (svc *Service) HealthCheck(on *Node) Frontend {
	return svc.via(timeline.HealthCheck, on.name).Ports(TCP(0))
}

// Applied returns the ClusterIP of a Service in the default namespace that [Script.Apply] made. [Frontend.Via] gives its other addresses.
func (s *Script) Applied(service string, ports ...Port) Frontend {
	return Frontend{base: timeline.Destination{Via: timeline.ClusterIP, Service: service}, ports: ports, families: s.families}
}

// ProxyHealth returns the port 10256 of a node, on which a proxy reports its own health.
func (s *Script) ProxyHealth(on *Node) Frontend {
	return Frontend{base: timeline.Destination{Via: timeline.HealthCheck, Node: on.name}, ports: []Port{TCP(0)}, families: s.families}
}

// Via picks another way in to the same Service. A node port and a health check need their node.
func (f Frontend) Via(exposure timeline.Exposure, on ...*Node) Frontend {
	f.base.Via, f.base.Node = exposure, names(on)
	if exposure == timeline.HealthCheck {
		f.ports = []Port{TCP(0)}
	}
	return f
}

// Ports replaces the frontend's ports. They need not be declared: what is not must stay unanswered.
func (f Frontend) Ports(ports ...Port) Frontend {
	f.ports = ports
	return f
}

// Family narrows the frontend to one family.
func (f Frontend) Family(family timeline.Family) Frontend {
	f.families = []timeline.Family{family}
	return f
}

// At picks another of the node's addresses for a node port or a host port.
func (f Frontend) At(address timeline.NodeAddress) Frontend {
	f.base.Address = address
	return f
}

// HostPort adds a pod that publishes the ports on one address of its node, or
// on all if address is empty. It returns the pod and the way in.
func (s *Script) HostPort(on *Node, address timeline.NodeAddress, ports ...Port) (*Pod, Frontend) {
	families := s.families
	if address == timeline.Loopback {
		families = []timeline.Family{timeline.IPv4}
	}
	pod := s.pod(s.unique("hostport-"), on, []PodOption{func(p *podSettings) {
		for _, port := range ports {
			for _, family := range families {
				p.HostPorts = append(p.HostPorts, timeline.HostPort{
					Protocol: port.protocol, Port: port.number, TargetPort: cmp.Or(port.target, port.defaultTarget()),
					Address: address, Family: family,
				})
			}
		}
	}})
	if len(s.t.Steps) > 0 {
		s.step("add " + pod.name)
	}
	return pod, Frontend{base: timeline.Destination{Via: timeline.OnHost, Node: on.name, Address: address}, ports: ports, families: families}
}
