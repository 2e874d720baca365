// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Later fragments carry no ports, so they follow their datagram's first one.
#pragma once

#include "expire.h"

INLINE struct datagram datagram_of(const struct header *h)
{
	// IPv6 tells datagrams apart without the protocol, which its later fragments may not name.
	return (struct datagram){h->tuple.src, h->tuple.dst, h->fragment_id, h->ipv6 ? 0 : h->tuple.protocol};
}

// lay_trail records the verdict on a first fragment.
GLOBAL enum verdict lay_trail(const struct packet *p, enum verdict verdict)
{
	if (!p)
		return VERDICT_DROP;
	struct datagram key = datagram_of(&p->h);
	if (verdict != VERDICT_TRANSLATE) {
		map_delete(&fragments, &key);
		return verdict;
	}
	struct trail trail = {p->to.src, p->to.dst, p->now, p->h.l4 - p->h.end, p->from_node};
	if (!map_update(&fragments, &key, &trail, UPDATE_ANY))
		return verdict;
	note_full(COUNTER_FULL_FRAGMENTS);
	return VERDICT_DROP;
}

GLOBAL enum verdict follow_trail(struct packet *p)
{
	if (!p)
		return VERDICT_DROP;
	struct datagram key = datagram_of(&p->h);
	struct trail *trail = map_lookup(&fragments, &key);
	if (!trail || older(trail->started, p->now, FRAGMENT_TIMEOUT))
		return VERDICT_IGNORE;
	p->to.src = trail->src;
	p->to.dst = trail->dst;
	p->from_node = trail->from_node;
	u32 change = p->h.more_fragments ? p->h.l4 - p->h.end : p->h.fragment_offset;
	if (__sync_add_and_fetch(&trail->missing, change) == 0)
		map_delete(&fragments, &key);
	return VERDICT_TRANSLATE;
}
