package neg

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/controlplane/cloudapi"
)

// What GKE puts on Nodes.
const (
	autoscalerTaint      = "ToBeDeletedByClusterAutoscaler"
	operationLabel       = "operation.gke.io/type"
	subnetLabel          = "cloud.google.com/gke-node-pool-subnet"
	interfacesAnnotation = "networking.gke.io/north-interfaces"

	defaultNetwork = "default"
)

var excludingLabels = []string{
	"node-role.kubernetes.io/master",
	corev1.LabelNodeExcludeBalancers,
	"alpha.service-controller.kubernetes.io/exclude-balancer",
}

// place is where a group is. The default subnet is "".
type place struct{ zone, subnet string }

// node is all that matters of a Node. Readiness and cordoning do not, so they
// cause no sync: the balancer's health check sees to a node that has failed.
type node struct {
	place
	// endpoint is the node in the default network. It has no address if the Node has no valid one.
	endpoint cloudapi.Endpoint
	// interfaces is the annotation that lists the node's further networks.
	interfaces string
	// excluded rules the node out for good, and draining for an upgrade or a resize.
	excluded, draining bool
}

func readNode(n *corev1.Node, defaultSubnet string) node {
	v := node{
		place:      place{zone: zoneOf(n.Spec.ProviderID)},
		endpoint:   cloudapi.Endpoint{Node: n.Name},
		interfaces: n.Annotations[interfacesAnnotation],
		draining:   n.Labels[operationLabel] == "drain",
	}
	if subnet := n.Labels[subnetLabel]; subnet != defaultSubnet && defaultSubnet != "" {
		v.subnet = subnet
	}
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			v.endpoint = withAddress(v.endpoint, a.Address)
		}
	}
	v.excluded = v.zone == "" || n.Spec.PodCIDR == "" || len(n.Status.Conditions) == 0 ||
		slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == autoscalerTaint }) ||
		slices.ContainsFunc(excludingLabels, func(label string) bool { _, has := n.Labels[label]; return has })
	return v
}

// zoneOf returns the zone of "gce://project/zone/instance", or "".
func zoneOf(providerID string) string {
	path, ok := strings.CutPrefix(providerID, "gce://")
	if parts := strings.Split(path, "/"); ok && len(parts) == 3 && !slices.Contains(parts, "") {
		return parts[1]
	}
	return ""
}

// withAddress adds an address, if it is valid and the first of its family.
func withAddress(e cloudapi.Endpoint, text string) cloudapi.Endpoint {
	switch addr, _ := netip.ParseAddr(text); {
	case addr.Unmap().Is4():
		e.IPv4 = cmp.Or(e.IPv4, addr.Unmap())
	case addr.Is6():
		e.IPv6 = cmp.Or(e.IPv6, addr)
	}
	return e
}

// in returns the node's endpoint in a network, if it has a link to it.
func (n node) in(network string) (cloudapi.Endpoint, bool) {
	if network == defaultNetwork {
		return n.endpoint, true
	}
	var links []struct{ Network, IPAddress string }
	_ = json.Unmarshal([]byte(n.interfaces), &links) // what cannot be read links to nothing
	for _, link := range links {
		if link.Network == network {
			return withAddress(cloudapi.Endpoint{Node: n.endpoint.Node}, link.IPAddress), true
		}
	}
	return cloudapi.Endpoint{}, false
}

// eligible reports whether the node may be a member of a Service in the network.
func (n node) eligible(network string, evenDraining bool) bool {
	_, linked := n.in(network)
	return linked && !n.excluded && (evenDraining || !n.draining)
}
