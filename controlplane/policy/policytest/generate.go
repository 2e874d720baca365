package policytest

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// Pods is few, as are the names of a generated cluster, so that selectors and ports often meet.
const Pods = 6

// These are all that generated objects use.
var (
	Namespaces = []string{"x", "y"}
	Protocols  = []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}
	Ports      = []int32{80, 81, 82, 65535}

	keys      = []string{"a", "in"}
	values    = []string{"b", "notin", ""}
	portNames = []string{"http", "dns"}
)

// Addrs returns the addresses of pod i. Those from Pods on are no pod's.
func Addrs(i int) []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{198, 19, 0, byte(i)}), netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 15: byte(i)})}
}

// Pod returns pod i, which runs on node a if i is even and otherwise on b.
func Pod(i int, namespace string, labels map[string]string, ports ...corev1.ContainerPort) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", i), Namespace: namespace, Labels: labels},
		Spec:       corev1.PodSpec{NodeName: string(rune('a' + i%2)), Containers: []corev1.Container{{Name: "main", Ports: ports}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: Addrs(i)[0].String()}, {IP: Addrs(i)[1].String()}}},
	}
}

// Namespace returns a namespace.
func Namespace(name string, labels map[string]string) *corev1.Namespace {
	return &corev1.Namespace{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}, ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

// Policy returns a NetworkPolicy, given its spec as YAML.
func Policy(namespace, name, spec string) *networkingv1.NetworkPolicy {
	p := &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
	}
	if err := yaml.UnmarshalStrict([]byte(spec), &p.Spec); err != nil {
		panic(err)
	}
	return p
}

// One draws one of the choices.
func One[T any](t *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(t, "choice") }

func upTo[T any](t *rapid.T, n int, draw func(*rapid.T) T) []T {
	return rapid.SliceOfN(rapid.Custom(draw), 0, n).Draw(t, "list")
}

// Labels draws labels.
func Labels(t *rapid.T) map[string]string {
	return rapid.MapOf(rapid.SampledFrom(keys), rapid.SampledFrom(values)).Draw(t, "labels")
}

// RandomPod draws the labels and ports of pod i, whose namespace is fixed.
func RandomPod(t *rapid.T, i int) *corev1.Pod {
	pod := Pod(i, Namespaces[i/2%len(Namespaces)], Labels(t))
	for _, name := range portNames {
		port := []corev1.ContainerPort{{Name: name, ContainerPort: One(t, Ports...), Protocol: One(t, "", corev1.ProtocolUDP, corev1.ProtocolSCTP)}}
		switch One(t, "main", "main", "sidecar", "init", "none") {
		case "main":
			pod.Spec.Containers[0].Ports = append(pod.Spec.Containers[0].Ports, port...)
		case "sidecar":
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Ports: port, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)})
		case "init":
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Ports: port})
		}
	}
	return pod
}

func selector(t *rapid.T) *metav1.LabelSelector {
	s := &metav1.LabelSelector{}
	if One(t, false, true) {
		s.MatchLabels = map[string]string{One(t, keys...): One(t, values...)}
	}
	for range One(t, 0, 0, 1, 2) {
		r := metav1.LabelSelectorRequirement{Key: One(t, keys...), Operator: One(t,
			metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)}
		if r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpNotIn {
			r.Values = rapid.SliceOfN(rapid.SampledFrom(values), 1, 3).Draw(t, "values")
		}
		s.MatchExpressions = append(s.MatchExpressions, r)
	}
	return s
}

func block(t *rapid.T) *networkingv1.IPBlock {
	family := One(t, 0, 1)
	around := func(hostBits ...int) netip.Prefix {
		addr := Addrs(rapid.IntRange(0, Pods).Draw(t, "address"))[family]
		return netip.PrefixFrom(addr, max(0, addr.BitLen()-One(t, hostBits...))).Masked()
	}
	cidr := around(128, 8, 2, 1, 0)
	b := &networkingv1.IPBlock{CIDR: cidr.String()}
	for range One(t, 0, 1, 3) {
		if hole := around(0, 1, 2); cidr.Overlaps(hole) && hole.Bits() > cidr.Bits() {
			b.Except = append(b.Except, hole.String())
		}
	}
	return b
}

func peer(t *rapid.T) networkingv1.NetworkPolicyPeer {
	switch One(t, "pods", "block", "both", "namespaces", "named") {
	case "pods":
		return networkingv1.NetworkPolicyPeer{PodSelector: selector(t)}
	case "block":
		return networkingv1.NetworkPolicyPeer{IPBlock: block(t)}
	case "both":
		return networkingv1.NetworkPolicyPeer{PodSelector: selector(t), NamespaceSelector: selector(t)}
	case "namespaces":
		return networkingv1.NetworkPolicyPeer{NamespaceSelector: selector(t)}
	}
	return networkingv1.NetworkPolicyPeer{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: One(t, Namespaces...)}}}
}

func port(t *rapid.T) networkingv1.NetworkPolicyPort {
	p := networkingv1.NetworkPolicyPort{Protocol: One(t, nil, &Protocols[0], &Protocols[1], &Protocols[2])}
	switch number := One(t, Ports...); One(t, "number", "name", "range", "protocol") {
	case "number":
		p.Port = new(intstr.FromInt32(number))
	case "name":
		p.Port = new(intstr.FromString(One(t, portNames...)))
	case "range":
		p.Port, p.EndPort = new(intstr.FromInt32(number)), new(One(t, Ports[slices.Index(Ports, number):]...))
	}
	return p
}

// RandomPolicy draws a sound NetworkPolicy, under one of a few names.
func RandomPolicy(t *rapid.T) *networkingv1.NetworkPolicy {
	const in, out = networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress
	p := Policy(One(t, Namespaces...), One(t, "p", "q", "r"), "{}")
	p.Spec = networkingv1.NetworkPolicySpec{
		PodSelector: *selector(t), PolicyTypes: One(t, nil, []networkingv1.PolicyType{in}, []networkingv1.PolicyType{out}, []networkingv1.PolicyType{out, in}),
		Ingress: upTo(t, 2, func(t *rapid.T) networkingv1.NetworkPolicyIngressRule {
			return networkingv1.NetworkPolicyIngressRule{From: upTo(t, 2, peer), Ports: upTo(t, 2, port)}
		}),
		Egress: upTo(t, 2, func(t *rapid.T) networkingv1.NetworkPolicyEgressRule {
			return networkingv1.NetworkPolicyEgressRule{To: upTo(t, 2, peer), Ports: upTo(t, 2, port)}
		}),
	}
	return p
}

// Populate puts a random cluster into the API.
func (a *API) Populate(t *rapid.T) {
	for _, name := range Namespaces {
		a.Put(Namespace(name, Labels(t)))
	}
	for i := range Pods {
		a.Put(RandomPod(t, i))
	}
	for range rapid.IntRange(1, 5).Draw(t, "policies") {
		a.Put(RandomPolicy(t))
	}
}

// Change makes one random change of a pod, a namespace or a policy.
func (a *API) Change(t *rapid.T) {
	switch One(t, "pod", "policy", "copy", "namespace", "delete policy", "delete pod") {
	case "pod":
		a.Put(RandomPod(t, rapid.IntRange(0, Pods-1).Draw(t, "pod")))
	case "policy":
		a.Put(RandomPolicy(t))
	case "copy":
		if all := a.List("NetworkPolicy"); len(all) > 0 {
			p := RandomPolicy(t)
			copied := all[rapid.IntRange(0, len(all)-1).Draw(t, "original")].DeepCopy()
			copied.SetNamespace(p.Namespace)
			copied.SetName(p.Name)
			a.Put(copied)
		}
	case "namespace":
		a.Put(Namespace(One(t, Namespaces...), Labels(t)))
	case "delete policy":
		a.Delete("NetworkPolicy", One(t, Namespaces...)+"/"+One(t, "p", "q", "r"))
	default:
		pod := RandomPod(t, rapid.IntRange(0, Pods-1).Draw(t, "pod"))
		a.Delete("Pod", pod.Namespace+"/"+pod.Name)
	}
}

// Stumble delivers the process a few events of one resource, or lets it work for one round.
func (p *Process) Stumble(t *rapid.T) {
	if i := rapid.IntRange(-2, len(p.Resources)-1).Draw(t, "resource"); i < 0 {
		p.Work()
	} else {
		p.Deliver(p.Resources[i], One(t, 1, 2, 100))
	}
}
