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

// find_ends names the packet's real sender and receiver. The proxy has translated it, so its
// destination is real. Its source is what the proxy would make the destination of an answer.
GLOBAL int find_ends(struct passage *w)
{
	struct tuple answer;
	if (!w)
		return 0;
	reverse(&answer, &w->p.h.tuple);
	const struct flow *f = map_lookup(&flows, &answer);
	const struct tuple *t = &w->p.h.tuple;
	struct ends *e = &w->ends;
	if (f) {
		copy_address(&answer.dst, &f->to.dst);
		answer.dport = f->to.dport;
		w->answers = !f->reply;
	}
	e->protocol = t->protocol;
	if (w->outbound) {
		copy_address(&e->pod, &answer.dst);
		copy_address(&e->peer, &t->dst);
		e->pod_port = answer.dport;
		e->peer_port = t->dport;
	} else {
		copy_address(&e->pod, &t->dst);
		copy_address(&e->peer, &answer.dst);
		e->pod_port = t->dport;
		e->peer_port = answer.dport;
	}
	return 0;
}
