package policyapi

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/throughline/throughline/controlplane/reconcile"
)

// Pod is all that policy needs to know of a pod.
type Pod struct {
	Labels labels.Set
	Addrs  []netip.Addr
	ports  map[portName]uint16
}

type portName struct {
	protocol corev1.Protocol
	name     string
}

type container struct {
	RestartPolicy corev1.ContainerRestartPolicy `json:"restartPolicy"`
	Ports         []corev1.ContainerPort        `json:"ports"`
}

// ReadPod returns nil unless the object is a pod that has addresses of its own, or will have.
// One that has finished has none, since another may have been given them.
func ReadPod(o reconcile.Object) *Pod {
	var in struct {
		Spec struct {
			HostNetwork    bool        `json:"hostNetwork"`
			Containers     []container `json:"containers"`
			InitContainers []container `json:"initContainers"`
		} `json:"spec"`
		Status struct {
			Phase  corev1.PodPhase `json:"phase"`
			PodIP  string          `json:"podIP"`
			PodIPs []corev1.PodIP  `json:"podIPs"`
		} `json:"status"`
	}
	if o == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &in) != nil ||
		in.Spec.HostNetwork || in.Status.Phase == corev1.PodSucceeded || in.Status.Phase == corev1.PodFailed {
		return nil
	}
	pod := &Pod{Labels: o.GetLabels(), ports: map[portName]uint16{}}
	for _, ip := range append(in.Status.PodIPs, corev1.PodIP{IP: in.Status.PodIP}) {
		if addr, err := netip.ParseAddr(ip.IP); err == nil && !slices.Contains(pod.Addrs, addr.Unmap()) {
			pod.Addrs = append(pod.Addrs, addr.Unmap())
		}
	}
	sidecars := slices.DeleteFunc(in.Spec.InitContainers, func(c container) bool { return c.RestartPolicy != corev1.ContainerRestartPolicyAlways })
	for _, c := range slices.Concat(in.Spec.Containers, sidecars) {
		for _, p := range c.Ports {
			if name := (portName{cmp.Or(p.Protocol, corev1.ProtocolTCP), p.Name}); p.Name != "" && pod.ports[name] == 0 {
				pod.ports[name] = uint16(p.ContainerPort)
			}
		}
	}
	return pod
}

// Port returns the number that the pod gives a name under a protocol, or zero.
func (p *Pod) Port(protocol corev1.Protocol, name string) uint16 {
	return p.ports[portName{protocol, name}]
}

// Equal reports whether policy cannot tell the two apart. Either may be nil.
func (p *Pod) Equal(o *Pod) bool {
	return p == o || p != nil && o != nil && maps.Equal(p.Labels, o.Labels) && slices.Equal(p.Addrs, o.Addrs) && maps.Equal(p.ports, o.ports)
}
