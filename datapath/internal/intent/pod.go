package intent

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// OfPod reads the host ports of a pod.
func OfPod(node string, pod *corev1.Pod) Intent {
	var in Intent
	if pod.Spec.NodeName != node || pod.Spec.HostNetwork ||
		pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return in
	}
	// Of the init containers, only sidecars run for as long as the pod does.
	sidecars := slices.DeleteFunc(slices.Clone(pod.Spec.InitContainers), func(c corev1.Container) bool {
		return ptr.Deref(c.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways
	})
	for _, container := range slices.Concat(pod.Spec.Containers, sidecars) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				in.readHostPort(pod, port)
			}
		}
	}
	return in
}

func (in *Intent) readHostPort(pod *corev1.Pod, port corev1.ContainerPort) {
	number, validPort := in.port("host port", port.HostPort)
	target, validTarget := in.port("container port", port.ContainerPort)
	protocol, validProtocol := in.protocol(port.Protocol)
	if !validPort || !validTarget || !validProtocol {
		return
	}
	for _, ip := range pod.Status.PodIPs {
		for _, podIP := range in.addrs("pod IP", ip.IP) {
			hostIP, valid := everywhere(podIP), true
			if port.HostIP != "" {
				hostIP, valid = in.addr("host IP", port.HostIP)
			}
			if !valid || hostIP.Is4() != podIP.Is4() {
				continue
			}
			pool := plan.Pool{Active: []plan.Backend{{Addr: netip.AddrPortFrom(podIP, target), Local: true}}}
			frontend := plan.Frontend{Addr: netip.AddrPortFrom(hostIP, number), Protocol: protocol}
			in.claim(originOf(&pod.ObjectMeta), plan.HostPort, frontend, plan.Entry{Inside: pool, Outside: pool})
		}
	}
}
