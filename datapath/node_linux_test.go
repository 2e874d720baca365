package datapath_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/topology/network"
)

func (n *node) object(edit func(*corev1.Node)) {
	object := corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}, ObjectMeta: metav1.ObjectMeta{Name: n.name}}
	edit(&object)
	n.apply(object)
}

func (n *node) sysctl(name, value string) {
	check(n.t, n.net.In(n.Host, func() error { return os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0) }))
}

// reach checks that each protocol gets a large answer.
func (c *cluster) reach(from *network.Host, to ...netip.AddrPort) {
	c.t.Helper()
	for _, addr := range to {
		for _, protocol := range protocols {
			for range 8 {
				if _, err := c.probe(from, protocol, addr, 3000); err != nil {
					c.t.Fatalf("%s to %s: %v", protocol, addr, err)
				}
			}
		}
	}
}

func TestABalancerSeesTheHealthOfANodeThatIsBeingDeleted(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.addNode("a")
	a.object(func(*corev1.Node) {})
	a.start()
	outside, public := must(c.net.AddOutside(a.Host)), netip.AddrPortFrom(a.Addrs[0], healthAddress.Port())
	expect := func(path string, want int) {
		t.Helper()
		await(t, fmt.Sprint(want, " for ", path), func() error {
			if status, body, err := c.get(outside, public, path); err != nil || status != want {
				return errors.Join(err, errors.New(body))
			}
			return nil
		})
	}
	expect("/healthz", http.StatusOK)
	expect("/metrics", http.StatusForbidden)
	a.object(func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
	})
	expect("/healthz", http.StatusServiceUnavailable)
	expect("/livez", http.StatusOK)
	a.launch("--health-address=:10256")
	expect("/metrics", http.StatusOK)
}

func TestTheNodesTellWhichClientsArePods(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.addNode("a"), c.addNode("b")
	local := func(spec *corev1.ServiceSpec) { spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal }
	s, client := c.publish("web", 0, b.addPods("pod"), local), b.addPod("client", network.PodOptions{})
	a.start("--cluster-cidr=")
	b.object(func(n *corev1.Node) { n.Spec.PodCIDR = b.PodRanges[0].String() })
	// The node a has no backend, so it serves only the cluster's own clients.
	await(t, "the pod to count as one", func() error {
		conn := must(c.dial(client.Host, "udp", s.on(a.Addrs[0])))
		must(conn.Write([]byte("\n")))
		if !strings.Contains(a.run("flows"), conn.LocalAddr().String()) {
			return errors.New("it has opened no flow")
		}
		return nil
	})
	a.gate.Hold("nodes")
	a.launch("--cluster-cidr=")
	a.awaitStatus(healthAddress, "/healthz", http.StatusServiceUnavailable)
	c.reach(client.Host, s.on(a.Addrs[0]))
}

func TestStrictReversePathFilteringIsNoHindrance(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.addNode("a"), c.addNode("b")
	pods := append(a.addPods("near"), b.addPods("far")...)
	s := c.publish("web", 0, pods)
	a.sysctl("conf/all/rp_filter", "1")
	a.start()
	for _, from := range []*network.Host{a.Host, pods[0].Host, must(c.net.AddOutside(a.Host))} {
		c.reach(from, s.ingress(0), s.on(a.Addrs[0]))
	}
}

func TestANodeThatDoesNotForwardIsRefused(t *testing.T) {
	t.Parallel()
	a := newCluster(t).addNode("a")
	a.sysctl("ip_forward", "0")
	if out, err := a.try(); err == nil || !strings.Contains(out, "set net.ipv4.ip_forward=1") {
		t.Errorf("got %v: %s", err, out)
	}
}

func TestAMasqueradedPodGetsAnswersToANodePortsNumber(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.addNode("a")
	pods := a.addPods("pod")
	s, server := c.publish("web", 0, pods), a.listen("server", must(c.net.AddOutside(a.Host)))
	a.start()
	check(t, c.net.In(a.Host, func() error {
		rules := must(nftables.New())
		table := rules.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: "nat"})
		chain := rules.AddChain(&nftables.Chain{Table: table, Name: "out", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookPostrouting, Priority: nftables.ChainPriorityNATSource})
		rules.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{&expr.Masq{}}})
		return rules.Flush()
	}))
	own := s.on(pods[0].Addrs[0])
	for protocol, local := range map[string]net.Addr{"tcp": net.TCPAddrFromAddrPort(own), "udp": net.UDPAddrFromAddrPort(own)} {
		var conn net.Conn
		check(t, c.net.In(pods[0].Host, func() (err error) {
			conn, err = (&net.Dialer{LocalAddr: local, Timeout: patience}).Dial(protocol, netip.AddrPortFrom(server.Addrs[0], backendPort).String())
			return err
		}))
		check(t, conn.SetDeadline(time.Now().Add(patience)))
		must(conn.Write([]byte("\n")))
		if line, want := must(bufio.NewReader(conn).ReadString('\n')), "server "+s.on(a.Addrs[0]).String(); !strings.HasPrefix(line, want) {
			t.Errorf("%s: the answer is %q, not %q", protocol, line, want)
		}
	}
	c.reach(server.Host, s.on(a.Addrs[0]))
}

// addLink gives the calling thread's namespace a device that is up, with an address if one is given.
func addLink(link netlink.Link, addr string) error {
	if err := netlink.LinkAdd(link); err != nil {
		return err
	}
	return raise(link.Attrs().Name, addr)
}

func raise(name, addr string) error {
	link := must(netlink.LinkByName(name))
	if err := netlink.LinkSetUp(link); err != nil || addr == "" {
		return err
	}
	return netlink.AddrAdd(link, must(netlink.ParseAddr(addr)))
}

func TestClientsBehindATunnelReachServices(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a, b := c.addNode("a"), c.addNode("b")
	s, empty := c.publish("web", 0, append(a.addPods("near"), b.addPods("far")...)), c.publish("empty", 1, nil)
	client := must(c.net.AddOutside(a.Host))
	var ends []*os.File
	for i, host := range []*network.Host{a.Host, client} {
		tunnel := &netlink.Tuntap{LinkAttrs: netlink.LinkAttrs{Name: "tunnel"}, Mode: netlink.TUNTAP_MODE_TUN, Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true}
		check(t, c.net.In(host, func() error { return addLink(tunnel, fmt.Sprintf("192.0.2.%d/24", i+1)) }))
		ends = append(ends, tunnel.Fds[0])
		t.Cleanup(func() { check(t, tunnel.Fds[0].Close()) })
	}
	for i, end := range ends {
		go func() { _, _ = io.Copy(struct{ io.Writer }{ends[1-i]}, struct{ io.Reader }{end}) }() // a packet at a time, until the test ends
	}
	a.start()
	inner := netip.MustParseAddr("192.0.2.1")
	c.reach(client, s.on(inner))
	for _, protocol := range protocols {
		if _, err := c.probe(client, protocol, empty.on(inner), 1); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%s to a Service with no backend: %v", protocol, err)
		}
	}
	// The node's own traffic is first routed into the tunnel.
	check(t, c.net.In(a.Host, func() error {
		return netlink.RouteAdd(&netlink.Route{LinkIndex: must(netlink.LinkByName("tunnel")).Attrs().Index, Dst: netlink.NewIPNet(s.clusterIP(0).Addr().AsSlice())})
	}))
	c.reach(a.Host, s.clusterIP(0))
}

func TestPodsOnABridgeReachEachOtherThroughServices(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	a := c.addNode("a")
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "pods"}}
	check(t, c.net.In(a.Host, func() error { return addLink(bridge, "192.0.2.1/24") }))
	var pods []backend
	for i := range 2 {
		host, name := must(c.net.AddBarePod(a.Host)), fmt.Sprint("port", i)
		host.Addrs = []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 2)})}
		namespace := must(os.Open(host.Path()))
		port := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name, MasterIndex: bridge.Index}, PeerName: "eth0", PeerNamespace: netlink.NsFd(namespace.Fd())}
		check(t, errors.Join(c.net.In(a.Host, func() error { return errors.Join(addLink(port, ""), netlink.LinkSetHairpin(port, true)) }), namespace.Close()))
		check(t, c.net.In(host, func() error {
			return errors.Join(raise("eth0", host.Addrs[0].String()+"/24"), netlink.RouteAdd(&netlink.Route{Gw: net.IPv4(192, 0, 2, 1)}))
		}))
		pods = append(pods, a.listen(name, host))
	}
	s := c.publish("web", 0, pods)
	a.start()
	for _, from := range []*network.Host{pods[0].Host, a.Host, must(c.net.AddOutside(a.Host))} {
		c.reach(from, s.ingress(0), s.on(a.Addrs[0]))
	}
}
