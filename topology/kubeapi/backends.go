package kubeapi

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The limits of kube-apiserver on an EndpointSlice.
const (
	maxSliceEndpoints = 1000
	maxSlicePorts     = 20000
	maxAddresses      = 100
	maxHints          = 8
)

// admitSlice defaults and validates an EndpointSlice; old is nil for a new one.
func admitSlice(slice, old *discoveryv1.EndpointSlice) field.ErrorList {
	var p problems
	typePath, portsPath, endpointsPath := field.NewPath("addressType"), field.NewPath("ports"), field.NewPath("endpoints")
	p.add(oneOf(typePath, slice.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)...)
	if old != nil {
		p.add(apivalidation.ValidateImmutableField(slice.AddressType, old.AddressType, typePath)...)
	}
	p.atMost(portsPath, len(slice.Ports), maxSlicePorts)
	names := sets.New[string]()
	for i := range slice.Ports {
		port, path := &slice.Ports[i], portsPath.Index(i)
		setDefault(&port.Name, new(""))
		setDefault(&port.Protocol, new(corev1.ProtocolTCP))
		if *port.Name != "" {
			p.invalid(path.Child("name"), *port.Name, validation.IsDNS1123Label(*port.Name)...)
		}
		p.add(unique(names, path.Child("name"), *port.Name)...)
		p.protocol(path.Child("protocol"), *port.Protocol)
		if port.AppProtocol != nil {
			p.invalid(path.Child("appProtocol"), *port.AppProtocol, validation.IsQualifiedName(*port.AppProtocol)...)
		}
	}
	p.atMost(endpointsPath, len(slice.Endpoints), maxSliceEndpoints)
	for i, endpoint := range slice.Endpoints {
		p.endpoint(endpointsPath.Index(i), endpoint, slice.AddressType)
	}
	return field.ErrorList(p)
}

func (p *problems) atMost(path *field.Path, count, limit int) {
	if count > limit {
		p.add(field.TooMany(path, count, limit))
	}
}

func (p *problems) endpoint(path *field.Path, endpoint discoveryv1.Endpoint, addressType discoveryv1.AddressType) {
	if len(endpoint.Addresses) == 0 {
		p.add(field.Required(path.Child("addresses"), "must contain at least 1 address"))
	}
	p.atMost(path.Child("addresses"), len(endpoint.Addresses), maxAddresses)
	for i, text := range endpoint.Addresses {
		path := path.Child("addresses").Index(i)
		if addressType == discoveryv1.AddressTypeFQDN {
			p.add(validation.IsFullyQualifiedDomainName(path, text)...)
		} else if addr := p.routableAddress(path, text); addr.IsValid() && string(familyOf(addr)) != string(addressType) {
			p.invalid(path, text, fmt.Sprintf("must be an %s address", addressType))
		}
	}
	if name := endpoint.NodeName; name != nil {
		p.invalid(path.Child("nodeName"), *name, validation.IsDNS1123Subdomain(*name)...)
	}
	if name := endpoint.Hostname; name != nil {
		p.invalid(path.Child("hostname"), *name, validation.IsDNS1123Label(*name)...)
	}
	if hints := endpoint.Hints; hints != nil {
		zonesPath, nodesPath := path.Child("hints", "forZones"), path.Child("hints", "forNodes")
		p.atMost(zonesPath, len(hints.ForZones), maxHints)
		p.atMost(nodesPath, len(hints.ForNodes), maxHints)
		zones, nodes := sets.New[string](), sets.New[string]()
		for i, zone := range hints.ForZones {
			p.add(unique(zones, zonesPath.Index(i), zone.Name)...)
		}
		for i, node := range hints.ForNodes {
			p.add(unique(nodes, nodesPath.Index(i), node.Name)...)
		}
	}
}

// admitPod defaults and validates the ports and addresses of a Pod, which is
// all of it that a service proxy reads.
func admitPod(pod *corev1.Pod) field.ErrorList {
	var p problems
	p.containerPorts(specPath.Child("initContainers"), pod.Spec.InitContainers, pod.Spec.HostNetwork)
	p.containerPorts(specPath.Child("containers"), pod.Spec.Containers, pod.Spec.HostNetwork)
	status := &pod.Status
	setDefault(&status.Phase, corev1.PodPending)
	if status.PodIP == "" && len(status.PodIPs) > 0 {
		status.PodIP = status.PodIPs[0].IP
	} else if status.PodIP != "" && slices.Index(status.PodIPs, corev1.PodIP{IP: status.PodIP}) != 0 {
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	return field.ErrorList(p)
}

func (p *problems) containerPorts(path *field.Path, containers []corev1.Container, hostNetwork bool) {
	hostPorts := sets.New[string]()
	for c, container := range containers {
		names := sets.New[string]()
		for i := range container.Ports {
			port, path := &container.Ports[i], path.Index(c).Child("ports").Index(i)
			setDefault(&port.Protocol, corev1.ProtocolTCP)
			if hostNetwork {
				setDefault(&port.HostPort, port.ContainerPort)
				p.forbidIf(port.HostPort != port.ContainerPort, path.Child("hostPort"), "must match containerPort when hostNetwork is true")
			}
			p.portNumber(path.Child("containerPort"), port.ContainerPort)
			p.protocol(path.Child("protocol"), port.Protocol)
			if port.Name != "" {
				p.invalid(path.Child("name"), port.Name, validation.IsValidPortName(port.Name)...)
				p.add(unique(names, path.Child("name"), port.Name)...)
			}
			if port.HostPort != 0 {
				p.portNumber(path.Child("hostPort"), port.HostPort)
				p.add(unique(hostPorts, path.Child("hostPort"), fmt.Sprintf("%s/%s/%d", port.HostIP, port.Protocol, port.HostPort))...)
			}
		}
	}
}
