package datapath_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/topology/network"
)

const (
	servicePort = 80
	backendPort = 8080
	nodePort    = 30080
)

// backend answers each line, over TCP and UDP, with its name, the source that it saw, and the line.
type backend struct {
	*network.Host
	name, node string
}

func (n *node) addPod(name string, options network.PodOptions) backend {
	return n.listen(name, must(n.net.AddPod(n.Host, options)))
}

func (n *node) listen(name string, host *network.Host) backend {
	for _, addr := range host.Addrs {
		check(n.t, n.net.In(host, func() error {
			local := netip.AddrPortFrom(addr, backendPort).String()
			stream, err1 := net.Listen("tcp", local)
			datagrams, err2 := net.ListenPacket("udp", local)
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
			n.t.Cleanup(func() { _, _ = stream.Close(), datagrams.Close() })
			go answerStreams(name, stream)
			go answerDatagrams(name, datagrams)
			return nil
		}))
	}
	return backend{host, name, n.name}
}

func answerStreams(name string, listener net.Listener) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			for lines := bufio.NewScanner(conn); lines.Scan(); {
				_, _ = fmt.Fprintln(conn, name, conn.RemoteAddr(), lines.Text()) // the client notices a loss
			}
			_ = conn.Close()
		}()
	}
}

func answerDatagrams(name string, conn net.PacketConn) {
	buffer := make([]byte, 1<<16)
	for n, from, err := conn.ReadFrom(buffer); err == nil; n, from, err = conn.ReadFrom(buffer) {
		_, _ = conn.WriteTo(fmt.Appendf(nil, "%s %s %s", name, from, buffer[:n]), from) // the client notices a loss
	}
}

type connection struct {
	net.Conn
	lines *bufio.Reader
}

func (c *cluster) dial(from *network.Host, protocol string, to netip.AddrPort) (*connection, error) {
	var conn net.Conn
	if err := c.net.In(from, func() (err error) {
		conn, err = net.DialTimeout(protocol, to.String(), patience)
		return err
	}); err != nil {
		return nil, err
	}
	c.t.Cleanup(func() { _ = conn.Close() })
	return &connection{conn, bufio.NewReaderSize(conn, 1<<16)}, nil
}

type answer struct {
	backend string
	source  netip.Addr
}

func (c *connection) ask(size int) (answer, error) {
	payload := strings.Repeat("x", size) + "\n"
	_, err := io.WriteString(c, payload)
	if err = errors.Join(err, c.SetDeadline(time.Now().Add(patience))); err != nil {
		return answer{}, err
	}
	line, err := c.lines.ReadString('\n')
	if err != nil {
		return answer{}, err
	}
	fields := strings.Split(line, " ")
	if len(fields) != 3 || fields[2] != payload {
		return answer{}, fmt.Errorf("the answer to %d bytes was %.60q", size, line)
	}
	source, err := netip.ParseAddrPort(fields[1])
	return answer{fields[0], source.Addr()}, err
}

// probe asks once, over a new connection.
func (c *cluster) probe(from *network.Host, protocol string, to netip.AddrPort, size int) (answer, error) {
	conn, err := c.dial(from, protocol, to)
	if err != nil {
		return answer{}, err
	}
	a, err := conn.ask(size)
	return a, errors.Join(err, conn.Close())
}

func (c *cluster) get(from *network.Host, addr netip.AddrPort, path string) (status int, body string, err error) {
	conn, err := c.dial(from, "tcp", addr)
	if err != nil {
		return 0, "", err
	}
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", path); err != nil {
		return 0, "", err
	}
	response, err := http.ReadResponse(conn.lines, nil)
	if err != nil {
		return 0, "", err
	}
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), errors.Join(err, response.Body.Close(), conn.Close())
}

// service is a dual-stack LoadBalancer over TCP and UDP. Its number gives its addresses and node port.
type service struct {
	name   string
	number int
}

func (s service) clusterIP(family int) netip.AddrPort {
	return netip.AddrPortFrom(network.ClusterIPs.Addr(family, 10+s.number), servicePort)
}

func (s service) ingress(family int) netip.AddrPort {
	return netip.AddrPortFrom(network.LoadBalancers.Addr(family, 10+s.number), servicePort)
}

func (s service) on(addr netip.Addr) netip.AddrPort {
	return netip.AddrPortFrom(addr, uint16(nodePort+s.number))
}

// frontendsPerService counts two families, two protocols and three ways in.
const frontendsPerService = 12

func (c *cluster) putService(s service, edits ...func(*corev1.ServiceSpec)) {
	object := corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: metav1.ObjectMeta{Name: s.name},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, IPFamilyPolicy: new(corev1.IPFamilyPolicyRequireDualStack)},
	}
	for family := range 2 {
		object.Spec.ClusterIPs = append(object.Spec.ClusterIPs, s.clusterIP(family).Addr().String())
		object.Status.LoadBalancer.Ingress = append(object.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: s.ingress(family).Addr().String()})
	}
	object.Spec.ClusterIP = object.Spec.ClusterIPs[0]
	for _, protocol := range []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP} {
		object.Spec.Ports = append(object.Spec.Ports, corev1.ServicePort{
			Name: strings.ToLower(string(protocol)), Protocol: protocol, Port: servicePort, NodePort: int32(nodePort + s.number),
		})
	}
	for _, edit := range edits {
		edit(&object.Spec)
	}
	c.apply(object)
}

// putBackends sets one protocol's backends.
func (c *cluster) putBackends(s service, protocol string, backends ...backend) {
	for family, addressType := range []discoveryv1.AddressType{discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6} {
		slice := discoveryv1.EndpointSlice{
			TypeMeta:    metav1.TypeMeta{APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
			ObjectMeta:  metav1.ObjectMeta{Name: fmt.Sprintf("%s-%s-%d", s.name, protocol, family), Labels: map[string]string{discoveryv1.LabelServiceName: s.name}},
			AddressType: addressType,
			Ports:       []discoveryv1.EndpointPort{{Name: &protocol, Protocol: new(corev1.Protocol(strings.ToUpper(protocol))), Port: new(int32(backendPort))}},
		}
		for _, b := range backends {
			if family < len(b.Addrs) {
				slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{Addresses: []string{b.Addrs[family].String()}, NodeName: &b.node})
			}
		}
		c.apply(slice)
	}
}

var protocols = []string{"tcp", "udp"}

func (c *cluster) publish(name string, number int, backends []backend, edits ...func(*corev1.ServiceSpec)) service {
	s := service{name, number}
	for _, protocol := range protocols {
		c.putBackends(s, protocol, backends...)
	}
	c.putService(s, edits...)
	return s
}
