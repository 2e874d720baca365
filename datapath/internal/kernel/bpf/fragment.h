// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Later fragments carry no ports, so they follow their datagram's first one.
#pragma once

#include "early.h"

static long sweep_trail(void *map, const struct datagram *key, struct trail *t, u64 *now)
{
	if (older(t->started, *now, FRAGMENT_TIMEOUT))
		map_delete(map, key);
	return 0;
}

// lay_trail records the verdict on a first fragment. Where fragments wait for a trail, they need one to go on untouched too.
GLOBAL enum verdict lay_trail(const struct packet *p, enum verdict verdict)
{
	struct datagram key = {};
	if (!p)
		return VERDICT_DROP;
	name_datagram(&key, p);
	int plain = verdict == VERDICT_IGNORE && p->stage == FIRST_STAGE;
	if (verdict != VERDICT_TRANSLATE && !plain) {
		map_delete(&fragments, &key);
		return verdict;
	}
	struct trail trail = {.started = p->now, .missing = p->h.l4 - p->h.end, .from_node = p->from_node && !plain, .plain = plain};
	const struct tuple *to = plain ? &p->h.tuple : &p->to;
	copy_address(&trail.src, &to->src);
	copy_address(&trail.dst, &to->dst);
	if (!map_update(&fragments, &key, &trail, UPDATE_ANY))
		return verdict;
	// A trail is followed within microseconds, so nearly all that fill the map are of datagrams that have lost a fragment.
	count(COUNTER_FULL_FRAGMENTS);
	map_for_each(&fragments, forget, NULL, 0);
	return map_update(&fragments, &key, &trail, UPDATE_ANY) ? VERDICT_DROP : verdict;
}

INLINE struct trail *find_trail(const struct packet *p, struct datagram *key)
{
	name_datagram(key, p);
	struct trail *trail = map_lookup(&fragments, key);
	return trail && !older(trail->started, p->now, FRAGMENT_TIMEOUT) ? trail : NULL;
}

GLOBAL int has_trail(const struct packet *p)
{
	struct datagram key = {};
	return p && find_trail(p, &key);
}

GLOBAL enum verdict follow_trail(struct __sk_buff *skb, struct packet *p)
{
	struct datagram key = {};
	if (!p)
		return VERDICT_DROP;
	struct trail *trail = find_trail(p, &key);
	if (!trail)
		return p->stage == FIRST_STAGE ? hold(skb, p) : VERDICT_IGNORE;
	copy_address(&p->to.src, &trail->src);
	copy_address(&p->to.dst, &trail->dst);
	p->from_node = trail->from_node;
	enum verdict verdict = trail->plain ? VERDICT_IGNORE : VERDICT_TRANSLATE;
	u32 change = p->h.more_fragments ? p->h.l4 - p->h.end : p->h.fragment_offset;
	if (__sync_add_and_fetch(&trail->missing, change) == 0)
		map_delete(&fragments, &key);
	return verdict;
}
