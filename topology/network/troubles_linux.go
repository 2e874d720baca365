package network

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

func (h *Host) netfilter() (*nftables.Conn, error) {
	return nftables.New(nftables.WithNetNSFd(int(h.ns)))
}

// FlushRules deletes the host's netfilter tables, or only those that have a chain which translates addresses.
func (n *Network) FlushRules(h *Host, onlyNAT bool) error {
	err := n.In(h, func() error {
		if names, _ := os.ReadFile("/proc/thread-self/net/ip_tables_names"); len(names) > 0 { // it is missing without that module
			return errors.New("the node has tables of iptables-legacy, which cannot be flushed: use iptables-nft")
		}
		return nil
	})
	if err != nil {
		return err
	}
	conn, err := h.netfilter()
	if err != nil {
		return err
	}
	if !onlyNAT {
		conn.FlushRuleset()
		return conn.Flush()
	}
	chains, err := conn.ListChains()
	var deleted []nftables.Table
	for _, c := range chains {
		if c.Type == nftables.ChainTypeNAT && !slices.Contains(deleted, *c.Table) {
			deleted = append(deleted, *c.Table)
			conn.DelTable(c.Table)
		}
	}
	return errors.Join(err, conn.Flush())
}

// Forget takes from the host what a proxy may have put into its kernel, and every tracked flow, as a reboot does.
func (n *Network) Forget(h *Host) error {
	errs := []error{n.FlushRules(h, false)}
	links, err := h.netlink.LinkList()
	for _, link := range links {
		if link.Type() == "dummy" {
			errs = append(errs, h.netlink.LinkDel(link))
			continue
		}
		_ = h.netlink.QdiscDel(&netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: link.Attrs().Index, Parent: netlink.HANDLE_CLSACT}}) // most have none
	}
	return errors.Join(append(errs, err, n.In(h, func() error {
		sets, _ := netlink.IpsetListAll() // a kernel without them has none
		for _, set := range sets {
			_ = netlink.IpsetFlush(set.SetName) // nor can another program have deleted one
		}
		return errors.Join(flushIPVS(), netlink.ConntrackTableFlush(netlink.ConntrackTable))
	}))...)
}

// flushIPVS runs inside the host.
func flushIPVS() error {
	if _, err := os.Stat("/proc/thread-self/net/ip_vs"); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	family, err := netlink.GenlFamilyGet("IPVS")
	if err != nil {
		return err
	}
	const flush = 17 // IPVS_CMD_FLUSH
	request := nl.NewNetlinkRequest(int(family.ID), unix.NLM_F_ACK)
	request.AddData(&nl.Genlmsg{Command: flush, Version: 1})
	_, err = request.Execute(unix.NETLINK_GENERIC, 0)
	return err
}

// RefuseNewFlows makes the host drop each packet that would need a new conntrack entry, or ends that. That is what a
// full table does, whose size is the whole machine's. Traffic on the loopback link is spared, and with it the API's.
func (h *Host) RefuseNewFlows(refuse bool) error {
	conn, err := h.netfilter()
	if err != nil {
		return err
	}
	table, zero := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "throughline-full"}), make([]byte, 4)
	if !refuse {
		conn.DelTable(table)
		return conn.Flush()
	}
	const loopback, unconfirmed, confirmed = 1, 0, 1 << 3
	for name, way := range map[string]struct {
		hook *nftables.ChainHook
		link expr.MetaKey
	}{"prerouting": {nftables.ChainHookPrerouting, expr.MetaKeyIIF}, "output": {nftables.ChainHookOutput, expr.MetaKeyOIF}} {
		chain := conn.AddChain(&nftables.Chain{Table: table, Name: name, Type: nftables.ChainTypeFilter, Hooknum: way.hook, Priority: nftables.ChainPriorityMangle})
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
			&expr.Meta{Key: way.link, Register: 1},
			&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: binaryutil.NativeEndian.PutUint32(loopback)},
			&expr.Ct{Key: expr.CtKeySTATUS, Register: 1},
			&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: binaryutil.NativeEndian.PutUint32(confirmed), Xor: zero},
			&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binaryutil.NativeEndian.PutUint32(unconfirmed)},
			&expr.Verdict{Kind: expr.VerdictDrop},
		}})
	}
	if err := conn.Flush(); err != nil {
		return fmt.Errorf("refuse new flows: %w", err)
	}
	return nil
}

// SetCarrier takes the carrier from a node's link, or gives it back, by way of the link's other end.
func (n *Network) SetCarrier(node *Host, up bool) error {
	if !up {
		return n.core.netlink.LinkSetDown(node.Peer)
	}
	if err := n.core.netlink.LinkSetUp(node.Peer); err != nil {
		return err
	}
	return errors.Join(n.core.awaitCarrier(node.Peer), node.awaitCarrier(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: node.Index, Name: Device}}), n.plug(node))
}
