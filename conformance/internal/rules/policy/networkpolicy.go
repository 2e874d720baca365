package policy

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	utilnet "k8s.io/utils/net"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/throughline/throughline/conformance/internal/oracle"
)

// This file reads one version of one NetworkPolicy, word for word as the API describes it.

// networkPolicy is a version of a policy. A malformed one says nothing.
type networkPolicy struct {
	namespace string
	spec      networkingv1.NetworkPolicySpec
	malformed bool
}

// clause is a rule of either direction.
type clause struct {
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

func (p *networkPolicy) UnmarshalJSON(body []byte) error {
	var object networkingv1.NetworkPolicy
	readable := json.Unmarshal(body, &object) == nil
	p.namespace, p.spec = object.Namespace, object.Spec
	p.malformed = !readable || !p.sound()
	return nil
}

func (p *networkPolicy) clauses(direction networkingv1.PolicyType) (all []clause) {
	if direction == networkingv1.PolicyTypeIngress {
		for _, rule := range p.spec.Ingress {
			all = append(all, clause{rule.From, rule.Ports})
		}
		return all
	}
	for _, rule := range p.spec.Egress {
		all = append(all, clause{rule.To, rule.Ports})
	}
	return all
}

func (p *networkPolicy) sound() bool {
	sound := soundSelector(&p.spec.PodSelector)
	for _, direction := range p.spec.PolicyTypes {
		sound = sound && (direction == networkingv1.PolicyTypeIngress || direction == networkingv1.PolicyTypeEgress)
	}
	for _, c := range append(p.clauses(networkingv1.PolicyTypeIngress), p.clauses(networkingv1.PolicyTypeEgress)...) {
		for _, peer := range c.peers {
			sound = sound && soundPeer(peer)
		}
		for _, port := range c.ports {
			sound = sound && soundPort(port)
		}
	}
	return sound
}

func soundSelector(s *metav1.LabelSelector) bool {
	_, err := metav1.LabelSelectorAsSelector(s)
	return err == nil
}

func soundPeer(peer networkingv1.NetworkPolicyPeer) bool {
	selects := peer.PodSelector != nil || peer.NamespaceSelector != nil
	if peer.IPBlock == nil {
		return selects && soundSelector(peer.PodSelector) && soundSelector(peer.NamespaceSelector)
	}
	_, block, err := utilnet.ParseCIDRSloppy(peer.IPBlock.CIDR)
	return !selects && err == nil && !slices.ContainsFunc(peer.IPBlock.Except, func(text string) bool {
		_, hole, err := utilnet.ParseCIDRSloppy(text)
		if err != nil {
			return true
		}
		outer, _ := block.Mask.Size()
		inner, _ := hole.Mask.Size()
		return !block.Contains(hole.IP) || inner <= outer
	})
}

func soundPort(port networkingv1.NetworkPolicyPort) bool {
	switch protocol := oracle.ValueOr(port.Protocol, corev1.ProtocolTCP); {
	case protocol != corev1.ProtocolTCP && protocol != corev1.ProtocolUDP && protocol != corev1.ProtocolSCTP:
		return false
	case port.Port == nil:
		return port.EndPort == nil
	case port.Port.Type == intstr.String:
		return port.EndPort == nil && len(validation.IsValidPortName(port.Port.StrVal)) == 0
	}
	first, last := port.Port.IntVal, oracle.ValueOr(port.EndPort, port.Port.IntVal)
	return 1 <= first && first <= last && last <= 65535
}

// party is one end of a connection, in one version of its objects.
type party struct {
	addr netip.Addr
	// pod is nil for an address that is no pod's. Namespace has the labels of the pod's.
	pod       *corev1.Pod
	namespace labels.Set
}

// attempt is a connection, as the policies of one of its ends see it.
type attempt struct {
	direction     networkingv1.PolicyType
	subject, peer party
	protocol      corev1.Protocol
	port          int32
	omits         omission
}

// omission is what Kubernetes lets an implementation leave out: the end of a range of ports, and blocks for the cluster's own addresses.
type omission struct{ endPort, blocks bool }

func matches(s *metav1.LabelSelector, set labels.Set) bool {
	for key, want := range s.MatchLabels {
		if value, has := set[key]; !has || value != want {
			return false
		}
	}
	return !slices.ContainsFunc(s.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		value, has := set[r.Key]
		holds := has && (len(r.Values) == 0 || slices.Contains(r.Values, value))
		return holds != (r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpExists)
	})
}

// isolates reports whether the policy, which may be nil, applies to the attempt.
func (p *networkPolicy) isolates(a attempt) bool {
	if p == nil || p.namespace != a.subject.pod.Namespace || !matches(&p.spec.PodSelector, a.subject.pod.Labels) {
		return false
	}
	if len(p.spec.PolicyTypes) == 0 {
		return a.direction == networkingv1.PolicyTypeIngress || len(p.spec.Egress) > 0
	}
	return slices.Contains(p.spec.PolicyTypes, a.direction)
}

func (p *networkPolicy) allows(a attempt) bool {
	return p.isolates(a) && slices.ContainsFunc(p.clauses(a.direction), func(c clause) bool {
		return (len(c.ports) == 0 || slices.ContainsFunc(c.ports, a.isFor)) &&
			(len(c.peers) == 0 || slices.ContainsFunc(c.peers, func(peer networkingv1.NetworkPolicyPeer) bool {
				return (peer.IPBlock == nil || !a.omits.blocks) && a.peer.is(peer, p.namespace)
			}))
	})
}

func (a attempt) isFor(port networkingv1.NetworkPolicyPort) bool {
	switch {
	case oracle.ValueOr(port.Protocol, corev1.ProtocolTCP) != a.protocol:
		return false
	case port.Port == nil:
		return true
	case port.Port.Type == intstr.Int && a.omits.endPort:
		return port.Port.IntVal == a.port
	case port.Port.Type == intstr.Int:
		return port.Port.IntVal <= a.port && a.port <= oracle.ValueOr(port.EndPort, port.Port.IntVal)
	}
	destination := a.subject.pod
	if a.direction == networkingv1.PolicyTypeEgress {
		destination = a.peer.pod
	}
	return destination != nil && numberOf(destination, port.Port.StrVal, a.protocol) == a.port
}

// numberOf returns the number of a pod's named port, or zero. Sidecars count, after the other containers.
func numberOf(pod *corev1.Pod, name string, protocol corev1.Protocol) int32 {
	for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		runs := i < len(pod.Spec.Containers) || oracle.ValueOr(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		for _, p := range container.Ports {
			if runs && p.Name == name && cmp.Or(p.Protocol, corev1.ProtocolTCP) == protocol {
				return p.ContainerPort
			}
		}
	}
	return 0
}

func (p party) is(peer networkingv1.NetworkPolicyPeer, home string) bool {
	switch {
	case peer.IPBlock != nil:
		return p.within(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, p.within)
	case p.pod == nil || peer.PodSelector != nil && !matches(peer.PodSelector, p.pod.Labels):
		return false
	case peer.NamespaceSelector == nil:
		return p.pod.Namespace == home
	}
	return matches(peer.NamespaceSelector, p.namespace)
}

func (p party) within(cidr string) bool {
	_, block, err := utilnet.ParseCIDRSloppy(cidr)
	return err == nil && block.Contains(p.addr.AsSlice())
}
