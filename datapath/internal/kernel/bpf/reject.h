// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Turning a packet into its own refusal. Functions return zero on success.
#pragma once

#include "rewrite.h"

#define REFUSAL_TTL 64
#define MAX_QUOTE 128

// pseudo_header sums what a transport checksum takes from the IP header.
INLINE u32 pseudo_header(const struct tuple *t, u8 protocol, u16 length)
{
	// The prefix of a mapped IPv4 address sums to zero.
	return csum_diff(NULL, 0, t, 2 * sizeof t->src, swap16(protocol) + swap16(length));
}

// store_header writes a plain IP header that leads back to the packet's source.
GLOBAL int store_header(struct __sk_buff *skb, const struct header *h, u8 protocol, u16 payload)
{
	if (!h)
		return -1;
	if (h->ipv6) {
		struct ipv6 ip = {swap32(6 << 28), swap16(payload), protocol, REFUSAL_TTL, h->tuple.dst, h->tuple.src};
		return skb_store(skb, h->l3, &ip, sizeof ip, 0);
	}
	struct ipv4 ip = {
		.version_length = 0x45,
		.total_length = swap16(sizeof ip + payload),
		.fragment = swap16(IPV4_DONT_FRAGMENT),
		.ttl = REFUSAL_TTL,
		.protocol = protocol,
		.src = h->tuple.dst.words[3],
		.dst = h->tuple.src.words[3],
	};
	ip.checksum = ~fold(csum_diff(NULL, 0, &ip, sizeof ip, 0));
	return skb_store(skb, h->l3, &ip, sizeof ip, 0);
}

INLINE u32 plain_length(const struct header *h)
{
	return h->ipv6 ? sizeof(struct ipv6) : sizeof(struct ipv4);
}

GLOBAL int make_reset(struct __sk_buff *skb, const struct header *h)
{
	struct tcp in;
	if (!h || skb_load(skb, h->l4, &in, sizeof in))
		return -1;
	struct tcp out = {.sport = in.dport, .dport = in.sport, .offset = sizeof out / 4 << 4, .flags = TCP_RST};
	if (in.flags & TCP_ACK) {
		out.seq = in.ack;
	} else {
		u32 data = h->end - h->l4 - (in.offset >> 4) * 4;
		out.ack = swap32(swap32(in.seq) + data + !!(in.flags & TCP_SYN) + !!(in.flags & TCP_FIN));
		out.flags |= TCP_ACK;
	}
	u32 l4 = h->l3 + plain_length(h), checksum = l4 + offsetof(struct tcp, checksum);
	if (skb_change_tail(skb, h->l4 + sizeof out, 0) || (h->l4 != l4 && skb_adjust_room(skb, l4 - h->l4, ROOM_AFTER_MAC, 0)))
		return -1;
	// The helper knows whether the device will finish the checksum.
	return store_header(skb, h, PROTO_TCP, sizeof out) || skb_store(skb, l4, &out, sizeof out, 0) ||
	       l4_csum_replace(skb, checksum, 0, pseudo_header(&h->tuple, PROTO_TCP, sizeof out), CSUM_PSEUDO_HEADER) ||
	       l4_csum_replace(skb, checksum, 0, (u32)csum_diff(NULL, 0, &out, sizeof out, 0), 0);
}

GLOBAL int make_unreachable(struct __sk_buff *skb, const struct header *h)
{
	u8 quote[MAX_QUOTE] __attribute__((aligned(8))) = {};
	if (!h)
		return -1;
	u64 length = min(h->end - h->l3, sizeof quote);
	asm volatile("" : "+r"(length));
	// An older verifier learns nothing from a test for zero.
	if (length < sizeof(struct ipv4) || length > sizeof quote || skb_load(skb, h->l3, quote, length))
		return -1;
	struct icmp icmp = {ICMP_UNREACHABLE, ICMP_PORT};
	u32 sum = 0, payload = sizeof icmp + length;
	u8 protocol = PROTO_ICMP;
	if (h->ipv6) {
		icmp = (struct icmp){ICMPV6_UNREACHABLE, ICMPV6_PORT};
		protocol = PROTO_ICMPV6;
		sum = pseudo_header(&h->tuple, protocol, payload);
	}
	icmp.checksum = ~fold(csum_diff(NULL, 0, &icmp, sizeof icmp, csum_diff(NULL, 0, quote, sizeof quote, sum)));
	return skb_change_tail(skb, h->l3 + length, 0) ||
	       skb_adjust_room(skb, plain_length(h) + sizeof icmp, ROOM_AFTER_MAC, 0) || store_header(skb, h, protocol, payload) ||
	       skb_store(skb, h->l3 + plain_length(h), &icmp, sizeof icmp, 0);
}

GLOBAL int make_refusal(struct __sk_buff *skb, const struct header *h)
{
	u8 macs[2 * MAC_LEN];
	if (!h)
		return -1;
	if (h->l3 && (skb_load(skb, 0, macs, sizeof macs) || skb_store(skb, 0, macs + MAC_LEN, MAC_LEN, 0) ||
		      skb_store(skb, MAC_LEN, macs, MAC_LEN, 0)))
		return -1;
	return h->tuple.protocol == PROTO_TCP && !h->more_fragments ? make_reset(skb, h) : make_unreachable(skb, h);
}
