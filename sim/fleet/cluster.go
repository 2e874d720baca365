package fleet

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/datapath/balancer"
)

const (
	zones = 3
	// Every tenth Service has the Local policy, and a few pods.
	localEvery, localPods = 10, 6
	// The fleet shrinks by this share at night.
	nightShare = 0.1
	// Of so many nodes, one fails in each wave.
	oneFailsIn = 5000
	port       = 80
)

type node struct {
	number   int
	name     string
	zone     int
	draining bool
}

func (n *node) mac() balancer.MAC {
	return balancer.MAC{2, 0, 0, byte(n.number >> 16), byte(n.number >> 8), byte(n.number)}
}

func (n *node) object() *corev1.Node {
	mac := n.mac()
	address := netip.AddrFrom16([16]byte{0x20, 1, 0xd, 0xb8, 13: mac[3], mac[4], mac[5]})
	o := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name},
		Spec:       corev1.NodeSpec{ProviderID: fmt.Sprintf("gce://fleet/zone-%d/%s", n.zone, n.name), PodCIDR: "198.19.0.0/24"},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.String()}},
		},
	}
	if n.draining {
		o.Labels = map[string]string{"operation.gke.io/type": "drain"}
	}
	return o
}

// service has an internal balancer.
type service struct {
	number int
	name   string
	// hosts has the node of each pod, under the Local policy.
	hosts []*node
}

func (s *service) address() netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18, byte(128 + s.number>>8), byte(s.number)})
}

func (s *service) object() *corev1.Service {
	o := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: s.name, Annotations: map[string]string{"networking.gke.io/load-balancer-type": "Internal"}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: port}}},
	}
	o.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: s.address().String()}}
	if s.hosts != nil {
		o.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	}
	return o
}

func (s *service) slice() *discoveryv1.EndpointSlice {
	o := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: s.name, Labels: map[string]string{discoveryv1.LabelServiceName: s.name}}}
	for i, host := range s.hosts {
		o.Endpoints = append(o.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprint("198.19.0.", i+1)}, NodeName: &host.name, TargetRef: &corev1.ObjectReference{Name: fmt.Sprint("pod-", i)},
		})
	}
	return o
}

// cluster is the nodes and Services as they really are.
type cluster struct {
	r *run
	// serving has the nodes that do not drain, oldest first, and nodes all that exist.
	serving  []*node
	draining []*node
	nodes    map[string]*node
	made     int
	services []*service
}

func newCluster(r *run) *cluster {
	c := &cluster{r: r, nodes: map[string]*node{}}
	for range r.Nodes {
		c.add()
	}
	for i := range r.Services {
		s := &service{number: i, name: fmt.Sprint("service-", i)}
		for len(s.hosts) < localPods && i%localEvery == localEvery-1 {
			s.hosts = append(s.hosts, c.any())
		}
		c.services = append(c.services, s)
	}
	return c
}

func (c *cluster) add() *node {
	c.made++
	n := &node{number: c.made, name: fmt.Sprint("node-", c.made), zone: c.made % zones}
	c.serving, c.nodes[n.name] = append(c.serving, n), n
	return n
}

func (c *cluster) any() *node { return c.serving[c.r.random.IntN(len(c.serving))] }

func (c *cluster) candidate(name string) bool { return c.nodes[name] != nil && !c.nodes[name].draining }

func (c *cluster) list(observe func(object any, deleted bool)) {
	for _, n := range slices.Concat(c.serving, c.draining) {
		observe(n.object(), false)
	}
	for _, s := range c.services {
		observe(s.object(), false)
		observe(s.slice(), false)
	}
}

// turnOver drains the oldest nodes, at the rate that replaces the fleet in a day, and adds as many
// as the hour calls for. It returns what deletes the drained ones, and some that fail without warning.
func (c *cluster) turnOver(now time.Duration) (finish func()) {
	r := c.r
	due := func(at time.Duration) int { return int(int64(r.Nodes) * int64(at/wave) / int64(day/wave)) }
	count := due(now+wave) - due(now)
	c.draining, c.serving = slices.Clone(c.serving[:count]), c.serving[count:]
	night := (1 - math.Cos(2*math.Pi*float64(now%day)/float64(day))) / 2
	for len(c.serving) < int(float64(r.Nodes)*(1-nightShare*night)) {
		r.Result.Joined++
		r.observe(c.add().object(), false)
	}
	for _, n := range c.draining {
		n.draining = true
		r.observe(n.object(), false)
	}
	r.Result.Drained += count
	c.reschedule()
	return func() {
		for range (len(c.serving) + r.random.IntN(oneFailsIn)) / oneFailsIn {
			i := r.random.IntN(len(c.serving))
			r.Result.Failed++
			c.draining = append(c.draining, c.serving[i])
			c.serving = slices.Delete(c.serving, i, i+1)
		}
		for _, n := range c.draining {
			delete(c.nodes, n.name)
			r.observe(n.object(), true)
		}
		c.draining = nil
		c.reschedule()
	}
}

// reschedule moves the pods whose node drains or is gone.
func (c *cluster) reschedule() {
	for _, s := range c.services {
		moved := false
		for i, host := range s.hosts {
			if !c.candidate(host.name) {
				s.hosts[i], moved = c.any(), true
			}
		}
		if moved {
			c.r.observe(s.slice(), false)
		}
	}
}
