// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// What a frame is, and between whom.
#pragma once

#include "maps.h"

enum { ETHERTYPE_ARP = 0x0806 };
enum { ICMP_ECHO_REPLY = 0, ICMP_ECHO = 8, ICMPV6_ECHO = 128, ICMPV6_ECHO_REPLY = 129 };

enum reading {
	READ_PACKET,
	READ_LATER_FRAGMENT,
	// An ICMP error. Its tuple is that of an answer to the packet that it quotes.
	READ_ERROR,
	// The ports cannot be told, and the addresses are zero if they cannot either.
	READ_OBSCURE,
};

// A passage is one packet at one pod's device.
struct passage {
	struct packet p;
	struct ends ends;
	// entered is the device by which the packet came to the node, or zero if the node sent it.
	u32 entered;
	// outbound means that the packet comes from the pod.
	u32 outbound;
	// answers means that the proxy knows the packet as a reply in one of its flows.
	u32 answers;
};

INLINE int is_icmp(const struct header *h)
{
	return h->tuple.protocol == (h->ipv6 ? PROTO_ICMPV6 : PROTO_ICMP);
}

// read_echo takes an echo's identifier for the port of the one who asks.
GLOBAL int read_echo(struct __sk_buff *skb, struct header *h)
{
	struct icmp icmp;
	if (!h || skb_load(skb, h->l4, &icmp, sizeof icmp))
		return -1;
	if (icmp.type == (h->ipv6 ? ICMPV6_ECHO : ICMP_ECHO))
		h->tuple.sport = icmp.rest;
	else if (icmp.type == (h->ipv6 ? ICMPV6_ECHO_REPLY : ICMP_ECHO_REPLY))
		h->tuple.dport = icmp.rest;
	return 0;
}

GLOBAL enum reading read_error(struct __sk_buff *skb, struct header *h)
{
	if (!h)
		return READ_OBSCURE;
	struct header quote = {.ipv6 = h->ipv6};
	if (parse_ip(skb, h->l4 + sizeof(struct icmp), &quote) != PARSED_OK || quote.fragment_offset ||
	    quote.l4 + sizeof(struct udp) > h->end || !same_address(&quote.tuple.src, &h->tuple.dst))
		return READ_OBSCURE;
	u8 protocol = quote.tuple.protocol;
	if (protocol == PROTO_TCP || protocol == PROTO_UDP || protocol == PROTO_SCTP)
		skb_load(skb, quote.l4, &quote.tuple.sport, 2 * sizeof quote.tuple.sport);
	else if (is_icmp(&quote))
		read_echo(skb, &quote);
	reverse(&h->tuple, &quote.tuple);
	return READ_ERROR;
}

INLINE enum reading read_frame(struct __sk_buff *skb, struct packet *p)
{
	p->h.ipv6 = skb->protocol == swap16(ETHERTYPE_IPV6);
	// The kernel strips a tag of VLAN zero, under which a packet passes the proxy untranslated.
	if (skb->vlan_present || (!p->h.ipv6 && skb->protocol != swap16(ETHERTYPE_IPV4)) ||
	    parse_ip(skb, ETHERNET_LEN, &p->h) != PARSED_OK || p->h.end > skb->len || p->h.l4 > p->h.end)
		return READ_OBSCURE;
	if (p->h.fragment_offset)
		return READ_LATER_FRAGMENT;
	switch (parse_transport(skb, p)) {
	case PARSED_MALFORMED:
		return READ_OBSCURE;
	case PARSED_ICMP_ERROR:
		return read_error(skb, &p->h);
	default:
		return is_icmp(&p->h) && read_echo(skb, &p->h) ? READ_OBSCURE : READ_PACKET;
	}
}

// find_staged_ends is for a packet that has had only the first stage of its translation. Its
// addresses are real, but the client's port may not be. It reports whether the packet is such a one.
GLOBAL int find_staged_ends(struct passage *w)
{
	struct tuple key;
	int answers;
	if (!w)
		return 0;
	const struct flow *f = find_staged(&w->p.h.tuple, &key, &answers);
	if (!f || f->kind == KIND_DIRECT)
		return !!f;
	w->answers = answers;
	if (answers)
		w->ends.peer_port = f->to.dport;
	else
		w->ends.pod_port = f->to.dport;
	return 1;
}

// find_ends names the packet's real sender and receiver. The proxy has translated it, so its
// destination is real. Its source is what the proxy would make the destination of an answer.
GLOBAL int find_ends(struct passage *w)
{
	struct tuple answer;
	if (!w)
		return 0;
	const struct tuple *t = &w->p.h.tuple;
	struct ends *e = &w->ends;
	struct address *src = w->outbound ? &e->pod : &e->peer;
	be16 *sport = w->outbound ? &e->pod_port : &e->peer_port;
	e->protocol = t->protocol;
	copy_address(src, &t->src);
	copy_address(w->outbound ? &e->peer : &e->pod, &t->dst);
	e->pod_port = w->outbound ? t->sport : t->dport;
	e->peer_port = w->outbound ? t->dport : t->sport;
	if (w->outbound && find_staged_ends(w))
		return 0;
	reverse(&answer, t);
	const struct flow *f = map_lookup(&flows, &answer);
	if (f && f->kind != KIND_DIRECT) {
		copy_address(src, &f->to.dst);
		*sport = f->to.dport;
		w->answers = !f->reply;
	}
	return 0;
}
