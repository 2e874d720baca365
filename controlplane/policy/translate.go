package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/throughline/throughline/controlplane/policy/labelindex"
	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// translation is a NetworkPolicy in canonical form: every list is sorted, and has no repeats.
type translation struct {
	user policyapi.User
	// object names the SharedPolicy that has these rules.
	object  string
	rules   policyapi.SharedPolicy
	queries map[string]policyapi.Query
}

// hashed names a value by its JSON, in which no two fields can run together.
func hashed(prefix string, value any) string {
	text, _ := json.Marshal(value) // it is plain data
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%s-%x", prefix, sum[:16])
}

func setName(q policyapi.Query) string { return hashed("set", q) }

func translate(o reconcile.Object) (*translation, error) {
	spec, err := policyapi.Spec[networkingv1.NetworkPolicySpec](o)
	if err != nil {
		return nil, fmt.Errorf("spec: %w", err)
	}
	t := &translation{user: policyapi.User{Namespace: o.GetNamespace(), Name: o.GetName()}, queries: map[string]policyapi.Query{}}
	if t.user.Pods, err = selectorText(&spec.PodSelector); err != nil {
		return nil, fmt.Errorf("spec.podSelector: %w", err)
	}
	var ingress, egress policyapi.Direction
	for i, rule := range spec.Ingress {
		if err := t.addRules(&ingress, "from", rule.From, rule.Ports); err != nil {
			return nil, fmt.Errorf("spec.ingress[%d].%w", i, err)
		}
	}
	for i, rule := range spec.Egress {
		if err := t.addRules(&egress, "to", rule.To, rule.Ports); err != nil {
			return nil, fmt.Errorf("spec.egress[%d].%w", i, err)
		}
	}
	if len(spec.PolicyTypes) == 0 {
		t.rules.Ingress = &ingress
		if len(spec.Egress) > 0 {
			t.rules.Egress = &egress
		}
	}
	for i, kind := range spec.PolicyTypes {
		switch kind {
		case networkingv1.PolicyTypeIngress:
			t.rules.Ingress = &ingress
		case networkingv1.PolicyTypeEgress:
			t.rules.Egress = &egress
		default:
			return nil, fmt.Errorf("spec.policyTypes[%d]: %.40q is not Ingress or Egress", i, kind)
		}
	}
	for _, d := range []*policyapi.Direction{&ingress, &egress} {
		slices.SortFunc(d.Rules, policyapi.Rule.Compare)
		d.Rules = slices.Compact(d.Rules)
	}
	cited := t.rules.Sets()
	maps.DeleteFunc(t.queries, func(name string, _ policyapi.Query) bool { return !slices.Contains(cited, name) })
	t.object = hashed("np", t.rules)
	return t, nil
}

// addRules adds a rule for each port. The field is "from" or "to".
func (t *translation) addRules(d *policyapi.Direction, field string, peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) error {
	canonical := make([]policyapi.Peer, len(peers))
	for i, peer := range peers {
		var err error
		if canonical[i], err = t.peer(peer); err != nil {
			return fmt.Errorf("%s[%d]: %w", field, i, err)
		}
	}
	slices.SortFunc(canonical, comparePeers)
	canonical = slices.CompactFunc(canonical, func(a, b policyapi.Peer) bool { return comparePeers(a, b) == 0 })

	rules := make([]policyapi.Rule, max(len(ports), 1))
	for i, port := range ports {
		var err error
		if rules[i], err = portRule(port); err != nil {
			return fmt.Errorf("ports[%d]: %w", i, err)
		}
	}
	for _, rule := range rules {
		query := policyapi.Query{Peers: canonical}
		// A node knows the names of its own pods' ports, but not those of the pods that they send to.
		if field == "to" && rule.PortName != "" {
			query.Protocol, query.PortName = rule.Protocol, rule.PortName
			if len(peers) == 0 {
				query.Peers = []policyapi.Peer{{}}
			}
		}
		if len(query.Peers) > 0 {
			rule.Peers = setName(query)
			t.queries[rule.Peers] = query
		}
		d.Rules = append(d.Rules, rule)
	}
	return nil
}

func comparePeers(a, b policyapi.Peer) int {
	return cmp.Or(cmp.Compare(a.Namespaces, b.Namespaces), cmp.Compare(a.Pods, b.Pods), cmp.Compare(a.CIDR, b.CIDR), slices.Compare(a.Except, b.Except))
}

func (t *translation) peer(in networkingv1.NetworkPolicyPeer) (out policyapi.Peer, err error) {
	switch selects := in.PodSelector != nil || in.NamespaceSelector != nil; {
	case in.IPBlock != nil && selects:
		return out, errors.New("an ipBlock cannot be combined with a selector")
	case in.IPBlock != nil:
		b, err := parseBlock(in.IPBlock.CIDR, in.IPBlock.Except)
		return b.peer(), err
	case !selects:
		return out, errors.New("a peer needs an ipBlock, a podSelector or a namespaceSelector")
	}
	own := &metav1.LabelSelector{MatchLabels: labelindex.Named(t.user.Namespace)}
	if out.Namespaces, err = selectorText(cmp.Or(in.NamespaceSelector, own)); err != nil {
		return out, fmt.Errorf("namespaceSelector: %w", err)
	}
	if out.Pods, err = selectorText(cmp.Or(in.PodSelector, &metav1.LabelSelector{})); err != nil {
		return out, fmt.Errorf("podSelector: %w", err)
	}
	return out, nil
}

// selectorText writes a selector in the syntax of kubectl's --selector.
func selectorText(s *metav1.LabelSelector) (string, error) {
	operators := map[metav1.LabelSelectorOperator]selection.Operator{
		metav1.LabelSelectorOpIn: selection.In, metav1.LabelSelectorOpNotIn: selection.NotIn,
		metav1.LabelSelectorOpExists: selection.Exists, metav1.LabelSelectorOpDoesNotExist: selection.DoesNotExist,
	}
	expressions := slices.Clone(s.MatchExpressions)
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		expressions = append(expressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{s.MatchLabels[key]}})
	}
	var parts []string
	for _, e := range expressions {
		operator, known := operators[e.Operator]
		if !known {
			return "", fmt.Errorf("the operator %.40q is not In, NotIn, Exists or DoesNotExist", e.Operator)
		}
		values := slices.Compact(slices.Sorted(slices.Values(e.Values)))
		if operator == selection.In && len(values) == 1 {
			operator = selection.Equals
		}
		requirement, err := labels.NewRequirement(e.Key, operator, values)
		if err != nil {
			return "", err
		}
		parts = append(parts, requirement.String())
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), ","), nil
}

func portRule(p networkingv1.NetworkPolicyPort) (policyapi.Rule, error) {
	rule := policyapi.Rule{Protocol: corev1.ProtocolTCP}
	if p.Protocol != nil {
		rule.Protocol = *p.Protocol
	}
	switch {
	case !slices.Contains([]corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}, rule.Protocol):
		return rule, fmt.Errorf("the protocol %.40q is not TCP, UDP or SCTP", rule.Protocol)
	case p.EndPort != nil && (p.Port == nil || p.Port.Type == intstr.String):
		return rule, errors.New("endPort needs a port that is a number")
	case p.Port == nil:
		return rule, nil
	case p.Port.Type == intstr.String:
		if problems := validation.IsValidPortName(p.Port.StrVal); len(problems) > 0 {
			return rule, fmt.Errorf("the port name %.40q %s", p.Port.StrVal, problems[0])
		}
		rule.PortName = p.Port.StrVal
		return rule, nil
	case p.Port.IntVal < 1 || p.Port.IntVal > 65535:
		return rule, fmt.Errorf("the port %d is not from 1 to 65535", p.Port.IntVal)
	case p.EndPort != nil && (*p.EndPort < p.Port.IntVal || *p.EndPort > 65535):
		return rule, fmt.Errorf("endPort %d is not from the port, %d, to 65535", *p.EndPort, p.Port.IntVal)
	}
	if rule.Port = p.Port.IntVal; p.EndPort != nil && *p.EndPort > rule.Port {
		rule.EndPort = *p.EndPort
	}
	return rule, nil
}
