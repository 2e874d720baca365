// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Making room in a full flow table.
#pragma once

#include "expire.h"
#include "rank.h"

GLOBAL enum rank rank_of(const struct tuple *key, const struct flow *f, u64 now)
{
	struct tuple twin_key;
	if (!key || !f)
		return RANK_LIVE;
	const struct flow *twin = twin_of(key, f, &twin_key);
	if (is_idle(f, now) && (!twin || is_idle(twin, now)))
		return RANK_LONG_DEAD;
	u64 seen = twin && twin->seen > f->seen ? twin->seen : f->seen;
	if (is_closed(f->progress) || !(f->progress & (PROGRESS_ANSWERED | PROGRESS_REPEATED)))
		return dead_rank(seen, now);
	enum rank rank = f->progress & PROGRESS_ESTABLISHED ? RANK_LIVE : done_rank(seen, now);
	return rank == RANK_LIVE && f->kind == KIND_DIRECT ? RANK_DIRECT : rank;
}

static long weigh_flow(void *map, const struct tuple *key, struct flow *f, struct census *c)
{
	// A flow is judged at its forward entry, if it has one.
	if (f->reply && !(f->progress & PROGRESS_ORPHAN))
		return 0;
	struct tuple copy = *key;
	enum rank rank = rank_of(&copy, f, c->now);
	if (!c->cut)
		enrol(c, rank);
	else if (rank < c->cut && retire(&copy, c->now, ALWAYS))
		count(COUNTER_EVICTED);
	return 0;
}

// make_room reports whether it has freed anything.
GLOBAL int make_room(u64 now, enum rank spared)
{
	struct pressure *p = only_entry(&pressure);
	if (!p || p->futile >= spared)
		return 0;
	struct census c = {.now = now};
	p->full = 1;
	map_for_each(&flows, weigh_flow, &c, 0);
	p->futile = set_cut(&c, spared) ? spared : 0;
	if (c.cut)
		map_for_each(&flows, weigh_flow, &c, 0);
	return c.cut;
}
