// Package policyapi has the objects by which the policy controller tells nodes what to enforce.
// Their definitions are in deploy/crds. It is not a promised API.
package policyapi

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Group is the API group of the objects.
const Group = "policy.throughline.test"

func resource(group, plural, kind string) reconcile.Resource {
	return reconcile.Resource{GroupVersionResource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}, Kind: kind}
}

// The resources that the controller and the nodes watch.
var (
	SharedPolicies  = resource(Group, "sharedpolicies", "SharedPolicy")
	AddressSets     = resource(Group, "addresssets", "AddressSet")
	NetworkPolicies = resource("networking.k8s.io", "networkpolicies", "NetworkPolicy")
)

// Marker names the SharedPolicy that the controller creates once every NetworkPolicy has its own.
// It is of that kind so that a node which sees it has seen all the others.
const Marker = "complete"

// SharedPolicy is the spec of the object that all NetworkPolicies with the same rules share.
type SharedPolicy struct {
	// Ingress and Egress are nil where the policy does not isolate.
	Ingress *Direction `json:"ingress,omitempty"`
	Egress  *Direction `json:"egress,omitempty"`
	Users   []User     `json:"users,omitempty"`
	// Rejected lists the malformed NetworkPolicies. Only the Marker has it.
	Rejected []Rejection `json:"rejected,omitempty"`
}

// Direction is what an isolated pod may accept, or open.
type Direction struct {
	Rules []Rule `json:"rules,omitempty"`
}

// Rule allows the connections that meet all of its conditions.
type Rule struct {
	// Peers names an AddressSet. Empty allows every address.
	Peers string `json:"peers,omitempty"`
	// Protocol is empty for all, and Port zero for all of the protocol's.
	Protocol corev1.Protocol `json:"protocol,omitempty"`
	Port     int32           `json:"port,omitempty"`
	EndPort  int32           `json:"endPort,omitempty"`
	// PortName stands for the number that the destination gives it. On egress, the members of Peers carry that.
	PortName string `json:"portName,omitempty"`
}

// Compare orders rules.
func (r Rule) Compare(o Rule) int {
	return cmp.Or(cmp.Compare(r.Peers, o.Peers), cmp.Compare(r.Protocol, o.Protocol),
		cmp.Compare(r.Port, o.Port), cmp.Compare(r.EndPort, o.EndPort), cmp.Compare(r.PortName, o.PortName))
}

// User is a NetworkPolicy, with the pods that it selects in its namespace.
type User struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Pods is a label selector. Empty selects all.
	Pods string `json:"pods,omitempty"`
}

// Compare orders users.
func (u User) Compare(o User) int {
	return cmp.Or(cmp.Compare(u.Namespace, o.Namespace), cmp.Compare(u.Name, o.Name), cmp.Compare(u.Pods, o.Pods))
}

// Rejection says what is wrong with a NetworkPolicy.
type Rejection struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Reason    string `json:"reason"`
}

// Sets names the AddressSets that the rules cite, in order.
func (p SharedPolicy) Sets() (names []string) {
	for _, d := range []*Direction{p.Ingress, p.Egress} {
		for i := 0; d != nil && i < len(d.Rules); i++ {
			if name := d.Rules[i].Peers; name != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SameRules takes an absent list and an empty one for the same, as the API does.
func (p SharedPolicy) SameRules(o SharedPolicy) bool {
	same := func(a, b *Direction) bool { return a == b || a != nil && b != nil && slices.Equal(a.Rules, b.Rules) }
	return same(p.Ingress, o.Ingress) && same(p.Egress, o.Egress)
}

// AddressSet is the spec of the object that holds the addresses of a rule's peers, in both families.
type AddressSet struct {
	Query Query `json:"query"`
	// Members are in the form of [Member.String].
	Members []string `json:"members,omitempty"`
}

// Query says what belongs in a set.
type Query struct {
	Peers []Peer `json:"peers"`
	// With a PortName, the members are those pods among the peers that name such a port, each with its number.
	Protocol corev1.Protocol `json:"protocol,omitempty"`
	PortName string          `json:"portName,omitempty"`
}

// Peer is an address block if it has a CIDR, and otherwise the pods that two label selectors pick.
type Peer struct {
	Namespaces string   `json:"namespaces,omitempty"`
	Pods       string   `json:"pods,omitempty"`
	CIDR       string   `json:"cidr,omitempty"`
	Except     []string `json:"except,omitempty"`
}

// Member is a range of addresses, or one address with the number of a named port.
type Member struct {
	Prefix netip.Prefix
	Port   uint16
}

// One returns the member for one address. The port may be zero.
func One(addr netip.Addr, port uint16) Member {
	return Member{netip.PrefixFrom(addr, addr.BitLen()), port}
}

// String gives "198.19.1.2", "198.19.0.0/16" or "198.19.1.2:8080".
func (m Member) String() string {
	switch {
	case m.Port != 0:
		return netip.AddrPortFrom(m.Prefix.Addr(), m.Port).String()
	case m.Prefix.IsSingleIP():
		return m.Prefix.Addr().String()
	}
	return m.Prefix.String()
}

// Compare orders members.
func (m Member) Compare(o Member) int {
	return cmp.Or(m.Prefix.Addr().Compare(o.Prefix.Addr()), cmp.Compare(m.Prefix.Bits(), o.Prefix.Bits()), cmp.Compare(m.Port, o.Port))
}

// ParseMembers returns the members in order, each once.
func ParseMembers(texts []string) ([]Member, error) {
	members := make([]Member, len(texts))
	for i, text := range texts {
		if addr, err := netip.ParseAddr(text); err == nil {
			members[i] = One(addr, 0)
		} else if prefix, err := netip.ParsePrefix(text); err == nil {
			members[i] = Member{Prefix: prefix.Masked()}
		} else if both, err := netip.ParseAddrPort(text); err == nil && both.Port() != 0 {
			members[i] = One(both.Addr(), both.Port())
		}
		if prefix := members[i].Prefix; !prefix.IsValid() || prefix.Addr().Is4In6() {
			return nil, fmt.Errorf("the member %q is no address, CIDR or address with a port", text)
		}
	}
	slices.SortFunc(members, Member.Compare)
	return slices.Compact(members), nil
}

// Spec reads an object's spec.
func Spec[T any](o reconcile.Object) (T, error) {
	var all struct {
		Spec T `json:"spec"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &all)
	return all.Spec, err
}

// Put returns the write that gives the named object a spec. Stored is its present version, if it has one.
func Put[T SharedPolicy | AddressSet](r reconcile.Resource, name string, stored reconcile.Object, spec T) reconcile.Write {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec) // both types are plain data
	o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": r.APIVersion(), "kind": r.Kind, "spec": fields}}
	if stored == nil {
		o.SetName(name)
		return reconcile.Write{Verb: reconcile.Create, Resource: r, Object: o}
	}
	o.Object["metadata"] = runtime.DeepCopyJSONValue(stored.Object["metadata"])
	return reconcile.Write{Verb: reconcile.Update, Resource: r, Object: o}
}
