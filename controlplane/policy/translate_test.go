package policy

import (
	"flag"
	"net/netip"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/policy/policytest"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true") // rapid defines both
	m.Run()
}

func translated(t rapid.TB, p *networkingv1.NetworkPolicy) *translation {
	t.Helper()
	out, err := translate(policytest.Object(p))
	if err != nil {
		t.Fatalf("a sound policy was refused: %v", err)
	}
	return out
}

func shuffle[T any](t *rapid.T, list []T) {
	if len(list) > 1 {
		copy(list, rapid.Permutation(list).Draw(t, "order"))
	}
}

func shuffleRule(t *rapid.T, peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) {
	shuffle(t, peers)
	shuffle(t, ports)
	for _, peer := range peers {
		if peer.IPBlock != nil {
			shuffle(t, peer.IPBlock.Except)
		}
		for _, s := range []*metav1.LabelSelector{peer.PodSelector, peer.NamespaceSelector} {
			for i := 0; s != nil && i < len(s.MatchExpressions); i++ {
				shuffle(t, s.MatchExpressions[i].Values)
			}
			if s != nil {
				shuffle(t, s.MatchExpressions)
			}
		}
	}
}

func TestReorderedPoliciesShareAnObject(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := policytest.RandomPolicy(t)
		q := p.DeepCopy()
		q.Name, q.Spec.PodSelector = "other", policytest.RandomPolicy(t).Spec.PodSelector
		shuffle(t, q.Spec.PolicyTypes)
		shuffle(t, q.Spec.Ingress)
		shuffle(t, q.Spec.Egress)
		for _, rule := range q.Spec.Ingress {
			shuffleRule(t, rule.From, rule.Ports)
		}
		for _, rule := range q.Spec.Egress {
			shuffleRule(t, rule.To, rule.Ports)
		}
		if a, b := translated(t, p), translated(t, q); a.object != b.object {
			t.Fatalf("%+v and %+v have different objects", a.rules, b.rules)
		}
	})
}

func TestLookalikesNeverShare(t *testing.T) {
	seen := map[string]string{}
	for _, spec := range []string{
		`{}`, `{ingress: [{}]}`, `{policyTypes: [Egress]}`, `{policyTypes: [Ingress, Egress]}`,
		`{ingress: [{ports: [{port: 80}]}]}`,
		`{ingress: [{ports: [{port: 80, endPort: 81}]}]}`,
		`{ingress: [{ports: [{port: 80, endPort: 82}]}]}`,
		`{ingress: [{ports: [{port: 80, endPort: 81}, {port: 80, endPort: 82}]}]}`,
		`{ingress: [{ports: [{port: 80, protocol: SCTP}]}]}`,
		`{ingress: [{ports: [{protocol: SCTP}]}]}`,
		`{policyTypes: [Egress], egress: [{ports: [{port: 80}]}]}`,
		`{ingress: [{ports: [{port: http}]}]}`,
		`{ingress: [{ports: [{port: admin}]}]}`,
		`{egress: [{ports: [{port: http}]}]}`,
		`{egress: [{ports: [{port: admin}]}]}`,
		`{ingress: [{from: [{podSelector: {matchLabels: {a: bc, d: e}}}]}]}`,
		`{ingress: [{from: [{podSelector: {matchLabels: {a: b, cd: e}}}]}]}`,
		`{ingress: [{from: [{podSelector: {}}]}]}`,
		`{ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}`,
		`{ingress: [{from: [{podSelector: {matchLabels: {a: b}}, namespaceSelector: {matchLabels: {c: d}}}]}]}`,
		`{ingress: [{from: [{podSelector: {matchLabels: {a: b}}}, {namespaceSelector: {matchLabels: {c: d}}}]}]}`,
		`{ingress: [{from: [{podSelector: {matchLabels: {c: d}}, namespaceSelector: {matchLabels: {a: b}}}]}]}`,
		`{ingress: [{from: [{ipBlock: {cidr: 198.19.0.0/16}}]}]}`,
		`{ingress: [{from: [{ipBlock: {cidr: 198.19.0.0/16, except: [198.19.1.0/24]}}]}]}`,
	} {
		object := translated(t, policytest.Policy("x", "p", spec)).object
		if other, taken := seen[object]; taken {
			t.Errorf("%s and %s share an object", spec, other)
		}
		seen[object] = spec
	}
}

func TestNamespaceMattersOnlyForItsOwnPeers(t *testing.T) {
	for spec, shared := range map[string]bool{
		`{ingress: [{from: [{podSelector: {}}]}]}`:                        false,
		`{ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}`: true,
		`{ingress: [{ports: [{port: http}]}]}`:                            true,
	} {
		if x, y := translated(t, policytest.Policy("x", "p", spec)), translated(t, policytest.Policy("y", "p", spec)); (x.object == y.object) != shared {
			t.Errorf("%s in two namespaces: shared is %t", spec, !shared)
		}
	}
}

func TestEveryPortIsKept(t *testing.T) {
	got := translated(t, policytest.Policy("x", "p", `{ingress: [{ports: [{protocol: UDP}, {}, {protocol: SCTP, port: 9}, {port: 80, endPort: 81}, {port: 80, endPort: 90}]}]}`))
	want := []policyapi.Rule{{Protocol: "SCTP", Port: 9}, {Protocol: "TCP"}, {Protocol: "TCP", Port: 80, EndPort: 81}, {Protocol: "TCP", Port: 80, EndPort: 90}, {Protocol: "UDP"}}
	if !slices.Equal(got.rules.Ingress.Rules, want) {
		t.Errorf("got %+v, want %+v", got.rules.Ingress.Rules, want)
	}
}

func TestMalformedPoliciesNameTheirFault(t *testing.T) {
	for spec, want := range map[string]string{
		`{policyTypes: [Sideways]}`:                                                          `spec.policyTypes[0]: "Sideways" is not Ingress or Egress`,
		`{podSelector: {matchExpressions: [{key: a, operator: Near}]}}`:                      `spec.podSelector: the operator "Near"`,
		`{podSelector: {matchExpressions: [{key: a, operator: In}]}}`:                        `values set can't be empty`,
		`{ingress: [{}, {from: [{podSelector: {matchLabels: {a: "b,c=d"}}}]}]}`:              `spec.ingress[1].from[0]: podSelector: `,
		`{egress: [{to: [{}]}]}`:                                                             `spec.egress[0].to[0]: a peer needs`,
		`{egress: [{to: [{podSelector: {}, ipBlock: {cidr: "::/0"}}]}]}`:                     `cannot be combined`,
		`{ingress: [{from: [{ipBlock: {cidr: 198.19.0.0/33}}]}]}`:                            `"198.19.0.0/33" is not a CIDR`,
		`{ingress: [{from: [{ipBlock: {cidr: 198.19.0.0/16, except: [198.18.0.0/24]}}]}]}`:   `198.18.0.0/24 is not a proper part of 198.19.0.0/16`,
		`{ingress: [{from: [{ipBlock: {cidr: 198.19.0.0/16, except: ["2001:db8::/64"]}}]}]}`: `is not a proper part`,
		`{ingress: [{ports: [{protocol: ICMP}]}]}`:                                           `spec.ingress[0].ports[0]: the protocol "ICMP"`,
		`{ingress: [{ports: [{port: 0}]}]}`:                                                  `the port 0 is not from 1 to 65535`,
		`{ingress: [{ports: [{port: 65536}]}]}`:                                              `the port 65536`,
		`{ingress: [{ports: [{port: 81, endPort: 80}]}]}`:                                    `endPort 80 is not from the port, 81`,
		`{ingress: [{ports: [{port: http, endPort: 80}]}]}`:                                  `endPort needs a port that is a number`,
		`{ingress: [{ports: [{endPort: 80}]}]}`:                                              `endPort needs a port`,
		`{ingress: [{ports: [{port: "no such name"}]}]}`:                                     `the port name "no such name"`,
	} {
		if _, err := translate(policytest.Object(policytest.Policy("x", "p", spec))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
}

func TestRangesCoverJustTheBlock(t *testing.T) {
	addr := func(last int) netip.Addr { return netip.AddrFrom4([4]byte{198, 19, 0, byte(last)}) }
	rapid.Check(t, func(t *rapid.T) {
		b := block{cidr: netip.PrefixFrom(addr(0), 25)}
		for range rapid.IntRange(0, 5).Draw(t, "holes") {
			b.except = append(b.except, netip.PrefixFrom(addr(rapid.IntRange(0, 127).Draw(t, "at")), rapid.IntRange(26, 32).Draw(t, "bits")).Masked())
		}
		ranges := b.ranges()
		for last := range 256 {
			contains := func(p netip.Prefix) bool { return p.Contains(addr(last)) }
			if want := contains(b.cidr) && !slices.ContainsFunc(b.except, contains); slices.ContainsFunc(ranges, contains) != want {
				t.Fatalf("%v stands for %+v, and is wrong about %s", ranges, b, addr(last))
			}
		}
	})
}
