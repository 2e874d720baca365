/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The least that a balancer with connection tracking can do for an established
 * packet, for the benchmark to compare with: one LRU lookup, both NATs, and the
 * way back out. It knows only IPv4 without options, and has no clock or counter. */

#include "parse.h"

enum { MAP_LRU_HASH = 9 };

struct ends {
	u32 from, to;
	u16 from_port, to_port;
};

struct translation {
	struct ends ends;
	struct mac node;
};

struct tcp {
	u16 from_port, to_port;
	u32 unread[3];
	u16 checksum, urgent;
};

struct {
	NUMBER(type, MAP_LRU_HASH);
	TYPE(key, struct ends);
	TYPE(value, struct translation);
	NUMBER(max_entries, 1 << 16);
} translations SEC(".maps");

INLINE u16 adjusted(u16 checksum, u64 change)
{
	u64 sum = (u16)~checksum + change;
	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

SEC("xdp")
int translate(struct xdp_md *ctx)
{
	struct ethernet *eth = (void *)(long)ctx->data;
	struct ipv4 *ip = (void *)(eth + 1);
	struct tcp *tcp = (void *)(ip + 1);
	if ((void *)(tcp + 1) > (void *)(long)ctx->data_end || eth->type != BIG16(ETH_IPV4) || ip->version_length != 0x45 ||
	    ip->protocol != TCP)
		return XDP_PASS;
	struct ends old = { ip->from, ip->to, tcp->from_port, tcp->to_port };
	const struct translation *t = map_lookup(&translations, &old);
	if (!t)
		return XDP_PASS;

	u64 change = (u64)~old.from + ~old.to + t->ends.from + t->ends.to;
	ip->checksum = adjusted(ip->checksum, change);
	change += (u16)~old.from_port + (u16)~old.to_port + t->ends.from_port + t->ends.to_port;
	tcp->checksum = adjusted(tcp->checksum, change);
	ip->from = t->ends.from;
	ip->to = t->ends.to;
	tcp->from_port = t->ends.from_port;
	tcp->to_port = t->ends.to_port;
	eth->from = eth->to;
	eth->to = t->node;
	return XDP_TX;
}

char program_license[] SEC("license") = "Dual BSD/GPL";
