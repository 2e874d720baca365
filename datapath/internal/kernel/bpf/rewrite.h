// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Rewriting addresses and ports. Checksums are only ever adjusted, so a packet
// that arrives damaged also leaves damaged. Functions return zero on success.
#pragma once

#include "parse.h"

// Polynomials over GF(2) are held as CRC32c holds them: the top bit is the constant term.
#define CRC32C_POLYNOMIAL 0x82f63b78
#define CRC32C_X8 (1 << 23)

GLOBAL u32 crc_multiply(u32 a, u32 b)
{
	u32 product = 0;
	for (int i = 0; i < 32; i++, a <<= 1) {
		u32 term = (int)a >> 31, carry = -(b & 1);
		asm volatile("" : "+r"(term), "+r"(carry));
		product ^= b & term;
		b = b >> 1 ^ (CRC32C_POLYNOMIAL & carry);
	}
	return product;
}

GLOBAL u32 crc_multiply_if(u32 a, u32 b, u32 condition)
{
	return condition ? crc_multiply(a, b) : a;
}

// A CRC is linear: flipping bits of the first word changes it by those bits
// times x to the power of the packet's length in bits.
GLOBAL int adjust_sctp_checksum(struct __sk_buff *skb, u32 offset, u32 length, u32 flipped)
{
	u32 checksum, power = CRC32C_X8;
	offset += offsetof(struct sctp, checksum);
	if (skb_load(skb, offset, &checksum, sizeof checksum))
		return -1;
	// The sender has left the checksum to a device, which needs it to be zero.
	if (!checksum)
		return 0;
	for (int bit = 0; bit < 16 && length; bit++, length >>= 1) {
		flipped = crc_multiply_if(flipped, power, length & 1);
		power = crc_multiply(power, power);
	}
	checksum ^= flipped;
	return skb_store(skb, offset, &checksum, sizeof checksum, 0);
}

INLINE u32 ports_of(const struct tuple *t)
{
	return t->sport | (u32)t->dport << 16;
}

INLINE u32 ipv4_change(const struct tuple *from, const struct tuple *to)
{
	u64 sum = (u64)~from->src.words[3] + ~from->dst.words[3] + to->src.words[3] + to->dst.words[3];
	return fold(sum) + (sum >> 32);
}

INLINE u32 address_change(const struct tuple *from, const struct tuple *to)
{
	return csum_diff(from, 2 * sizeof from->src, to, 2 * sizeof to->src, 0);
}

// store_addresses rewrites the IP header at offset.
GLOBAL int store_addresses(struct __sk_buff *skb, u32 offset, const struct tuple *to, u32 change)
{
	if (!to)
		return -1;
	// IPv6 has no header checksum to cancel the change in a sum that the device made.
	if (!is_ipv4(&to->src))
		return skb_store(skb, offset + offsetof(struct ipv6, src), to, 2 * sizeof to->src, STORE_RECOMPUTE_CSUM);
	be32 pair[2] = {to->src.words[3], to->dst.words[3]};
	return skb_store(skb, offset + offsetof(struct ipv4, src), pair, sizeof pair, 0) ||
	       l3_csum_replace(skb, offset + offsetof(struct ipv4, checksum), 0, change, 0);
}

// adjust_checksum mends a TCP or UDP checksum. Only the helper knows whether the device will finish it.
INLINE int adjust_checksum(struct __sk_buff *skb, const struct packet *p, u32 address_change)
{
	int udp = p->h.tuple.protocol == PROTO_UDP;
	u32 offset = p->h.l4 + (udp ? offsetof(struct udp, checksum) : offsetof(struct tcp, checksum));
	u32 flags = udp ? CSUM_KEEP_ZERO : 0, before = ports_of(&p->h.tuple), after = ports_of(&p->to);
	return l4_csum_replace(skb, offset, 0, address_change, flags | CSUM_PSEUDO_HEADER) ||
	       (before != after && l4_csum_replace(skb, offset, before, after, flags | sizeof(u32)));
}

GLOBAL int rewrite(struct __sk_buff *skb, const struct packet *p)
{
	if (!p)
		return -1;
	const struct header *h = &p->h;
	u32 change = h->ipv6 ? address_change(&h->tuple, &p->to) : ipv4_change(&h->tuple, &p->to);
	u32 flipped = ports_of(&h->tuple) ^ ports_of(&p->to);
	if (store_addresses(skb, h->l3, &p->to, change))
		return -1;
	if (h->fragment_offset)
		return 0;
	if (flipped && skb_store(skb, h->l4, &p->to.sport, sizeof flipped, 0))
		return -1;
	if (h->tuple.protocol != PROTO_SCTP)
		return adjust_checksum(skb, p, change);
	// The adjustment needs the whole packet's length, which a first fragment does not tell.
	return flipped && (h->more_fragments || adjust_sctp_checksum(skb, h->l4, h->end - h->l4, flipped));
}

// rewrite_plain_ipv4 does the same in place.
INLINE int rewrite_plain_ipv4(struct __sk_buff *skb, const struct packet *p)
{
	struct ipv4 *ip = in_place(skb, ETHERNET_LEN, sizeof *ip + sizeof(u32));
	if (!ip)
		return -1;
	u32 change = ipv4_change(&p->h.tuple, &p->to);
	ip->checksum = ~fold((u16)~ip->checksum + change);
	ip->src = p->to.src.words[3];
	ip->dst = p->to.dst.words[3];
	*(u32 *)(ip + 1) = ports_of(&p->to);
	return adjust_checksum(skb, p, change);
}
