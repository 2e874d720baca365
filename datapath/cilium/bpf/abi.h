// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// What the relay and the test fixture use of the kernel's ABI, and how they rewrite a packet.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

enum { TCX_NEXT = -1, TCX_PASS = 0, TCX_DROP = 2 };
enum { PROTO_TCP = 6, PROTO_UDP = 17 };
enum { CSUM_PSEUDO_HEADER = 1 << 4, CSUM_KEEP_ZERO = 1 << 5 };
// Offsets in a frame.
enum { AT_IP = 14, AT_IP_CHECKSUM = 24, AT_SOURCE = 26, AT_DESTINATION = 30 };

struct __sk_buff {
	u32 len, pkt_type, mark, queue_mapping, protocol;
};

static long (*const skb_store)(struct __sk_buff *skb, u32 offset, const void *from, u32 len, u64 flags) = (void *)9;
static long (*const l3_csum_replace)(struct __sk_buff *skb, u32 offset, u64 from, u64 to, u64 size) = (void *)10;
static long (*const l4_csum_replace)(struct __sk_buff *skb, u32 offset, u64 from, u64 to, u64 flags) = (void *)11;
static long (*const skb_load)(struct __sk_buff *skb, u32 offset, void *to, u32 len) = (void *)26;

struct ipv4 {
	u8 version_length, tos;
	u16 total_length, id, fragment;
	u8 ttl, protocol;
	u16 checksum;
	u32 source, destination;
};

// read_ip accepts TCP and UDP over IPv4.
INLINE int read_ip(struct __sk_buff *skb, struct ipv4 *ip)
{
	return skb->protocol == __builtin_bswap16(0x0800) && !skb_load(skb, AT_IP, ip, sizeof(*ip)) &&
	       (ip->protocol == PROTO_TCP || ip->protocol == PROTO_UDP);
}

INLINE u32 at_ports(const struct ipv4 *ip)
{
	return AT_IP + (ip->version_length & 15) * 4;
}

// mend updates the transport checksum, which only a datagram's first fragment has.
INLINE long mend(struct __sk_buff *skb, const struct ipv4 *ip, u32 from, u32 to, u64 flags)
{
	if (ip->fragment & __builtin_bswap16(0x1fff))
		return 0;
	if (ip->protocol == PROTO_UDP)
		return l4_csum_replace(skb, at_ports(ip) + 6, from, to, flags | CSUM_KEEP_ZERO);
	return l4_csum_replace(skb, at_ports(ip) + 16, from, to, flags);
}

INLINE int set_address(struct __sk_buff *skb, const struct ipv4 *ip, u32 at, u32 from, u32 to)
{
	return !mend(skb, ip, from, to, CSUM_PSEUDO_HEADER | sizeof(to)) &&
	       !l3_csum_replace(skb, AT_IP_CHECKSUM, from, to, sizeof(to)) && !skb_store(skb, at, &to, sizeof(to), 0);
}
