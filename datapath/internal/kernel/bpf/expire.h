// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The end of flows, and the sweep that frees what has ended.
#pragma once

#include "fragment.h"

#define OPENING_TIMEOUT (60 * SECOND)
#define HALF_CLOSED_TIMEOUT (3600 * SECOND)
// The shortest of a flow's fixed timeouts.
#define CLOSED_TIMEOUT (10 * SECOND)
// Seven of SCTP's default heartbeat intervals.
#define SCTP_TIMEOUT (210 * SECOND)
#define SWEEP_INTERVAL SECOND

INLINE int is_closed(enum progress progress)
{
	const enum progress both = PROGRESS_CLIENT_DONE | PROGRESS_BACKEND_DONE;
	return progress & (PROGRESS_RESET | PROGRESS_ORPHAN) || (progress & both) == both;
}

// is_idle judges one direction alone.
GLOBAL int is_idle(const struct flow *f, u64 now)
{
	const struct settings *s = only_entry(&settings);
	if (!f || !s)
		return 0;
	u64 timeout = f->to.protocol == PROTO_UDP ? s->udp_timeout : s->tcp_timeout;
	if (is_closed(f->progress))
		timeout = min(timeout, CLOSED_TIMEOUT);
	else if (f->to.protocol != PROTO_UDP && !(f->progress & PROGRESS_ESTABLISHED))
		timeout = min(timeout, OPENING_TIMEOUT);
	else if (f->to.protocol == PROTO_SCTP)
		timeout = min(timeout, SCTP_TIMEOUT);
	else if (f->progress & (PROGRESS_CLIENT_DONE | PROGRESS_BACKEND_DONE))
		timeout = min(timeout, HALF_CLOSED_TIMEOUT);
	return older(f->seen, now, timeout);
}

// may_be_idle spares a busy flow the call of is_idle.
INLINE int may_be_idle(const struct flow *f, u64 now, const struct settings *s)
{
	return older(f->seen, now, min(min(s->udp_timeout, s->tcp_timeout), CLOSED_TIMEOUT));
}

// twin_of returns the entry for the other direction, and leaves its key in twin_key.
INLINE struct flow *twin_of(const struct tuple *key, const struct flow *f, struct tuple *twin_key)
{
	reverse(twin_key, &f->to);
	struct flow *twin = map_lookup(&flows, twin_key);
	return twin && is_reverse(&twin->to, key) ? twin : NULL;
}

INLINE int claim(struct flow *f)
{
	return !(__sync_fetch_and_or((u32 *)&f->progress, PROGRESS_RETIRED) & PROGRESS_RETIRED);
}

// What it takes for retire to delete a flow.
enum cause { WHEN_EXPIRED, WHEN_CLOSED, ALWAYS };

// retire deletes the flow that has an entry at key, and reports whether the key is free.
GLOBAL int retire(const struct tuple *key, u64 now, enum cause cause)
{
	struct tuple scratch;
	if (!key)
		return 0;
	struct flow *f = map_lookup(&flows, as_key(&scratch, key));
	if (!f)
		return 1;
	int due = cause == ALWAYS || (cause == WHEN_CLOSED && is_closed(f->progress));
	if (!due && !is_idle(f, now))
		return 0;
	struct flow *twin = twin_of(key, f, &scratch);
	if ((!due && twin && !is_idle(twin, now)) || !claim(f))
		return 0;
	if (twin && claim(twin))
		map_delete(&flows, &scratch);
	map_delete(&flows, as_key(&scratch, key));
	return 1;
}

// abandon deletes a flow's forward entry, and lets its reply entry linger.
GLOBAL int abandon(const struct tuple *key, u64 now)
{
	struct tuple scratch;
	if (!key)
		return 0;
	struct flow *f = map_lookup(&flows, as_key(&scratch, key));
	if (!f || !claim(f))
		return 0;
	struct flow *twin = twin_of(key, f, &scratch);
	if (twin) {
		twin->seen = now;
		__sync_fetch_and_or((u32 *)&twin->progress, PROGRESS_ORPHAN);
	}
	map_delete(&flows, as_key(&scratch, key));
	return 0;
}

static long sweep_flow(void *map, const struct tuple *key, struct flow *f, u64 *now)
{
	// The verifier passes no read-only pointer to a global function.
	struct tuple copy = *key;
	if (is_idle(f, *now))
		retire(&copy, *now, WHEN_EXPIRED);
	return 0;
}

static long sweep_preference(void *map, const struct client *key, struct preference *p, u64 *now)
{
	if (older(p->used, *now, p->seconds * SECOND))
		map_delete(map, key);
	return 0;
}

GLOBAL int sweep_maps(u64 now)
{
	struct pressure *p = only_entry(&pressure);
	if (p)
		*p = (struct pressure){.swept = now};
	map_for_each(&flows, sweep_flow, &now, 0);
	map_for_each(&affinity, sweep_preference, &now, 0);
	map_for_each(&fragments, sweep_trail, &now, 0);
	map_for_each(&early, sweep_part, &now, 0);
	return 0;
}

// relieve sweeps if a map has overflowed and the agent has not swept of late.
INLINE void relieve(u64 now)
{
	struct pressure *p = only_entry(&pressure);
	if (p && p->full && older(p->swept, now, 2 * SWEEP_INTERVAL))
		sweep_maps(now);
}
