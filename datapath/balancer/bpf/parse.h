/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Reads the flow that a packet belongs to. */
#pragma once

#include "kernel.h"

enum { ETH_IPV4 = 0x0800, ETH_IPV6 = 0x86dd };
enum { HOP_OPTIONS = 0, ICMP = 1, TCP = 6, UDP = 17, ROUTING = 43, FRAGMENT = 44, ICMPV6 = 58, DEST_OPTIONS = 60 };
enum { FIN = 0x01, SYN = 0x02, RST = 0x04, ACK = 0x10 };
#define MAX_EXTENSIONS 4

struct mac {
	u16 words[3];
};

struct ethernet {
	struct mac to, from;
	u16 type;
};

struct ipv4 {
	u8 version_length, tos;
	u16 length, id, fragment;
	u8 ttl, protocol;
	u16 checksum;
	u32 from, to;
};

struct ipv6 {
	u32 version_class_label;
	u16 length;
	u8 next, hops;
	u32 from[4], to[4];
};

struct extension {
	u8 next, length;
	u16 fragment; /* this and the id are those of a fragment header */
	u32 id;
};

/* IPv4 addresses are held as IPv4-mapped ones. Ports are in network order. */
struct frontend_key {
	u32 addr[4];
	u16 port;
	u8 protocol;
	u8 zero;
};

struct flow_key {
	struct frontend_key to;
	u32 client[4];
	u16 client_port;
	u16 zero;
} __attribute__((aligned(8)));

enum piece { WHOLE, FIRST_FRAGMENT, LATER_FRAGMENT };

struct packet {
	struct flow_key key;
	u32 fragment_id;
	enum piece piece;
};

/* Reads an IP header into p, and returns what follows it, or 0 if it is malformed. */
INLINE u8 *parse_ipv4(void *at, void *end, struct packet *p)
{
	struct ipv4 *ip = at;
	if ((void *)(ip + 1) > end || ip->version_length < 0x45 || ip->version_length > 0x4f)
		return 0;
	p->key.to.addr[2] = p->key.client[2] = 0xffff0000;
	p->key.to.addr[3] = ip->to;
	p->key.client[3] = ip->from;
	p->key.to.protocol = ip->protocol;
	if (ip->fragment & BIG16(0x3fff)) {
		p->piece = ip->fragment & BIG16(0x1fff) ? LATER_FRAGMENT : FIRST_FRAGMENT;
		p->fragment_id = ip->id;
	}
	return at + (ip->version_length & 0x0f) * 4;
}

INLINE u8 *parse_ipv6(void *at, void *end, struct packet *p)
{
	struct ipv6 *ip = at;
	if ((void *)(ip + 1) > end)
		return 0;
	for (int i = 0; i < 4; i++) {
		p->key.to.addr[i] = ip->to[i];
		p->key.client[i] = ip->from[i];
	}
	if (!p->key.to.addr[0] && !p->key.to.addr[1])
		return 0; /* it could pose as an IPv4 address */
	u8 next = ip->next;
	at = ip + 1;
	for (int i = 0; i < MAX_EXTENSIONS && p->piece != LATER_FRAGMENT; i++) {
		if (next != HOP_OPTIONS && next != ROUTING && next != FRAGMENT && next != DEST_OPTIONS)
			break;
		struct extension *e = at;
		if ((void *)(e + 1) > end)
			return 0;
		if (next != FRAGMENT) {
			at += (e->length + 1) * 8;
		} else {
			p->piece = e->fragment & BIG16(0xfff8) ? LATER_FRAGMENT : FIRST_FRAGMENT;
			p->fragment_id = e->id;
			at += sizeof(*e);
		}
		next = e->next;
	}
	p->key.to.protocol = next;
	return at;
}

INLINE u8 *parse_ip(u16 type, void *at, void *end, struct packet *p)
{
	if (type == BIG16(ETH_IPV4))
		return parse_ipv4(at, end, p);
	if (type == BIG16(ETH_IPV6))
		return parse_ipv6(at, end, p);
	return 0;
}

INLINE bool is_icmp_error(u8 protocol, u8 type)
{
	if (protocol == ICMP)
		return type == 3 || type == 11 || type == 12;
	return protocol == ICMPV6 && type >= 1 && type <= 4;
}
