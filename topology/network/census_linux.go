package network

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// Census counts the host's rules, chains, sets, routes and the like, by kind.
func (n *Network) Census(h *Host) (map[string]int, error) {
	counts := map[string]int{}
	routes, routesErr := h.netlink.RouteListFiltered(netlink.FAMILY_ALL, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	rules, rulesErr := h.netlink.RuleList(netlink.FAMILY_ALL)
	addrs, addrsErr := h.netlink.AddrList(nil, netlink.FAMILY_ALL)
	counts["routes"], counts["routing rules"], counts["addresses"] = len(routes), len(rules), len(addrs)
	return counts, errors.Join(routesErr, rulesErr, addrsErr, n.In(h, func() error {
		// A kernel that lacks one of these holds nothing in it.
		sets, _ := netlink.IpsetListAll()
		virtual, _ := os.ReadFile("/proc/thread-self/net/ip_vs")
		counts["ipsets"], counts["ipset entries"], counts["IPVS entries"], counts["iptables-legacy rules"] = len(sets), 0, bytes.Count(virtual, []byte("\n")), legacyRules()
		for _, set := range sets {
			if set.Timeout == nil {
				counts["ipset entries"] += len(set.Entries)
			}
		}
		return countNftables(counts)
	}))
}

// countNftables runs inside the host. It also counts what iptables-nft has written.
func countNftables(counts map[string]int) (err error) {
	dump := func(kind int, family uint8, attributes ...*nl.RtAttr) [][]byte {
		request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|kind, unix.NLM_F_DUMP)
		request.AddData(&nl.Nfgenmsg{NfgenFamily: family})
		for _, a := range attributes {
			request.AddData(a)
		}
		messages, dumpErr := request.Execute(unix.NETLINK_NETFILTER, 0)
		// What the target changes meanwhile is counted as it was, or as it will be.
		if !errors.Is(dumpErr, nl.ErrDumpInterrupted) && !errors.Is(dumpErr, unix.ENOENT) {
			err = errors.Join(err, dumpErr)
		}
		return messages
	}
	sets := dump(unix.NFT_MSG_GETSET, unix.AF_UNSPEC)
	counts["netfilter tables"], counts["netfilter chains"] = len(dump(unix.NFT_MSG_GETTABLE, unix.AF_UNSPEC)), len(dump(unix.NFT_MSG_GETCHAIN, unix.AF_UNSPEC))
	counts["netfilter rules"], counts["nftables sets"], counts["nftables set elements"] = len(dump(unix.NFT_MSG_GETRULE, unix.AF_UNSPEC)), len(sets), 0
	for _, set := range sets {
		body := set[nl.SizeofNfgenmsg:]
		if flags := attribute(body, unix.NFTA_SET_FLAGS); flags != nil && binary.BigEndian.Uint32(flags)&(unix.NFT_SET_TIMEOUT|unix.NFT_SET_EVAL) != 0 {
			continue // packets fill it
		}
		table, name := nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_TABLE, attribute(body, unix.NFTA_SET_TABLE)), nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_SET, attribute(body, unix.NFTA_SET_NAME))
		for _, part := range dump(unix.NFT_MSG_GETSETELEM, set[0], table, name) {
			elements, _ := nl.ParseRouteAttr(attribute(part[nl.SizeofNfgenmsg:], unix.NFTA_SET_ELEM_LIST_ELEMENTS)) // the kernel wrote them
			counts["nftables set elements"] += len(elements)
		}
	}
	return err
}

func attribute(message []byte, kind uint16) []byte {
	all, _ := nl.ParseRouteAttr(message) // the kernel wrote them
	if i := slices.IndexFunc(all, func(a syscall.NetlinkRouteAttr) bool { return a.Attr.Type&^unix.NLA_F_NESTED == kind }); i >= 0 {
		return all[i].Value
	}
	return nil
}

// legacyRules runs inside the host, and asks each table of iptables-legacy for its size.
func legacyRules() (count int) {
	for _, family := range []struct {
		names         string
		domain, level int
	}{{"ip_tables_names", unix.AF_INET, unix.SOL_IP}, {"ip6_tables_names", unix.AF_INET6, unix.SOL_IPV6}} {
		names, _ := os.ReadFile("/proc/thread-self/net/" + family.names) // it is missing without that module
		for name := range bytes.FieldsSeq(names) {
			count += legacyEntries(family.domain, family.level, name)
		}
	}
	return count
}

func legacyEntries(domain, level int, table []byte) int {
	fd, err := unix.Socket(domain, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
	if err != nil {
		return 0
	}
	defer func() { _ = unix.Close(fd) }()
	const getInfo = 64 // IPT_SO_GET_INFO, which fills a struct ipt_getinfo
	var info struct {
		name          [32]byte
		_             [11]uint32
		entries, size uint32
	}
	copy(info.name[:], table)
	length := uint32(unsafe.Sizeof(info))
	_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), uintptr(level), getInfo, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&length)), 0)
	return int(info.entries)
}
