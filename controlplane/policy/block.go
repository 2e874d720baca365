package policy

import (
	"fmt"
	"net/netip"
	"slices"

	utilnet "k8s.io/utils/net"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
)

// block is a range of addresses with exceptions.
type block struct {
	cidr   netip.Prefix
	except []netip.Prefix
}

// parseCIDR takes the leading zeros and host bits that the API has let in.
func parseCIDR(text string) (netip.Prefix, error) {
	_, network, err := utilnet.ParseCIDRSloppy(text)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("%.60q is not a CIDR", text)
	}
	return netip.ParsePrefix(network.String())
}

func parseBlock(cidr string, except []string) (b block, err error) {
	if b.cidr, err = parseCIDR(cidr); err != nil {
		return b, fmt.Errorf("ipBlock.cidr: %w", err)
	}
	for _, text := range except {
		hole, err := parseCIDR(text)
		if err != nil {
			return b, fmt.Errorf("ipBlock.except: %w", err)
		}
		if !b.cidr.Contains(hole.Addr()) || hole.Bits() <= b.cidr.Bits() {
			return b, fmt.Errorf("ipBlock.except: %s is not a proper part of %s", hole, b.cidr)
		}
		b.except = append(b.except, hole)
	}
	return b, nil
}

func (b block) peer() policyapi.Peer {
	peer := policyapi.Peer{CIDR: b.cidr.String()}
	for _, hole := range b.except {
		peer.Except = append(peer.Except, hole.String())
	}
	slices.Sort(peer.Except)
	peer.Except = slices.Compact(peer.Except)
	return peer
}

// ranges returns the fewest prefixes that cover just the block. A set is
// their union, so one block's exception takes nothing away from another.
func (b block) ranges() []netip.Prefix {
	var inside []netip.Prefix
	for _, hole := range b.except {
		if hole.Overlaps(b.cidr) {
			if hole.Bits() <= b.cidr.Bits() {
				return nil
			}
			inside = append(inside, hole)
		}
	}
	if len(inside) == 0 {
		return []netip.Prefix{b.cidr}
	}
	bits, upper := b.cidr.Bits(), b.cidr.Addr().AsSlice()
	upper[bits/8] |= 0x80 >> (bits % 8)
	middle, _ := netip.AddrFromSlice(upper)
	return append(block{netip.PrefixFrom(b.cidr.Addr(), bits+1), inside}.ranges(), block{netip.PrefixFrom(middle, bits+1), inside}.ranges()...)
}
