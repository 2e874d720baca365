// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Reading and validating headers.
#pragma once

#include "packet.h"

#define MAX_EXTENSIONS 8

enum parsed { PARSED_OTHER, PARSED_MALFORMED, PARSED_OK, PARSED_ICMP_ERROR };

// A length of zero marks a segment train that is too long for the field.
INLINE u32 end_of(struct __sk_buff *skb, u32 start, u32 length)
{
	return !length && skb->gso_size ? skb->len : start + length;
}

// The take_ functions are given a header, which is in the packet or a copy.
INLINE void take_ipv4(struct __sk_buff *skb, u32 offset, const struct ipv4 *ip, struct header *h)
{
	h->tuple.src = (struct address){{0, 0, swap32(0xffff), ip->src}};
	h->tuple.dst = (struct address){{0, 0, swap32(0xffff), ip->dst}};
	h->tuple.protocol = ip->protocol;
	h->end = end_of(skb, offset, swap16(ip->total_length));
}

INLINE enum parsed parse_ipv4(struct __sk_buff *skb, u32 offset, struct header *h)
{
	struct ipv4 ip;
	if (skb_load(skb, offset, &ip, sizeof ip) || ip.version_length < 0x45 || ip.version_length > 0x4f)
		return PARSED_MALFORMED;
	take_ipv4(skb, offset, &ip, h);
	h->l4 = offset + (ip.version_length & 0xf) * 4;
	h->fragment_id = ip.id;
	h->fragment_offset = (swap16(ip.fragment) & IPV4_OFFSET) * 8;
	h->more_fragments = (swap16(ip.fragment) & IPV4_MORE_FRAGMENTS) / IPV4_MORE_FRAGMENTS;
	return PARSED_OK;
}

enum step { STEP_ARRIVED, STEP_ON, STEP_GIVE_UP };

GLOBAL enum step skip_extension(struct __sk_buff *skb, struct header *h)
{
	struct extension e;
	if (!h)
		return STEP_GIVE_UP;
	u8 kind = h->tuple.protocol;
	// A later fragment holds data only.
	if (h->fragment_offset ||
	    (kind != PROTO_HOP_BY_HOP && kind != PROTO_DESTINATION && kind != PROTO_ROUTING && kind != PROTO_FRAGMENT))
		return STEP_ARRIVED;
	// With segments left, the destination address is only a stop on the way.
	if (skb_load(skb, h->l4, &e, sizeof e) || (kind == PROTO_ROUTING && e.routing.segments_left))
		return STEP_GIVE_UP;
	h->tuple.protocol = e.next;
	h->l4 += sizeof e;
	if (kind != PROTO_FRAGMENT) {
		h->l4 += e.length * 8;
		return STEP_ON;
	}
	h->fragment_id = e.id;
	h->fragment_offset = swap16(e.fragment) & ~7;
	h->more_fragments = swap16(e.fragment) & 1;
	return STEP_ON;
}

INLINE enum parsed take_ipv6(struct __sk_buff *skb, u32 offset, const struct ipv6 *ip, struct header *h)
{
	// A mapped address would pass for an IPv4 one in the maps.
	if ((ip->version_flow & 0xf0) != 0x60 || is_ipv4(&ip->src) || is_ipv4(&ip->dst))
		return PARSED_MALFORMED;
	copy_address(&h->tuple.src, &ip->src);
	copy_address(&h->tuple.dst, &ip->dst);
	h->tuple.protocol = ip->next;
	h->l4 = offset + sizeof *ip;
	h->end = end_of(skb, h->l4, swap16(ip->payload_length));
	return PARSED_OK;
}

INLINE enum parsed parse_ipv6(struct __sk_buff *skb, u32 offset, struct header *h)
{
	struct ipv6 ip;
	if (skb_load(skb, offset, &ip, sizeof ip) || take_ipv6(skb, offset, &ip, h) != PARSED_OK)
		return PARSED_MALFORMED;
	for (int i = 0; i <= MAX_EXTENSIONS; i++) {
		enum step step = skip_extension(skb, h);
		if (step != STEP_ON)
			return step == STEP_ARRIVED ? PARSED_OK : PARSED_OTHER;
	}
	return PARSED_OTHER;
}

// parse_ip reads the header at offset, of the family in h->ipv6.
GLOBAL enum parsed parse_ip(struct __sk_buff *skb, u32 offset, struct header *h)
{
	if (!h)
		return PARSED_OTHER;
	h->l3 = offset;
	return h->ipv6 ? parse_ipv6(skb, offset, h) : parse_ipv4(skb, offset, h);
}

INLINE enum parsed take_tcp(const struct tcp *tcp, struct packet *p, u32 length)
{
	u32 header_length = (tcp->offset >> 4) * 4;
	if (header_length < sizeof *tcp || header_length > length)
		return PARSED_MALFORMED;
	if (tcp->flags & TCP_RST)
		p->signal = SIGNAL_RESET;
	else if (tcp->flags & TCP_FIN)
		p->signal = SIGNAL_DONE;
	else if ((tcp->flags & (TCP_SYN | TCP_ACK)) == TCP_SYN)
		p->signal = SIGNAL_OPEN;
	p->h.tuple.sport = tcp->sport;
	p->h.tuple.dport = tcp->dport;
	return PARSED_OK;
}

INLINE enum parsed parse_tcp(struct __sk_buff *skb, struct packet *p, u32 length)
{
	struct tcp tcp;
	return skb_load(skb, p->h.l4, &tcp, sizeof tcp) ? PARSED_MALFORMED : take_tcp(&tcp, p, length);
}

INLINE enum parsed take_udp(struct __sk_buff *skb, const struct udp *udp, struct packet *p, u32 length)
{
	u32 stated = swap16(udp->length);
	if (length < sizeof *udp || (!skb->gso_size && (stated < sizeof *udp || (stated > length && !p->h.more_fragments))))
		return PARSED_MALFORMED;
	p->h.tuple.sport = udp->sport;
	p->h.tuple.dport = udp->dport;
	return PARSED_OK;
}

INLINE enum parsed parse_udp(struct __sk_buff *skb, struct packet *p, u32 length)
{
	struct udp udp;
	return skb_load(skb, p->h.l4, &udp, sizeof udp) ? PARSED_MALFORMED : take_udp(skb, &udp, p, length);
}

INLINE enum parsed parse_sctp(struct __sk_buff *skb, struct packet *p, u32 length)
{
	struct sctp sctp;
	if (length < sizeof sctp || skb_load(skb, p->h.l4, &sctp, sizeof sctp))
		return PARSED_MALFORMED;
	if (sctp.chunk_type == SCTP_INIT)
		p->signal = SIGNAL_OPEN;
	else if (sctp.chunk_type == SCTP_ABORT || sctp.chunk_type == SCTP_SHUTDOWN_COMPLETE)
		p->signal = SIGNAL_RESET;
	p->h.tuple.sport = sctp.sport;
	p->h.tuple.dport = sctp.dport;
	return PARSED_OK;
}

INLINE enum parsed parse_icmp(struct __sk_buff *skb, const struct header *h, u32 length)
{
	struct icmp icmp;
	if (is_fragment(h) || length < sizeof icmp || skb_load(skb, h->l4, &icmp, sizeof icmp))
		return PARSED_OTHER;
	int error = h->ipv6 ? icmp.type >= ICMPV6_UNREACHABLE && icmp.type <= ICMPV6_PARAMETER
			    : icmp.type == ICMP_UNREACHABLE || icmp.type == ICMP_TIME_EXCEEDED || icmp.type == ICMP_PARAMETER;
	return error ? PARSED_ICMP_ERROR : PARSED_OTHER;
}

GLOBAL enum parsed parse_transport(struct __sk_buff *skb, struct packet *p)
{
	if (!p)
		return PARSED_OTHER;
	u32 length = p->h.end - p->h.l4;
	u8 protocol = p->h.tuple.protocol;
	if (protocol == PROTO_TCP)
		return parse_tcp(skb, p, length);
	if (protocol == PROTO_UDP)
		return parse_udp(skb, p, length);
	if (protocol == PROTO_SCTP)
		return parse_sctp(skb, p, length);
	if (protocol == (p->h.ipv6 ? PROTO_ICMPV6 : PROTO_ICMP))
		return parse_icmp(skb, &p->h, length);
	return PARSED_OTHER;
}

// in_place points at bytes of the frame, or is NULL if they are not all in its first piece. Most helpers void the pointer.
INLINE void *in_place(struct __sk_buff *skb, u32 offset, u32 size)
{
	void *data, *end;
	// The verifier takes only whole loads of these fields, which the compiler would merge or narrow.
	asm volatile("%0 = *(u32 *)(%2 + %3); %1 = *(u32 *)(%2 + %4)"
		     : "=&r"(data), "=r"(end)
		     : "r"(skb), "i"(offsetof(struct __sk_buff, data)), "i"(offsetof(struct __sk_buff, data_end)));
	return data + offset + size > end ? NULL : data + offset;
}

// parse_plain reads the usual packet without calling anything: sound, whole TCP or UDP, with no IP option
// or extension, whose headers are in the frame's first piece. It leaves the verdict on any other to parse.
INLINE int parse_plain(struct __sk_buff *skb, struct packet *p)
{
	struct header *h = &p->h;
	h->l3 = ETHERNET_LEN;
	u32 l4 = ETHERNET_LEN + (h->ipv6 ? sizeof(struct ipv6) : sizeof(struct ipv4));
	if (h->ipv6) {
		const struct ipv6 *ip = in_place(skb, ETHERNET_LEN, sizeof *ip);
		if (!ip || take_ipv6(skb, ETHERNET_LEN, ip, h) != PARSED_OK)
			return 0;
	} else {
		const struct ipv4 *ip = in_place(skb, ETHERNET_LEN, sizeof *ip);
		if (!ip || ip->version_length != 0x45 || ip->fragment & swap16(IPV4_MORE_FRAGMENTS | IPV4_OFFSET))
			return 0;
		take_ipv4(skb, ETHERNET_LEN, ip, h);
		h->l4 = l4;
	}
	if (h->end > skb->len || l4 > h->end)
		return 0;
	// A pointer that came from either branch above would make a newer verifier go through the whole program twice.
	if (h->tuple.protocol == PROTO_UDP) {
		const struct udp *udp = in_place(skb, l4, sizeof *udp);
		return udp && take_udp(skb, udp, p, h->end - l4) == PARSED_OK;
	}
	const struct tcp *tcp = h->tuple.protocol == PROTO_TCP ? in_place(skb, l4, sizeof *tcp) : NULL;
	return tcp && take_tcp(tcp, p, h->end - l4) == PARSED_OK;
}

INLINE enum parsed parse(struct __sk_buff *skb, struct packet *p)
{
	// A tagged frame is seen again on its VLAN's device.
	if (skb->vlan_present)
		return PARSED_OTHER;
	if (skb->protocol == swap16(ETHERTYPE_IPV6))
		p->h.ipv6 = 1;
	else if (skb->protocol != swap16(ETHERTYPE_IPV4))
		return PARSED_OTHER;
	int bare = p->traits & TRAIT_BARE;
	if (!bare && parse_plain(skb, p)) {
		p->plain = 1;
		return PARSED_OK;
	}
	enum parsed parsed = parse_ip(skb, bare ? 0 : ETHERNET_LEN, &p->h);
	if (parsed != PARSED_OK)
		return parsed;
	if (p->h.end > skb->len || p->h.l4 > p->h.end)
		return PARSED_MALFORMED;
	return p->h.fragment_offset ? PARSED_OK : parse_transport(skb, p);
}
