package scenarios

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/throughline/throughline/scenarios/timeline"
)

// NetworkPolicy is a Kubernetes NetworkPolicy.
type NetworkPolicy struct {
	s   *Script
	ref timeline.ObjectRef
}

// NetworkPolicy declares a policy, and with it the policy controller. Its name may be "namespace/name". It
// applies to the pods that a label selector picks, such as "app=web,tier in (a,b)", or with "" to all.
func (s *Script) NetworkPolicy(name, pods string, rules ...PolicyRule) *NetworkPolicy {
	s.Controller(timeline.PolicyController)
	p := &NetworkPolicy{s, s.declare("networking.k8s.io/v1", "NetworkPolicy", name)}
	p.Edit(pods, rules...)
	return p
}

// Edit replaces the policy's selector and all its rules, in one write. It also makes a deleted policy again.
func (p *NetworkPolicy) Edit(pods string, rules ...PolicyRule) *Step {
	spec := networkingv1.NetworkPolicySpec{PodSelector: *p.s.selector(pods)}
	if len(rules) == 0 {
		p.s.mistake("the NetworkPolicy %s needs a rule, such as scenarios.DenyIngress()", p.ref.Name)
	}
	for _, rule := range rules {
		if !slices.Contains(spec.PolicyTypes, rule.direction) {
			spec.PolicyTypes = append(spec.PolicyTypes, rule.direction)
		}
		terms := ruleTerms{s: p.s}
		for _, term := range rule.terms {
			term.addTo(&terms)
		}
		switch {
		case !rule.allows:
		case rule.direction == networkingv1.PolicyTypeIngress:
			spec.Ingress = append(spec.Ingress, networkingv1.NetworkPolicyIngressRule{From: terms.peers, Ports: terms.ports})
		default:
			spec.Egress = append(spec.Egress, networkingv1.NetworkPolicyEgressRule{To: terms.peers, Ports: terms.ports})
		}
	}
	return p.s.Apply(map[string]any{
		"apiVersion": p.ref.APIVersion, "kind": p.ref.Kind, "metadata": map[string]string{"namespace": p.ref.Namespace, "name": p.ref.Name}, "spec": spec,
	})
}

// Delete deletes the policy.
func (p *NetworkPolicy) Delete() *Step { return p.s.Delete(p.ref) }

func (s *Script) selector(text string) *metav1.LabelSelector {
	selector, err := metav1.ParseToLabelSelector(text)
	if err != nil {
		s.mistake("%q is no label selector: %v", text, err)
		return &metav1.LabelSelector{}
	}
	return selector
}

// PolicyRule isolates a policy's pods in one direction, and may allow some connections in it.
type PolicyRule struct {
	direction networkingv1.PolicyType
	allows    bool
	terms     []PolicyTerm
}

// DenyIngress lets the pods accept only what some other rule allows.
func DenyIngress() PolicyRule { return PolicyRule{direction: networkingv1.PolicyTypeIngress} }

// DenyEgress lets the pods open only what some other rule allows.
func DenyEgress() PolicyRule { return PolicyRule{direction: networkingv1.PolicyTypeEgress} }

// AllowIngress is DenyIngress, but for connections from any of the peers to any of the ports. With no peer it allows all, and so with no port.
func AllowIngress(terms ...PolicyTerm) PolicyRule {
	return PolicyRule{networkingv1.PolicyTypeIngress, true, terms}
}

// AllowEgress is DenyEgress, but for connections to any of the peers, at any of the ports.
func AllowEgress(terms ...PolicyTerm) PolicyRule {
	return PolicyRule{networkingv1.PolicyTypeEgress, true, terms}
}

// PolicyTerm is a peer or a port of a rule. A [Port] is the destination pod's, never a Service's:
// TCP(80) by number, TCP(0).Named("http") by name, and TCP(0) for all of the protocol.
type PolicyTerm interface{ addTo(*ruleTerms) }

type ruleTerms struct {
	s     *Script
	peers []networkingv1.NetworkPolicyPeer
	ports []networkingv1.NetworkPolicyPort
}

type policyTerm func(*ruleTerms)

func (add policyTerm) addTo(t *ruleTerms) { add(t) }

func (p Port) addTo(t *ruleTerms) {
	port := networkingv1.NetworkPolicyPort{Protocol: new(corev1.Protocol(p.protocol))}
	if p.name != "" {
		port.Port = new(intstr.FromString(p.name))
	} else if p.number != 0 {
		port.Port = new(intstr.FromInt32(int32(p.number)))
	}
	t.ports = append(t.ports, port)
}

// PortRange is the ports from first to last.
func PortRange(first Port, last uint16) PolicyTerm {
	return policyTerm(func(t *ruleTerms) {
		first.addTo(t)
		t.ports[len(t.ports)-1].EndPort = new(int32(last))
	})
}

// Peers is the pods of the policy's own namespace that a label selector picks.
func Peers(pods string) PolicyTerm {
	return policyTerm(func(t *ruleTerms) {
		t.peers = append(t.peers, networkingv1.NetworkPolicyPeer{PodSelector: t.s.selector(pods)})
	})
}

// PeersIn is the pods that one label selector picks, in the namespaces that another does.
func PeersIn(namespaces, pods string) PolicyTerm {
	return policyTerm(func(t *ruleTerms) {
		t.peers = append(t.peers, networkingv1.NetworkPolicyPeer{NamespaceSelector: t.s.selector(namespaces), PodSelector: t.s.selector(pods)})
	})
}

// Block is a range of addresses with exceptions. It is not checked, so that a scenario can make a malformed policy.
func Block(cidr string, except ...string) PolicyTerm {
	return policyTerm(func(t *ruleTerms) {
		t.peers = append(t.peers, networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: cidr, Except: except}})
	})
}

// Addresses is a block for each address of the hosts, in the script's families.
func Addresses(hosts ...Host) PolicyTerm {
	return policyTerm(func(t *ruleTerms) {
		if len(hosts) == 0 {
			t.s.mistake("Addresses needs a host")
		}
		for _, family := range t.s.families {
			for _, cidr := range cidrsOf(hosts, family) {
				Block(cidr).addTo(t)
			}
		}
	})
}

// AddressesBut is a block of all addresses in each of the script's families, except for the hosts'.
func AddressesBut(hosts ...Host) PolicyTerm {
	return policyTerm(func(t *ruleTerms) {
		for _, family := range t.s.families {
			Block(map[timeline.Family]string{timeline.IPv4: "0.0.0.0/0", timeline.IPv6: "::/0"}[family], cidrsOf(hosts, family)...).addTo(t)
		}
	})
}

// cidrsOf leaves the addresses for the tier to fill in.
func cidrsOf(hosts []Host, family timeline.Family) []string {
	bits := map[timeline.Family]int{timeline.IPv4: 32, timeline.IPv6: 128}[family]
	return each(hosts, func(name string) string { return fmt.Sprintf("$(%s.%s)/%d", name, family, bits) })
}
