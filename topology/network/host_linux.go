package network

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// Device is every host's link to the rest.
const Device = "eth0"

// Host is a network namespace.
type Host struct {
	// Addrs, Secondary and PodRanges have one entry for each family. Only nodes have the last two.
	Addrs     []netip.Addr
	Secondary []netip.Addr
	PodRanges []netip.Prefix
	// Index and MAC are those of Device. NextHop takes what the host sends to a Service's address.
	Index        int
	MAC, NextHop net.HardwareAddr
	// Peer is the other end of Device: in the node for a pod, or else on the bridge.
	Peer netlink.Link

	ns      netns.NsHandle
	netlink *netlink.Handle
	node    *Host // of a pod
	number  int   // among the hosts of its kind
	pods    int   // made on a node so far
}

// Enter moves the calling thread, which must be locked, into the host.
func (h *Host) Enter() error { return os.NewSyscallError("setns", netns.Set(h.ns)) }

// Path names the host's namespace to other processes, until the host is removed.
func (h *Host) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), h.ns) }

// sysctls apply to every host. A new namespace copies some from the machine, so none is left to that.
var sysctls = []string{
	"ipv4/conf/all/rp_filter=0", "ipv4/conf/default/rp_filter=0",
	"ipv4/conf/all/send_redirects=0", "ipv4/conf/default/send_redirects=0",
	"ipv4/conf/all/accept_redirects=0", "ipv4/conf/default/accept_redirects=0",
	// Without these, nearly all refusals would look like silence.
	"ipv4/icmp_ratelimit=0", "ipv4/icmp_ratemask=0", "ipv6/icmp/ratelimit=0", "ipv6/icmp/ratemask=",
	// A tail-loss probe would look like a lost packet.
	"ipv4/tcp_early_retrans=0",
	"ipv6/conf/default/accept_dad=0", "ipv6/conf/default/addr_gen_mode=1", "ipv6/conf/default/accept_ra=0",
	"ipv6/conf/default/accept_redirects=0",
	"bridge/bridge-nf-call-iptables=0", "bridge/bridge-nf-call-ip6tables=0",
}

// adopt makes a Host of the calling thread's namespace.
func adopt(forwards, ipv6 bool) (*Host, error) {
	flag := map[bool]string{false: "0", true: "1"}
	for _, setting := range append([]string{
		"ipv4/ip_forward=" + flag[forwards], "ipv6/conf/all/forwarding=" + flag[forwards],
		"ipv6/conf/default/disable_ipv6=" + flag[!ipv6],
	}, sysctls...) {
		name, value, _ := strings.Cut(setting, "=")
		err := os.WriteFile("/proc/sys/net/"+name, []byte(value+"\n"), 0)
		needed := strings.HasPrefix(name, "ipv4/") || ipv6 && strings.HasPrefix(name, "ipv6/")
		if err != nil && (needed || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
	}
	h := &Host{}
	var err error
	if h.ns, err = netns.GetFromPath("/proc/thread-self/ns/net"); err != nil {
		return nil, err
	}
	if h.netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
		return nil, err
	}
	const loopback = 1
	return h, h.netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: loopback}})
}

func (h *Host) close() error {
	h.netlink.Close()
	return h.ns.Close()
}

func ipNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

func single(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, a.BitLen()) }

// addAddress adds an address to Device. A spare one is never picked as a source.
func (h *Host) addAddress(p netip.Prefix, spare bool) error {
	addr := &netlink.Addr{IPNet: ipNet(p), Flags: unix.IFA_F_NODAD}
	if spare && p.Addr().Is6() {
		addr.ValidLft = 1<<31 - 1
	}
	if err := h.netlink.AddrAdd(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: h.Index, Name: Device}}, addr); err != nil {
		return fmt.Errorf("add address %s: %w", p, err)
	}
	if p.Addr().Is4() {
		return nil
	}
	// The kernel adds an IPv6 address's local route later, from a work queue.
	return await("the address "+p.String(), func() bool {
		routes, err := h.netlink.RouteGet(p.Addr().AsSlice())
		return err == nil && len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL
	})
}

func (h *Host) addNeighbour(index int, addr netip.Addr, mac net.HardwareAddr) error {
	err := h.netlink.NeighSet(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: addr.AsSlice(), HardwareAddr: mac})
	if err != nil {
		return fmt.Errorf("add neighbour %s: %w", addr, err)
	}
	return nil
}

// Route sends a prefix by way of a neighbour on Device, in place of any route that it had.
func (h *Host) Route(to netip.Prefix, via netip.Addr) error {
	err := h.netlink.RouteReplace(&netlink.Route{LinkIndex: h.Index, Dst: ipNet(to), Gw: via.AsSlice(), Flags: unix.RTNH_F_ONLINK})
	if err != nil {
		return fmt.Errorf("route %s via %s: %w", to, via, err)
	}
	return nil
}

func (h *Host) defaultRoute(via netip.Addr, mac net.HardwareAddr) error {
	everything, _ := via.Prefix(0) // zero bits fit any address
	return errors.Join(h.addNeighbour(h.Index, via, mac), h.Route(everything, via))
}
