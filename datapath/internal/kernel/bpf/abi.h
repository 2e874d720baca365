// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The part of the kernel's ABI and of the wire formats that the programs use.
// With no system header, the objects depend on the compiler alone.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long s64;
// These hold network byte order.
typedef u16 be16;
typedef u32 be32;

#define NULL ((void *)0)
#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
// The verifier checks a global function once, not once for each path that
// reaches it. In return, the function must test its pointers for NULL.
#define GLOBAL __attribute__((noinline))
#define offsetof __builtin_offsetof
#define swap16 __builtin_bswap16
#define swap32 __builtin_bswap32
#define min(a, b) ((a) < (b) ? (a) : (b))

#define SECOND 1000000000ULL

enum { TCX_NEXT = -1, TCX_DROP = 2 };
enum { E2BIG = 7, EEXIST = 17 };
enum { MAP_HASH = 1, MAP_ARRAY = 2, MAP_PERCPU_ARRAY = 6, MAP_LPM_TRIE = 11 };
enum { NO_PREALLOC = 1 };
enum { UPDATE_ANY, UPDATE_NOEXIST };
enum { REDIRECT_INGRESS = 1 };
enum { STORE_RECOMPUTE_CSUM = 1 };
enum { CSUM_PSEUDO_HEADER = 1 << 4, CSUM_KEEP_ZERO = 1 << 5 };
enum { ROOM_AFTER_MAC = 1 };
enum { PACKET_OTHERHOST = 3 };
enum { LOOPBACK_INDEX = 1 };

struct __sk_buff {
	u32 len, pkt_type, mark, queue_mapping, protocol, vlan_present;
	u32 vlan_tci, vlan_proto, priority, ingress_ifindex, ifindex;
	u32 tc_index, unused[7];
	u32 data, data_end;
	u32 also_unused[23];
	u32 gso_size;
};

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
// On Linux 6.1, only the low half of the result of these two holds the error.
static int (*const map_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static int (*const map_delete)(void *map, const void *key) = (void *)3;
static u64 (*const ktime_get_ns)(void) = (void *)5;
static long (*const skb_store)(struct __sk_buff *skb, u32 offset, const void *from, u32 len, u64 flags) = (void *)9;
static long (*const l3_csum_replace)(struct __sk_buff *skb, u32 offset, u64 from, u64 to, u64 size) = (void *)10;
static long (*const l4_csum_replace)(struct __sk_buff *skb, u32 offset, u64 from, u64 to, u64 flags) = (void *)11;
static long (*const clone_redirect)(struct __sk_buff *skb, u32 ifindex, u64 flags) = (void *)13;
static long (*const redirect)(u32 ifindex, u64 flags) = (void *)23;
static long (*const skb_load)(struct __sk_buff *skb, u32 offset, void *to, u32 len) = (void *)26;
static s64 (*const csum_diff)(const void *from, u32 from_size, const void *to, u32 to_size, u32 seed) = (void *)28;
static long (*const skb_change_tail)(struct __sk_buff *skb, u32 len, u64 flags) = (void *)38;
static long (*const skb_change_head)(struct __sk_buff *skb, u32 len, u64 flags) = (void *)43;
static long (*const skb_adjust_room)(struct __sk_buff *skb, int len, u32 mode, u64 flags) = (void *)50;
static long (*const fib_lookup)(struct __sk_buff *skb, void *route, int size, u32 flags) = (void *)69;
static long (*const redirect_neigh)(u32 ifindex, void *next_hop, int size, u64 flags) = (void *)152;
static u64 (*const ktime_get_coarse_ns)(void) = (void *)160;
static long (*const map_for_each)(void *map, void *callback, void *context, u64 flags) = (void *)164;

enum { MAC_LEN = 6, ETHERNET_LEN = 14, ETHERTYPE_IPV4 = 0x0800, ETHERTYPE_IPV6 = 0x86dd };

enum {
	PROTO_ANY = 0,
	PROTO_HOP_BY_HOP = 0,
	PROTO_ICMP = 1,
	PROTO_TCP = 6,
	PROTO_UDP = 17,
	PROTO_ROUTING = 43,
	PROTO_FRAGMENT = 44,
	PROTO_ICMPV6 = 58,
	PROTO_DESTINATION = 60,
	PROTO_SCTP = 132,
};

// An IPv6 address, or an IPv4 one mapped into ::ffff:0:0/96.
struct address {
	be32 words[4];
};

enum { FAMILY_IPV4 = 2, FAMILY_IPV6 = 10 };
enum { ROUTE_FOUND = 0, ROUTE_LACKS_NEIGHBOUR = 7 };

// What fib_lookup is asked and answers. An IPv4 address is in the first word.
struct route {
	u8 family, protocol;
	be16 sport, dport;
	u16 length;
	u32 ifindex, tos;
	struct address src, dst;
	u32 unused[4];
};

enum { IPV4_DONT_FRAGMENT = 0x4000, IPV4_MORE_FRAGMENTS = 0x2000, IPV4_OFFSET = 0x1fff };

struct ipv4 {
	u8 version_length, tos;
	be16 total_length, id, fragment;
	u8 ttl, protocol;
	u16 checksum;
	be32 src, dst;
};

struct ipv6 {
	be32 version_flow;
	be16 payload_length;
	u8 next, hop_limit;
	struct address src, dst;
};

// The first eight bytes of an IPv6 extension header.
struct extension {
	u8 next, length;
	union {
		be16 fragment;
		struct {
			u8 type, segments_left;
		} routing;
	};
	be32 id;
};

enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_ACK = 16 };

struct tcp {
	be16 sport, dport;
	be32 seq, ack;
	u8 offset, flags;
	be16 window;
	u16 checksum;
	be16 urgent;
};

struct udp {
	be16 sport, dport, length;
	u16 checksum;
};

enum { SCTP_INIT = 1, SCTP_ABORT = 6, SCTP_SHUTDOWN_COMPLETE = 14 };

// The common header, and the header of the first chunk.
struct sctp {
	be16 sport, dport;
	be32 tag;
	u32 checksum;
	u8 chunk_type, chunk_flags;
	be16 chunk_length;
};

enum { ICMP_UNREACHABLE = 3, ICMP_PORT = 3, ICMP_TIME_EXCEEDED = 11, ICMP_PARAMETER = 12 };
enum { ICMPV6_UNREACHABLE = 1, ICMPV6_PORT = 4, ICMPV6_PARAMETER = 4 };

struct icmp {
	u8 type, code;
	u16 checksum;
	be32 rest;
};
