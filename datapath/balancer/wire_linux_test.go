package balancer_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/throughline/throughline/datapath/balancer"
	"github.com/throughline/throughline/datapath/balancer/balancertest"
	"github.com/throughline/throughline/topology/network"
)

// wire is a client, balancers and nodes on one bridge, each in its own namespace.
type wire struct {
	*network.Network
	rig
	client *network.Host
}

func (w wire) host(h *network.Host, err error) *network.Host {
	w.t.Helper()
	w.must(err)
	return h
}

// addNode adds a node that owns the Service's addresses, and answers every byte with its number.
func (w wire) addNode(number byte) balancer.Member {
	h := w.host(w.AddNode())
	w.must(w.In(h, func() error {
		loopback, err := netlink.LinkByName("lo")
		w.must(err)
		for _, addr := range addrs {
			w.must(netlink.AddrAdd(loopback, &netlink.Addr{IPNet: netlink.NewIPNet(addr.Addr().AsSlice())}))
		}
		stream, err := net.Listen("tcp", ":53")
		w.must(err)
		w.t.Cleanup(func() { _ = stream.Close() })
		go func() {
			for conn, err := stream.Accept(); err == nil; conn, err = stream.Accept() {
				go func() {
					for _, err := conn.Read([]byte{0}); err == nil; _, err = conn.Read([]byte{0}) {
						_, _ = conn.Write([]byte{number})
					}
					_ = conn.Close()
				}()
			}
		}()
		return nil
	}))
	return balancer.Member{MAC: balancer.MAC(h.MAC), Addr: h.Addrs[0]}
}

func (w wire) addBalancer() (*balancer.Balancer, *network.Host) {
	h, b := w.host(w.AddBalancer()), balancertest.Load(w.t, balancer.Config{ManualClock: true})
	w.must(w.In(h, func() error { return b.Attach(h.Index) }))
	return b, h
}

func (w wire) dial(to netip.AddrPort) (conn net.Conn) {
	w.must(w.In(w.client, func() (err error) {
		conn, err = (&net.Dialer{Timeout: 30 * time.Second}).DialContext(context.Background(), "tcp", to.String())
		return err
	}))
	w.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// ask returns the number of the node that answers, or zero if the connection broke.
func ask(conn net.Conn) byte {
	answer := []byte{0}
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	_, _ = conn.Write(answer)
	_, _ = io.ReadFull(conn, answer)
	return answer[0]
}

func TestRealConnectionsMoveBetweenInstancesAndDrain(t *testing.T) {
	n, err := network.New(true)
	w := wire{Network: n, rig: rig{t: t}}
	w.must(err)
	first, firstHost := w.addBalancer()
	second, secondHost := w.addBalancer()
	w.client = w.host(n.AddOutside(firstHost))
	s, members := service(), []balancer.Member{w.addNode(1), w.addNode(2), w.addNode(3)}
	s.Members = members
	w.must(first.Put(s))
	s.Members = []balancer.Member{members[2], members[0], members[1]}
	w.must(second.Put(s))

	held, seen := map[net.Conn]byte{}, map[byte]bool{}
	for i := range 64 {
		conn := w.dial(addrs[i%2])
		held[conn] = ask(conn)
		seen[held[conn]] = true
	}
	if len(seen) != 3 || seen[0] {
		t.Fatalf("64 connections reached the nodes %v", seen)
	}
	expect := func(when string, broken byte) {
		t.Helper()
		for conn, node := range held {
			if got := ask(conn); got != node && node != broken || got != 0 && node == broken {
				t.Fatalf("%s, a connection to %s on node %d was answered by %d", when, conn.RemoteAddr(), node, got)
			}
		}
	}
	w.must(w.client.RouteLoadBalancers(secondHost))
	expect("on the second instance", 0)
	if c, err := second.Counters(); c.Opened != 64 || err != nil {
		t.Fatalf("the second instance counts %+v: %v", c, err)
	}
	s.Members = members[:2]
	w.must(second.Put(s))
	w.must(second.SetClock(s.TCPDrain - 1))
	expect("during the drain", 0)
	w.must(second.SetClock(s.TCPDrain))
	expect("after the drain", 3)
}
