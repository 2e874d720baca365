package datapath_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/topology/network"
)

var localhost = netip.MustParseAddr("127.0.0.1")

func TestEveryClientReachesEveryBackendByEveryAddress(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.addNode("a"), c.addNode("b")
	near, far := a.addPod("near", network.PodOptions{}), b.addPod("far", network.PodOptions{})
	backends := []backend{near, far, a.listen("near-host", a.Host), b.listen("far-host", b.Host)}
	clients := map[string]*network.Host{
		"pod": a.addPod("client", network.PodOptions{}).Host, "node": a.Host, "outside": must(c.net.AddOutside(a.Host)),
		"near": near.Host, "far": far.Host, "other node": b.Host,
	}
	var services []service
	for i, backend := range backends {
		services = append(services, c.publish(backend.name, i, backends[i:i+1]))
	}
	services = append(services, c.publish("empty", len(backends), nil))
	a.start()
	b.start()

	for name, client := range clients {
		for _, s := range services {
			var addrs []netip.AddrPort
			for family := range 2 {
				addrs = append(addrs, s.ingress(family), s.on(a.Addrs[family]), s.on(a.Secondary[family]))
				if name != "outside" {
					addrs = append(addrs, s.clusterIP(family))
				}
			}
			if name == "node" {
				addrs = append(addrs, s.on(localhost))
			}
			for _, addr := range addrs {
				for _, protocol := range protocols {
					// The large size is fragmented. IPv6 cannot fragment what was sized for the loopback device.
					for _, size := range []int{10, 4000} {
						if size > 10 && protocol == "udp" && name == "node" && addr.Addr().Is6() && addr.Port() != servicePort {
							size = 1200
						}
						got, err := c.probe(client, protocol, addr, size)
						if s.name == "empty" && errors.Is(err, syscall.ECONNREFUSED) {
							continue
						}
						if err != nil || got.backend != s.name {
							t.Fatalf("%s to %s at %s, %d bytes of %s: got %v, %v", name, s.name, addr, size, protocol, got, err)
						}
						if name == "pod" && got.source != client.Addrs[0] && got.source != client.Addrs[1] {
							t.Errorf("%s saw the pod as %s through %s", s.name, got.source, addr)
						}
					}
				}
			}
		}
	}
}

func TestLocalPolicyKeepsTheSourceAndAnswersHealthChecks(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.addNode("a"), c.addNode("b")
	near, far, outside := a.addPod("near", network.PodOptions{}), b.addPod("far", network.PodOptions{}), must(c.net.AddOutside(a.Host))
	const healthPort = 31000
	s := c.publish("web", 0, []backend{near, far}, func(spec *corev1.ServiceSpec) {
		spec.ExternalTrafficPolicy, spec.HealthCheckNodePort = corev1.ServiceExternalTrafficPolicyLocal, healthPort
	})
	a.start()
	for family := range 2 {
		for range 20 {
			if got, err := c.probe(outside, "tcp", s.ingress(family), 1); err != nil || got != (answer{"near", outside.Addrs[family]}) {
				t.Fatalf("got %v, %v", got, err)
			}
		}
		body := a.awaitStatus(netip.AddrPortFrom(a.Addrs[family], healthPort), "/", http.StatusOK)
		if !strings.Contains(body, `"name":"web"},"localEndpoints":1,`) {
			t.Errorf("the health check said %s", body)
		}
	}
	for _, protocol := range protocols {
		c.putBackends(s, protocol, far)
	}
	a.awaitStatus(netip.AddrPortFrom(a.Addrs[0], healthPort), "/", http.StatusServiceUnavailable)
	a.awaitOutput("services", "outside=none", 8)
	if got, err := c.probe(near.Host, "tcp", s.ingress(0), 1); err != nil || got.backend != "far" {
		t.Errorf("a pod got %v, %v", got, err)
	}
}

func TestLargeTransfersLearnANarrowPath(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.addNode("a"), c.addNode("b")
	narrow := network.PodOptions{MTU: 1300}
	services := []service{c.publish("near", 0, []backend{a.addPod("near", narrow)}), c.publish("far", 1, []backend{b.addPod("far", narrow)})}
	clients := []*network.Host{a.addPod("client", network.PodOptions{}).Host, a.addPod("narrow", narrow).Host, a.Host, must(c.net.AddOutside(a.Host))}
	a.start()
	b.start()
	for i, client := range clients {
		for _, s := range services {
			for family := range 2 {
				for _, addr := range []netip.AddrPort{s.ingress(family), s.on(a.Addrs[family])} {
					if got, err := c.probe(client, "tcp", addr, 50000); err != nil || got.backend != s.name {
						t.Fatalf("client %d to %s: got %v, %v", i, addr, got, err)
					}
				}
			}
		}
	}
}

func TestHostPortsAreToldApartByAddressAndProtocol(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.addNode("a")
	a.start()
	const hostPort = 5432
	ports := []struct {
		addr     netip.Addr
		protocol string
	}{{localhost, "tcp"}, {a.Addrs[0], "tcp"}, {a.Addrs[0], "udp"}}
	for i, p := range ports {
		pod := a.addPod(fmt.Sprint("pod", i), network.PodOptions{})
		c.apply(corev1.Pod{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: pod.name},
			Spec: corev1.PodSpec{NodeName: a.name, Containers: []corev1.Container{{Name: "main", Ports: []corev1.ContainerPort{{
				HostIP: p.addr.String(), HostPort: hostPort, ContainerPort: backendPort, Protocol: corev1.Protocol(strings.ToUpper(p.protocol)),
			}}}}},
			Status: corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: pod.Addrs[0].String()}}},
		})
	}
	a.awaitOutput("services", "HostPort", len(ports))
	for i, p := range ports {
		if got, err := c.probe(a.Host, p.protocol, netip.AddrPortFrom(p.addr, hostPort), 1); err != nil || got.backend != fmt.Sprint("pod", i) {
			t.Errorf("%v: got %v, %v", p, got, err)
		}
	}
	if got, err := c.probe(a.Host, "udp", netip.AddrPortFrom(localhost, hostPort), 1); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("UDP on loopback, which no pod declares: got %v, %v", got, err)
	}
}
