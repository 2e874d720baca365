// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Every node runs the same objects, and so uses the same address for source NAT.
// The relay swaps it, on the wire, for one that leads back to this node.
#include "abi.h"

volatile const u32 built_in, routed;

SECTION("tcx/egress")
int leave(struct __sk_buff *skb)
{
	struct ipv4 ip;

	if (!read_ip(skb, &ip) || ip.source != built_in)
		return TCX_NEXT;
	return set_address(skb, &ip, AT_SOURCE, built_in, routed) ? TCX_NEXT : TCX_DROP;
}

SECTION("tcx/ingress")
int arrive(struct __sk_buff *skb)
{
	struct ipv4 ip;

	if (!read_ip(skb, &ip) || ip.destination != routed)
		return TCX_NEXT;
	return set_address(skb, &ip, AT_DESTINATION, routed, built_in) ? TCX_NEXT : TCX_DROP;
}

SECTION("license") char relay_license[] = "Dual BSD/GPL";
