package neg_test

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/neg"
	"github.com/throughline/throughline/controlplane/subset"
)

func (w *world) expectMembers(want ...string) {
	w.t.Helper()
	w.settle()
	if !slices.Equal(w.members(), want) {
		w.t.Fatalf("the members are %v, want %v", w.members(), want)
	}
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		kind      kind
		zones     []int
		endpoints int
		want      []int
	}{
		{internalCluster, []int{30, 30, 30}, 1, []int{8, 8, 8}},
		{internalCluster, []int{9, 9, 9, 9, 9}, 1, []int{5, 5, 5, 5, 5}},
		{internalCluster, []int{240, 1, 1}, 1, []int{22, 1, 1}},
		{internalLocal, []int{240, 1, 1}, 242, []int{240, 1, 1}},
		{internalLocal, []int{100, 100, 100}, 300, []int{83, 83, 84}},
		{externalCluster, []int{30, 30, 30}, 2, []int{3, 3, 3}},
		{externalCluster, []int{30, 30, 30}, 30, []int{10, 10, 10}},
		{externalCluster, []int{200, 200}, 400, []int{125, 125}},
		{externalLocal, []int{1600, 1600}, 3200, []int{1500, 1500}},
	} {
		all := nodes(c.zones...)
		var got []int
		for _, g := range settled(t, subset.GKE{}, c.kind, all, namesOf(all[:c.endpoints])...).only().Groups {
			got = append(got, len(g.Endpoints))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s over %v with %d endpoints: got %v, want %v", c.kind, c.zones, c.endpoints, got, c.want)
		}
	}
}

func TestAnExternalClusterServiceKeepsItsSize(t *testing.T) {
	for _, s := range strategies {
		all := nodes(40)
		w := settled(t, s, externalCluster, all, namesOf(all[:20])...)
		w.put(slice("web", "a-0000"))
		if events := w.settle(); len(events) > 0 {
			t.Errorf("%s: fewer endpoints caused %+v", s.Name(), events)
		}
		w.put(nodes(40, 40)...)
		w.settle()
		if len(w.members()) != 20 {
			t.Errorf("%s: %d members after a second zone, want 20", s.Name(), len(w.members()))
		}
	}
}

func TestWhatExcludesANode(t *testing.T) {
	label := func(key string) func(*corev1.Node) { return func(n *corev1.Node) { n.Labels[key] = "false" } }
	for name, edit := range map[string]func(*corev1.Node){
		"autoscaler":    func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}} },
		"master":        label("node-role.kubernetes.io/master"),
		"excluded":      label("node.kubernetes.io/exclude-from-external-load-balancers"),
		"alpha":         label("alpha.service-controller.kubernetes.io/exclude-balancer"),
		"drain":         drain,
		"no conditions": func(n *corev1.Node) { n.Status.Conditions = nil },
		"no pod CIDR":   func(n *corev1.Node) { n.Spec.PodCIDR = "" },
		"no zone":       func(n *corev1.Node) { n.Spec.ProviderID = "gce://project//a-0000" },
	} {
		t.Run(name, func(t *testing.T) {
			for _, k := range []kind{internalCluster, internalLocal} {
				w := settled(t, subset.GKE{}, k, nodes(2), "a-0000", "a-0001")
				w.change("a-0000", edit)
				w.expectMembers("a-0001")
				w.put(node("a", 0))
				w.expectMembers("a-0000", "a-0001")
			}
		})
	}
}

func TestLocalFollowsTheEndpoints(t *testing.T) {
	for _, s := range strategies {
		w := settled(t, s, internalLocal, nodes(5))
		endpoints := slice("web", "a-0000", "a-0001", "a-0002", "a-0003", "unknown")
		endpoints.Endpoints[1].Conditions.Ready = new(false)
		endpoints.Endpoints[2].Conditions.Terminating = new(true)
		endpoints.Endpoints[3].TargetRef = nil
		w.put(endpoints)
		w.expectMembers("a-0000", "a-0001")
		w.remove(endpoints) // no slice at all
		w.expectMembers("a-0000", "a-0001")
		w.put(slice("web"))
		w.expectMembers()
	}
}

func TestKeepDrainingKeepsALocalNodeWhileItHostsEndpoints(t *testing.T) {
	w := newWorld(t, subset.GKE{}, func(o *neg.Options) { o.KeepDraining = true })
	w.put(append(nodes(2), service("web", internalLocal), slice("web", "a-0000", "a-0001"))...)
	w.change("a-0000", drain)
	w.expectMembers("a-0000", "a-0001")
	w.put(slice("web", "a-0001"))
	w.expectMembers("a-0001")
	w.put(service("web", internalCluster))
	w.expectMembers("a-0001")
}

func TestAChosenNodeWithoutAnAddressUsesItsPlace(t *testing.T) {
	w := settled(t, subset.GKE{}, internalCluster, nodes(40))
	w.change(w.members()[0], func(n *corev1.Node) { n.Status.Addresses[0].Address = "nonsense" })
	w.settle()
	if len(w.members()) != 23 {
		t.Errorf("%d members, want 23", len(w.members()))
	}
}

func TestANodeThatChangesItsAddressIsAttachedAnew(t *testing.T) {
	for _, s := range strategies {
		w := settled(t, s, internalCluster, nodes(1))
		w.change("a-0000", func(n *corev1.Node) {
			n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "2001:db8::9"}, {Type: corev1.NodeInternalIP, Address: "198.18.9.9"}}
		})
		w.settle()
		want := []cloudapi.Endpoint{{Node: "a-0000", IPv4: netip.MustParseAddr("198.18.9.9"), IPv6: netip.MustParseAddr("2001:db8::9")}}
		if got := w.only().Groups[0].Endpoints; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", s.Name(), got, want)
		}
	}
}

func TestAServiceInAnotherNetworkTakesTheNodesLinkedToIt(t *testing.T) {
	w := settled(t, subset.GKE{}, internalCluster, nodes(2))
	w.change("a-0001", func(n *corev1.Node) {
		n.Annotations = map[string]string{"networking.gke.io/north-interfaces": `[{"network": "blue", "ipAddress": "198.18.200.1"}]`}
	})
	blue := service("web", internalCluster)
	blue.Spec.Selector = map[string]string{"networking.gke.io/network": "blue"}
	w.put(blue)
	w.expectMembers("a-0001")
	if got := w.only().Groups[0].Endpoints[0].IPv4.String(); got != "198.18.200.1" {
		t.Errorf("attached under %s, not under its address in that network", got)
	}
}

func TestNames(t *testing.T) {
	long := strings.Repeat("x", 60)
	for _, c := range []struct{ namespace, name, want, wantInSubnet string }{
		{"default", "web", `default-web`, `default-web-[0-9a-z]{6}`},
		{long, long, `x{20}-x{19}`, `x{16}-x{16}-[0-9a-z]{6}`},
		{long[:20], long, `x{10}-x{29}`, `x{8}-x{24}-[0-9a-z]{6}`},
	} {
		w := newWorld(t, subset.GKE{}, func(o *neg.Options) { o.DefaultSubnet = "main" })
		svc, endpoints := service(c.name, internalCluster), slice(c.name)
		svc.Namespace, endpoints.Namespace = c.namespace, c.namespace
		w.put(append(nodes(2), svc, endpoints)...)
		w.change("a-0001", func(n *corev1.Node) { n.Labels["cloud.google.com/gke-node-pool-subnet"] = "extra" })
		w.expectMembers("a-0000", "a-0001")
		for _, g := range w.only().Groups {
			middle := map[string]string{"a-0000": c.want, "a-0001": c.wantInSubnet}[g.Endpoints[0].Node]
			if len(g.Name) > 63 || !regexp.MustCompile(`^k8s2-m4pmn1ba-`+middle+`-[0-9a-z]{8}$`).MatchString(g.Name) {
				t.Errorf("the group of %s is named %s, want %s in the middle", g.Endpoints[0].Node, g.Name, middle)
			}
		}
	}
	if got := settled(t, subset.GKE{}, internalCluster, nodes(1)).balancers()[0]; got != "k8s2-m4pmn1ba-default-web-z90hy5ef" {
		t.Errorf("default/web is named %s", got)
	}
}

func TestTheFrontendFollowsTheService(t *testing.T) {
	w := settled(t, subset.Steady{}, internalCluster, nodes(1))
	svc := service("web", internalLocal)
	svc.Spec.HealthCheckNodePort = 31000
	svc.Spec.Ports = []corev1.ServicePort{{Protocol: "UDP", Port: 53}, {Protocol: "TCP", Port: 443}, {Protocol: "SCTP", Port: 9}}
	svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "198.18.16.1"}, {Hostname: "web.example"}}
	w.put(svc)
	w.settle()
	want := &cloudapi.Frontend{
		Service: "default/web", Addresses: []netip.Addr{netip.MustParseAddr("198.18.16.1")}, TCP: []uint16{443}, UDP: []uint16{53},
		Health: cloudapi.HealthCheck{Port: 31000, Path: "/healthz"}, TCPDrain: 30 * time.Second,
	}
	if got := w.only().Frontend; !got.Equal(want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWhatHasNoReasonIsDeleted(t *testing.T) {
	for name, end := range map[string]func(*world){
		"deleted": func(w *world) { w.remove(service("web", internalCluster)) },
		"another controller's": func(w *world) {
			svc := service("web", internalCluster)
			svc.Spec.LoadBalancerClass = new("example.com/other")
			w.put(svc)
		},
		"deleted while no controller ran": func(w *world) {
			delete(w.objects, keyOf(service("web", internalCluster)))
			w.restart()
		},
	} {
		w := settled(t, subset.Steady{}, internalCluster, nodes(2, 2))
		w.remove(node("b", 0), node("b", 1))
		w.settle()
		if len(w.only().Groups) != 1 {
			t.Errorf("a zone without nodes keeps its group: %v", w.only().Groups)
		}
		end(w)
		w.settle()
		if len(w.balancers()) > 0 {
			t.Errorf("%s: %v is left", name, w.balancers())
		}
	}
}

func TestAnotherClustersBalancerIsLeftAlone(t *testing.T) {
	w := settled(t, subset.Steady{}, internalCluster, nodes(1))
	clear(w.objects)
	w.options.ClusterID = "other"
	w.restart()
	w.expectMembers("a-0000")
}
