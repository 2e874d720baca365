// Package objects turns a timeline's symbolic nodes, pods, Services and slices
// into Kubernetes objects, and its destinations into addresses.
package objects

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/certificate"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Book remembers which addresses names have.
type Book struct {
	hosts map[string]history.Host
	// namespaces has the namespace of each pod.
	namespaces map[string]string
	services   map[string]*allocation
	// addresses numbers the external IPs that applied objects have asked for, by name.
	addresses    map[string]int
	certificates map[string]certificate.Pair
	// allocated and nodePorts count what has been handed out.
	allocated, nodePorts int
}

// NewBook returns an empty book.
func NewBook() *Book {
	return &Book{
		hosts: map[string]history.Host{}, namespaces: map[string]string{}, services: map[string]*allocation{}, addresses: map[string]int{},
		certificates: map[string]certificate.Pair{},
	}
}

// AddHost records a host's addresses.
func (b *Book) AddHost(h history.Host) { b.hosts[h.Name] = h }

// Flow begins the record of a flow that the host sends, with the addresses of both ends.
func (b *Book) Flow(f timeline.Flow, from history.Host) (history.Flow, error) {
	addr, err := b.Resolve(f.To)
	if err != nil {
		return history.Flow{}, fmt.Errorf("flow %s: %w", f.Name, err)
	}
	record := history.Flow{Flow: f, Addr: addr, Client: from.Addrs[FamilyIndex(f.To.Family)]}
	if addr.Addr().IsLoopback() {
		record.Client = addr.Addr()
	}
	return record, nil
}

// Variables gives each host's addresses as NAME.IPv4 and NAME.IPv6, for objects that a scenario applies.
func (b *Book) Variables() map[string]string {
	variables := map[string]string{}
	for name, host := range b.hosts {
		for i, addr := range host.Addrs {
			variables[name+"."+string(families[i])] = addr.String()
		}
	}
	return variables
}

var families = [...]timeline.Family{timeline.IPv4, timeline.IPv6}

// FamilyIndex is the place of a family's address among a host's.
func FamilyIndex(f timeline.Family) int {
	if f == timeline.IPv6 {
		return 1
	}
	return 0
}

// NodeAddr returns one of a node's addresses.
func (b *Book) NodeAddr(node string, which timeline.NodeAddress, family timeline.Family) netip.Addr {
	switch which {
	case timeline.Loopback:
		return [...]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}[FamilyIndex(family)]
	case timeline.Secondary, timeline.Next:
		return b.hosts[node].Secondary[FamilyIndex(family)]
	default:
		return b.hosts[node].Addrs[FamilyIndex(family)]
	}
}

// Join lists addresses or prefixes with commas, as Kubernetes flags take them.
func Join[T fmt.Stringer](values []T) string { return strings.Join(texts(values), ",") }

func texts[T fmt.Stringer](values []T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = v.String()
	}
	return out
}

// Node returns a ready node.
func (b *Book) Node(name string, podRanges []netip.Prefix) *corev1.Node {
	node := &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{PodCIDR: podRanges[0].String(), PodCIDRs: texts(podRanges)},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	for _, addr := range b.hosts[name].Addrs {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: addr.String()})
	}
	node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: name})
	return node
}

// PendingPod returns a pod without a status, to which slices can then refer.
func (b *Book) PendingPod(spec timeline.Pod) *corev1.Pod {
	b.namespaces[spec.Name] = spec.In()
	container := corev1.Container{Name: "backend", Image: "throughline"}
	for _, p := range spec.Ports {
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: p.Name, Protocol: corev1.Protocol(p.Protocol), ContainerPort: int32(p.Port)})
	}
	for _, p := range spec.HostPorts {
		port := corev1.ContainerPort{Protocol: corev1.Protocol(p.Protocol), HostPort: int32(p.Port), ContainerPort: int32(p.TargetPort)}
		if p.Address != "" {
			port.HostIP = b.NodeAddr(spec.Node, p.Address, p.Family).String()
		}
		// Without a host IP, one port stands for both families.
		if n := len(container.Ports); n == 0 || container.Ports[n-1] != port {
			container.Ports = append(container.Ports, port)
		}
	}
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: spec.Name, Namespace: spec.In(), Labels: spec.Labels},
		Spec:       corev1.PodSpec{NodeName: spec.Node, HostNetwork: spec.HostNetwork, Containers: []corev1.Container{container}},
	}
}

// Pod returns a pod that runs or, until it has addresses, is pending.
func (b *Book) Pod(spec timeline.Pod) *corev1.Pod {
	pod, own, node := b.PendingPod(spec), b.hosts[spec.Name].Addrs, b.hosts[spec.Node].Addrs
	// A kubelet reports the node's addresses before the pod has any.
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, HostIP: node[0].String()}
	for _, addr := range node {
		pod.Status.HostIPs = append(pod.Status.HostIPs, corev1.HostIP{IP: addr.String()})
	}
	if len(own) == 0 {
		return pod
	}
	pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, own[0].String()
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	for _, addr := range own {
		pod.Status.PodIPs = append(pod.Status.PodIPs, corev1.PodIP{IP: addr.String()})
	}
	return pod
}

// Slice returns an EndpointSlice. Like Kubernetes' controller, it copies its Service's labels, and lists no pod that is pending.
func (b *Book) Slice(spec timeline.Slice) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		TypeMeta:    metav1.TypeMeta{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
		ObjectMeta:  metav1.ObjectMeta{Name: spec.Name, Namespace: cmp.Or(spec.Namespace, timeline.Namespace), Labels: map[string]string{}},
		AddressType: discoveryv1.AddressType(spec.Family),
		Endpoints:   []discoveryv1.Endpoint{},
	}
	if a := b.services[spec.Service]; a != nil {
		for key, value := range a.labels {
			slice.Labels[key] = value
		}
	}
	slice.Labels[discoveryv1.LabelServiceName], slice.Labels[discoveryv1.LabelManagedBy] = spec.Service, "throughline"
	for _, p := range spec.Ports {
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &p.Name, Protocol: new(corev1.Protocol(p.Protocol)), Port: new(int32(p.Port))})
	}
	for _, e := range spec.Endpoints {
		pod, running := b.hosts[e.Pod]
		if !running {
			continue
		}
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{pod.Addrs[FamilyIndex(spec.Family)].String()}, Conditions: conditions(e.State), NodeName: &pod.Node,
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: b.namespaces[e.Pod], Name: e.Pod}, Hints: hints(e),
		})
	}
	return slice
}

func hints(e timeline.Endpoint) *discoveryv1.EndpointHints {
	if e.ForZone == "" && e.ForNode == "" {
		return nil
	}
	var h discoveryv1.EndpointHints
	if e.ForZone != "" {
		h.ForZones = []discoveryv1.ForZone{{Name: e.ForZone}}
	}
	if e.ForNode != "" {
		h.ForNodes = []discoveryv1.ForNode{{Name: e.ForNode}}
	}
	return &h
}

func conditions(state timeline.State) discoveryv1.EndpointConditions {
	if state == timeline.Unstated {
		return discoveryv1.EndpointConditions{}
	}
	return discoveryv1.EndpointConditions{
		Ready:       new(state == timeline.Ready || state == timeline.Published || state == timeline.PublishedStopping),
		Serving:     new(state == timeline.Ready || state == timeline.Terminating),
		Terminating: new(state == timeline.Terminating || state == timeline.Stopping || state == timeline.PublishedStopping),
	}
}
