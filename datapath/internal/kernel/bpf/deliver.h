// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Sending a translated packet on its way.
#pragma once

#include "parse.h"

// Every path carries packets of this size.
#define SAFE_LENGTH 576
// SENT marks, in tc_index, a packet that egress has translated and sent to another device.
#define SENT 0x746c

// add_ethernet gives a packet of a bare device the header that the loopback device and redirect_neigh expect.
INLINE int add_ethernet(struct __sk_buff *skb)
{
	be16 type = skb->protocol;
	return skb_change_head(skb, ETHERNET_LEN, 0) || skb_store(skb, 2 * MAC_LEN, &type, sizeof type, 0);
}

// reroute has the kernel route the packet afresh, as if it had arrived on the
// loopback device. Only there may a packet come from the node's own address.
INLINE int reroute(struct __sk_buff *skb, const struct packet *p, int egress)
{
	if (!p->h.l3 && add_ethernet(skb))
		return TCX_DROP;
	u16 loopback_mac[MAC_LEN / 2] = {};
	u16 *mac = egress ? NULL : in_place(skb, 0, sizeof loopback_mac);
	if (mac)
		__builtin_memcpy(mac, loopback_mac, sizeof loopback_mac);
	else if (skb_store(skb, 0, loopback_mac, sizeof loopback_mac, 0))
		return TCX_DROP;
	return redirect(LOOPBACK_INDEX, REDIRECT_INGRESS);
}

// allow_fragments clears Don't Fragment on a packet that was sized for the loopback device.
// The kernel would not heed an ICMP error about the way to its own address.
INLINE int allow_fragments(struct __sk_buff *skb)
{
	const u32 offset = ETHERNET_LEN + offsetof(struct ipv4, fragment);
	be16 before, after;
	if (skb_load(skb, offset, &before, sizeof before))
		return -1;
	after = before & ~swap16(IPV4_DONT_FRAGMENT);
	return skb_store(skb, offset, &after, sizeof after, 0) ||
	       l3_csum_replace(skb, ETHERNET_LEN + offsetof(struct ipv4, checksum), before, after, sizeof after);
}

// wire_length is that of the packet, or of each segment of a train.
INLINE u32 wire_length(struct __sk_buff *skb, const struct header *h)
{
	u8 words = sizeof(struct udp) / 4 << 4;
	if (!skb->gso_size)
		return h->end - h->l3;
	if (h->tuple.protocol == PROTO_TCP)
		skb_load(skb, h->l4 + offsetof(struct tcp, offset), &words, sizeof words);
	return h->l4 - h->l3 + (words >> 4) * 4 + min(skb->gso_size, 0xf000);
}

// find_device returns the device that leads to p->to. It is zero if the packet is for the node, or does not fit.
GLOBAL u32 find_device(struct __sk_buff *skb, const struct packet *p)
{
	const struct settings *s = only_entry(&settings);
	// A simulated node's routes are not the kernel's.
	if (!p || !s || s->manual_clock || is_fragment(&p->h))
		return 0;
	struct route r = {FAMILY_IPV4, p->to.protocol, p->to.sport, p->to.dport, wire_length(skb, &p->h), LOOPBACK_INDEX};
	r.src.words[0] = p->to.src.words[3];
	r.dst.words[0] = p->to.dst.words[3];
	if (p->h.ipv6) {
		r.family = FAMILY_IPV6;
		copy_address(&r.src, &p->to.src);
		copy_address(&r.dst, &p->to.dst);
	}
	long result = fib_lookup(skb, &r, sizeof r, 0);
	return result == ROUTE_FOUND || result == ROUTE_LACKS_NEIGHBOUR ? r.ifindex : 0;
}

// send_on is for a packet that was routed before it was translated. The kernel's connection tracking has seen it, and will
// see its answers translated back. Were it routed afresh, it would also show there as a connection that is never answered.
INLINE int send_on(struct __sk_buff *skb, const struct packet *p)
{
	if (same_address(&p->h.tuple.dst, &p->to.dst) && !is_own(&p->to.dst))
		return TCX_NEXT;
	u32 device = find_device(skb, p);
	if (device) {
		skb->tc_index = SENT;
		return !p->h.l3 && add_ethernet(skb) ? TCX_DROP : redirect_neigh(device, NULL, 0, 0);
	}
	if (skb->ifindex == LOOPBACK_INDEX && !p->h.ipv6 && p->h.end > ETHERNET_LEN + SAFE_LENGTH && allow_fragments(skb))
		return TCX_DROP;
	return reroute(skb, p, 1);
}

INLINE int deliver(struct __sk_buff *skb, const struct packet *p, int egress)
{
	if (egress && p->stage == SECOND_STAGE)
		return TCX_NEXT;
	count(COUNTER_TRANSLATED);
	if (egress)
		return send_on(skb, p);
	return p->from_node || is_loopback(&p->to.dst) ? reroute(skb, p, egress) : TCX_NEXT;
}
