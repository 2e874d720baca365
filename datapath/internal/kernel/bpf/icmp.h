// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// ICMP errors about a flow's packets. An error travels against the packet that
// it quotes, so it takes the translation of that packet's reverse.
#pragma once

#include "rewrite.h"
#include "stage.h"

// adjust_quoted_checksum mends the quoted TCP or UDP checksum, if the quote reaches that far.
GLOBAL int adjust_quoted_checksum(struct __sk_buff *skb, const struct header *outer, const struct header *quote, u32 change)
{
	u16 before, after;
	if (!outer || !quote)
		return -1;
	int udp = quote->tuple.protocol == PROTO_UDP;
	u32 offset = quote->l4 + (udp ? offsetof(struct udp, checksum) : offsetof(struct tcp, checksum));
	if (quote->tuple.protocol == PROTO_SCTP || offset + sizeof before > outer->end)
		return 0;
	if (skb_load(skb, offset, &before, sizeof before))
		return -1;
	if (udp && !before)
		return 0;
	after = ~fold((u16)~before + fold(change));
	if (udp && !after)
		after = 0xffff;
	return skb_store(skb, offset, &after, sizeof after, 0) ||
	       l4_csum_replace(skb, outer->l4 + offsetof(struct icmp, checksum), before, after, sizeof after);
}

GLOBAL int rewrite_error(struct __sk_buff *skb, const struct packet *p, const struct header *quote)
{
	struct tuple to;
	if (!p || !quote)
		return -1;
	reverse(&to, &p->to);
	u32 checksum = p->h.l4 + offsetof(struct icmp, checksum);
	u32 outer = address_change(&p->h.tuple, &p->to), inner = address_change(&quote->tuple, &to);
	u32 before = ports_of(&quote->tuple), after = ports_of(&to);
	if (store_addresses(skb, p->h.l3, &p->to, outer) || store_addresses(skb, p->h.l4 + sizeof(struct icmp), &to, inner) ||
	    skb_store(skb, quote->l4, &after, sizeof after, 0) || l4_csum_replace(skb, checksum, before, after, sizeof after))
		return -1;
	// In IPv4, the quoted header's own checksum cancels its change, and ICMP has no pseudo-header.
	if (p->h.ipv6 && (l4_csum_replace(skb, checksum, 0, outer, CSUM_PSEUDO_HEADER) ||
			  l4_csum_replace(skb, checksum, 0, inner, CSUM_PSEUDO_HEADER)))
		return -1;
	return adjust_quoted_checksum(skb, &p->h, quote, csum_diff(&before, sizeof before, &after, sizeof after, inner));
}

// find_translation leaves in p->to what would become of a packet with the tuple.
GLOBAL enum verdict find_translation(struct packet *p, const struct tuple *t)
{
	struct tuple key;
	if (!p || !t)
		return VERDICT_DROP;
	// The node's own errors are about packets that it was forwarding between the stages.
	if (p->stage == SECOND_STAGE || p->origin == ORIGIN_NODE) {
		int answers;
		const struct flow *f = find_staged(t, &key, &answers);
		if (f)
			return take_second_stage(p, t, &key, f, answers);
	}
	const struct flow *f = p->stage == SECOND_STAGE ? NULL : map_lookup(&flows, as_key(&key, t));
	return f ? take(p, t, f) : VERDICT_IGNORE;
}

// translate_error also rewrites the packet.
GLOBAL enum verdict translate_error(struct __sk_buff *skb, struct packet *p)
{
	struct tuple key;
	if (!p)
		return VERDICT_DROP;
	struct header quote = {.ipv6 = p->h.ipv6};
	if (parse_ip(skb, p->h.l4 + sizeof(struct icmp), &quote) != PARSED_OK || quote.fragment_offset ||
	    quote.l4 + sizeof(struct udp) > p->h.end || !same_address(&quote.tuple.src, &p->h.tuple.dst) ||
	    skb_load(skb, quote.l4, &quote.tuple.sport, 2 * sizeof quote.tuple.sport))
		return VERDICT_IGNORE;
	reverse(&key, &quote.tuple);
	if (find_translation(p, &key) != VERDICT_TRANSLATE)
		return VERDICT_IGNORE;
	return rewrite_error(skb, p, &quote) ? drop(COUNTER_UNTRANSLATABLE) : VERDICT_TRANSLATE;
}
