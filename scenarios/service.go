package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Service is a Kubernetes Service. As a [Destination] it stands for every port of its ClusterIP.
type Service struct {
	s       *Script
	spec    timeline.Service
	ports   []Port
	deleted bool
	// orphaned keeps the slices of a deleted Service.
	orphaned bool
}

// ServiceOption is a [Port], or a setting of a Service.
type ServiceOption interface {
	applyTo(*Service)
	String() string
}

type setting struct {
	text  string
	apply func(*timeline.Service)
}

func (o setting) applyTo(svc *Service) { o.apply(&svc.spec) }
func (o setting) String() string       { return o.text }

// Type sets the type: ClusterIP, which is the default, NodePort, LoadBalancer or ExternalName.
func Type(t timeline.Exposure) ServiceOption {
	return setting{"type " + string(t), func(s *timeline.Service) { s.Type = t }}
}

// IPFamilies sets the Service's families, in place of the script's.
func IPFamilies(families ...timeline.Family) ServiceOption {
	return setting{fmt.Sprint("families ", families), func(s *timeline.Service) { s.Families = families }}
}

// ExternalIP gives the Service an external IP in each family, or takes it away.
func ExternalIP(on bool) ServiceOption {
	return setting{fmt.Sprint("external IP ", on), func(s *timeline.Service) { s.ExternalIP = on }}
}

// Policy is a traffic policy.
type Policy string

// The traffic policies.
const (
	Cluster Policy = "Cluster"
	Local   Policy = "Local"
)

// InternalPolicy sets internalTrafficPolicy.
func InternalPolicy(p Policy) ServiceOption {
	return setting{"internal policy " + string(p), func(s *timeline.Service) { s.InternalLocal = p == Local }}
}

// ExternalPolicy sets externalTrafficPolicy.
func ExternalPolicy(p Policy) ServiceOption {
	return setting{"external policy " + string(p), func(s *timeline.Service) { s.ExternalLocal = p == Local }}
}

// Affinity turns ClientIP affinity on with the given timeout, or off with zero.
func Affinity(timeout time.Duration) ServiceOption {
	return setting{"affinity " + timeout.String(), func(s *timeline.Service) { s.Affinity = timeline.Duration(timeout) }}
}

// SourceRanges lets only the given hosts use the load balancer's address, or all if none is given.
func SourceRanges(hosts ...Host) ServiceOption {
	allowed := each(hosts, func(name string) string { return name })
	return setting{fmt.Sprint("source ranges ", allowed), func(s *timeline.Service) { s.SourceRanges = allowed }}
}

// RangesOnlyIn leaves out the source ranges of the other family, which is then open to all.
func RangesOnlyIn(family timeline.Family) ServiceOption {
	return setting{"source ranges in " + string(family), func(s *timeline.Service) { s.RangeFamily = family }}
}

// Prefer sets trafficDistribution, or removes it if empty. The Service's slices get the
// hints that Kubernetes' controller would give them, from the zones of [Script.Zone].
func Prefer(d timeline.Distribution) ServiceOption {
	return setting{"traffic distribution " + cmp.Or(string(d), "none"), func(s *timeline.Service) { s.Distribution = d }}
}

// Labelled sets a label on the Service and its slices, or removes it if value is empty.
func Labelled(key, value string) ServiceOption {
	return setting{"label " + key + "=" + value, func(s *timeline.Service) {
		labels := map[string]string{}
		maps.Copy(labels, s.Labels)
		labels[key] = value
		if value == "" {
			delete(labels, key)
		}
		s.Labels = labels
	}}
}

// AddressOf gives the Service the addresses and node ports of one that was deleted.
func AddressOf(deleted *Service) ServiceOption {
	return setting{"the address of " + deleted.spec.Name, func(s *timeline.Service) { s.AddressOf = deleted.spec.Name }}
}

// SharingWith gives the Service the external IPs and load balancer addresses of another, which keeps them too.
func SharingWith(other *Service) ServiceOption {
	return setting{"the addresses of " + other.spec.Name, func(s *timeline.Service) { s.SharesWith = other.spec.Name }}
}

// ProxyMode sets the ipMode of the load balancer's addresses to Proxy, or back to VIP.
func ProxyMode(on bool) ServiceOption {
	return setting{fmt.Sprint("ipMode Proxy ", on), func(s *timeline.Service) { s.ProxyMode = on }}
}

// NodePorts sets allocateLoadBalancerNodePorts.
func NodePorts(on bool) ServiceOption {
	return setting{fmt.Sprint("node ports ", on), func(s *timeline.Service) { s.NoNodePorts = !on }}
}

// PublishNotReady sets publishNotReadyAddresses. The Service's slices then call every endpoint ready, as Kubernetes' controller does.
func PublishNotReady(on bool) ServiceOption {
	return setting{fmt.Sprint("publishNotReadyAddresses ", on), func(s *timeline.Service) { s.PublishNotReady = on }}
}

// Port is a protocol and port number, and in a Service also the pods behind it.
type Port struct {
	protocol         timeline.Protocol
	number           uint16
	name             string
	target, nodePort uint16
	groups           []*Pods
	// request makes traffic to the port HTTP, and serverName TLS.
	request    *timeline.Request
	serverName string
}

// TCP returns a TCP port.
func TCP(number uint16) Port { return Port{protocol: timeline.TCP, number: number} }

// UDP returns a UDP port.
func UDP(number uint16) Port { return Port{protocol: timeline.UDP, number: number} }

// SCTP returns an SCTP port.
func SCTP(number uint16) Port { return Port{protocol: timeline.SCTP, number: number} }

// To points the port at groups of pods. Each group gets a slice of its own.
func (p Port) To(groups ...*Pods) Port {
	p.groups = groups
	return p
}

// Target sets the pods' port. The default is their group's, or else one that differs from the Service's.
func (p Port) Target(number uint16) Port {
	p.target = number
	return p
}

// NodePort chooses the port's node port. By default the testbed does.
func (p Port) NodePort(number uint16) Port {
	p.nodePort = number
	return p
}

// Named sets the port's name. The default is like "tcp-53".
func (p Port) Named(name string) Port {
	p.name = name
	return p
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.number, p.protocol) }

func (p Port) same(q Port) bool { return p.protocol == q.protocol && p.number == q.number }

func (p Port) applyTo(svc *Service) {
	if i := slices.IndexFunc(svc.ports, p.same); i >= 0 {
		svc.ports[i] = p
	} else {
		svc.ports = append(svc.ports, p)
	}
}

// Service declares a Service, by its name in the default namespace or by "namespace/name". No two have the same name.
func (s *Script) Service(name string, options ...ServiceOption) *Service {
	namespace, name := splitName(name)
	if slices.ContainsFunc(s.services, func(other *Service) bool { return other.spec.Name == name }) {
		s.mistake("there is already a Service named %s", name)
	}
	svc := &Service{s: s, spec: timeline.Service{Name: name, Type: timeline.ClusterIP, Families: s.families}}
	if namespace != timeline.Namespace {
		svc.spec.Namespace = namespace
		s.ensureNamespace(namespace)
	}
	for _, o := range options {
		o.applyTo(svc)
	}
	if len(svc.ports) == 0 {
		s.mistake("Service %s needs a port, such as scenarios.TCP(80).To(pods)", name)
	}
	s.services, s.declared["service "+name] = append(s.services, svc), caller()
	s.change("create %s", name)
	return svc
}

func (svc *Service) namespace() string { return cmp.Or(svc.spec.Namespace, timeline.Namespace) }

// Edit changes settings, and adds or replaces ports, in one write of the Service.
func (svc *Service) Edit(options ...ServiceOption) *Step {
	texts := make([]string, len(options))
	for i, o := range options {
		o.applyTo(svc)
		texts[i] = o.String()
	}
	return svc.s.change("give %s %s", svc.spec.Name, strings.Join(texts, ", "))
}

// Drop removes a port.
func (svc *Service) Drop(port Port) *Step {
	svc.ports = slices.DeleteFunc(svc.ports, port.same)
	return svc.s.change("drop %s from %s", port, svc.spec.Name)
}

// Delete deletes the Service, then its slices.
func (svc *Service) Delete() *Step {
	svc.deleted, svc.orphaned = true, false
	return svc.s.change("delete %s", svc.spec.Name)
}

// Orphan deletes the Service and leaves its slices.
func (svc *Service) Orphan() *Step {
	svc.deleted, svc.orphaned = true, true
	return svc.s.change("delete %s but not its slices", svc.spec.Name)
}

// Create makes a deleted Service again, with the same addresses and the given changes.
func (svc *Service) Create(options ...ServiceOption) *Step {
	svc.deleted = false
	for _, o := range options {
		o.applyTo(svc)
	}
	return svc.s.change("create %s again", svc.spec.Name)
}
