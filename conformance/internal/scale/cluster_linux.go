package scale

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
)

const (
	servicePort = 80
	backendNode = "backends"
)

// podRange holds the pods of the first 63 nodes.
var podRange = netip.MustParsePrefix("198.19.0.0/18")

// rangeFor takes the whole address plan if the usual range is too small. kube-proxy's
// nftables mode could not work with that, as it drops what goes to the nodes and pods within it.
func rangeFor(services int) netip.Prefix {
	if usual := network.ClusterIPs[0]; services < 1<<(32-usual.Bits())-1 {
		return usual
	}
	return netip.MustParsePrefix("198.18.0.0/15")
}

// cluster is an API that is full of ClusterIP Services. Each has one TCP port and one slice with
// both backends. The last, by name and by address, has only one of them at a time.
type cluster struct {
	*kubeapi.Server
	backends backends
	addrs    []netip.Addr
	// current is the last Service's backend.
	current int
}

func newCluster(services int, to backends) (*cluster, error) {
	serviceRange := rangeFor(services)
	api, err := kubeapi.New(kubeapi.Options{ServiceCIDRs: []netip.Prefix{serviceRange}})
	if err != nil {
		return nil, err
	}
	c := &cluster{Server: api, backends: to}
	for addr := serviceRange.Addr().Next(); len(c.addrs) < services; addr = addr.Next() {
		if !serviceRange.Contains(addr.Next()) {
			return nil, fmt.Errorf("%s has room for %d Services, not %d", serviceRange, len(c.addrs), services)
		}
		if !network.Segment[0].Contains(addr) && !podRange.Contains(addr) {
			c.addrs = append(c.addrs, addr)
		}
	}
	for i := range services {
		if err := errors.Join(c.apply(c.service(i)), c.apply(c.slice(i))); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *cluster) last() int { return len(c.addrs) - 1 }

func (c *cluster) frontend(service int) netip.AddrPort {
	return netip.AddrPortFrom(c.addrs[service], servicePort)
}

// change gives the last Service the other backend.
func (c *cluster) change() error {
	c.current = (c.current + 1) % len(c.backends)
	return c.apply(c.slice(c.last()))
}

func (c *cluster) apply(object any) error {
	text, err := json.Marshal(object)
	if err == nil {
		_, err = c.Apply(text)
	}
	return err
}

func (c *cluster) applyAll(objects []json.RawMessage) error {
	for _, object := range objects {
		if _, err := c.Apply(object); err != nil {
			return err
		}
	}
	return nil
}

func serviceName(i int) string { return fmt.Sprintf("service-%06d", i) }

func (c *cluster) service(i int) *corev1.Service {
	app := map[string]string{"app": serviceName(i)}
	return &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: serviceName(i), Labels: app},
		Spec: corev1.ServiceSpec{
			ClusterIP: c.addrs[i].String(), Selector: app,
			Ports: []corev1.ServicePort{{Name: "http", Port: servicePort, TargetPort: intstr.FromInt32(backendPort)}},
		},
	}
}

func (c *cluster) slice(i int) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		TypeMeta:    metav1.TypeMeta{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
		ObjectMeta:  metav1.ObjectMeta{Name: serviceName(i) + "-slice", Labels: map[string]string{discoveryv1.LabelServiceName: serviceName(i)}},
		AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(backendPort))}},
	}
	for n, b := range c.backends {
		if i != c.last() || n == c.current {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
				Addresses: []string{b.addr.String()}, NodeName: new(backendNode),
				Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
				TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: metav1.NamespaceDefault, Name: fmt.Sprint(serviceName(i), "-", n)},
			})
		}
	}
	return slice
}

func (c *cluster) register(name string, node *network.Host) error {
	return c.apply(&corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:   corev1.NodeSpec{PodCIDR: node.PodRanges[0].String(), PodCIDRs: []string{node.PodRanges[0].String()}},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: node.Addrs[0].String()}}},
	})
}
