// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Remembering who opened a connection, so that its replies pass.
#pragma once

#include "rank.h"
#include "read.h"
#include "rules.h"

#define OPENING_TIMEOUT (60 * SECOND)
#define CLOSING_TIMEOUT (3600 * SECOND)
#define CLOSED_TIMEOUT (10 * SECOND)
// Seven of SCTP's default heartbeat intervals.
#define SCTP_TIMEOUT (210 * SECOND)
#define FRAGMENT_TIMEOUT (5 * SECOND)
// A table that is full of live connections is searched by a packet at most this often.
#define RELIEF_INTERVAL (2 * SECOND)

GLOBAL int has_expired(u64 seen, u32 protocol, u32 stage, u64 now)
{
	const struct settings *s = only_entry(&settings);
	if (!s)
		return 0;
	u64 timeout = protocol == PROTO_SCTP ? SCTP_TIMEOUT : s->tcp_timeout;
	if (protocol != PROTO_TCP && protocol != PROTO_SCTP)
		timeout = s->udp_timeout;
	else if (stage != STAGE_OPEN)
		timeout = stage == STAGE_OPENING ? OPENING_TIMEOUT : stage == STAGE_CLOSING ? CLOSING_TIMEOUT : CLOSED_TIMEOUT;
	return older(seen, now, timeout);
}

static long sweep_connection(void *map, const struct ends *key, struct connection *c, u64 *now)
{
	if (has_expired(c->seen, key->protocol, c->stage, *now))
		map_delete(map, key);
	return 0;
}

static long sweep_pass(void *map, const struct pieces *key, struct pass *pass, u64 *now)
{
	if (older(pass->started, *now, FRAGMENT_TIMEOUT))
		map_delete(map, key);
	return 0;
}

static long forget_pass(void *map, const struct pieces *key, struct pass *pass, void *unused)
{
	map_delete(map, key);
	return 0;
}

GLOBAL int sweep_maps(u64 now)
{
	u64 *last = only_entry(&swept);
	if (last)
		*last = now & ~1ULL;
	map_for_each(&connections, sweep_connection, &now, 0);
	map_for_each(&passes, sweep_pass, &now, 0);
	return 0;
}

GLOBAL enum rank rank_of(const struct connection *c, u32 protocol, u64 now)
{
	if (!c || has_expired(c->seen, protocol, c->stage, now))
		return RANK_LONG_DEAD;
	int shakes_hands = protocol == PROTO_TCP || protocol == PROTO_SCTP;
	if (c->stage == STAGE_CLOSED || (!c->turns && (!shakes_hands || c->stage == STAGE_OPENING)))
		return dead_rank(c->seen, now);
	return c->turns == 1 ? done_rank(c->seen, now) : RANK_LIVE;
}

static long weigh_connection(void *map, const struct ends *key, struct connection *c, struct census *census)
{
	enum rank rank = rank_of(c, key->protocol, census->now);
	if (!census->cut)
		enrol(census, rank);
	else if (rank < census->cut)
		map_delete(map, key);
	return 0;
}

// make_room gives up connections in the order in which the proxy gives up flows.
GLOBAL int make_room(u64 now)
{
	u64 *last = only_entry(&swept);
	if (!last || (*last & 1 && !older(*last & ~1ULL, now, RELIEF_INTERVAL)))
		return 0;
	struct census census = {.now = now};
	map_for_each(&connections, weigh_connection, &census, 0);
	*last = (now & ~1ULL) | !!set_cut(&census, RANK_LIVE);
	if (census.cut)
		map_for_each(&connections, weigh_connection, &census, 0);
	return 0;
}

// advance needs only the opener's packets, since some replies leave by way of the proxy and are not seen.
INLINE void advance(struct connection *c, const struct passage *w)
{
	c->seen = w->p.now;
	if (w->outbound != c->outbound ? !c->turns : c->turns == 1 && w->p.signal != SIGNAL_OPEN)
		c->turns++;
	if (w->p.signal == SIGNAL_DONE)
		c->finished |= w->outbound ? 1 : 2;
	if (w->p.signal == SIGNAL_RESET || c->finished == 3)
		c->stage = STAGE_CLOSED;
	else if (c->finished)
		c->stage = STAGE_CLOSING;
	else if (w->p.signal != SIGNAL_OPEN && w->outbound == c->outbound)
		c->stage = STAGE_OPEN;
}

enum fate { FATE_DENIED, FATE_ALLOWED, FATE_UNKNOWN };

// follow judges a packet of a known connection, by the rules for the side that opened it.
// A connection that is denied is not renewed, but stays known, lest a reply open it the other way.
GLOBAL enum fate follow(const struct passage *w, int renew)
{
	if (!w)
		return FATE_DENIED;
	struct ends key = w->ends;
	struct connection *c = map_lookup(&connections, &key);
	if (!c || has_expired(c->seen, key.protocol, c->stage, w->p.now))
		return FATE_UNKNOWN;
	u32 revision = read_revision();
	if (c->allowed_in != revision || revision & 1) {
		if (!allows(&w->ends, c->outbound))
			return FATE_DENIED;
		c->allowed_in = revision;
	}
	if (renew)
		advance(c, w);
	return FATE_ALLOWED;
}

// begin judges a packet as the first of a connection. One that is allowed passes even if the table is full.
GLOBAL enum fate begin(const struct passage *w)
{
	if (!w)
		return FATE_DENIED;
	struct connection c = {.allowed_in = read_revision(), .outbound = w->outbound};
	if (!allows(&w->ends, w->outbound))
		return FATE_DENIED;
	// A reply to a request that was not seen must not open the connection the wrong way round. Nor does
	// the proxy's word earn it a reply's credit, since a forged packet can leave a flow there.
	if (w->answers && w->p.signal != SIGNAL_OPEN)
		return allows(&w->ends, !w->outbound) ? FATE_ALLOWED : FATE_DENIED;
	struct ends key = w->ends;
	advance(&c, w);
	if (!map_update(&connections, &key, &c, UPDATE_ANY))
		return FATE_ALLOWED;
	make_room(w->p.now);
	if (map_update(&connections, &key, &c, UPDATE_ANY))
		tally(TALLY_FULL);
	return FATE_ALLOWED;
}

// pass_fragment records the fate of a first fragment, or finds that of a later one.
GLOBAL enum fate pass_fragment(const struct passage *w, enum fate first)
{
	if (!w)
		return FATE_DENIED;
	const struct header *h = &w->p.h;
	// IPv6 tells datagrams apart without the protocol, which its later fragments may not name.
	struct pieces key = {.id = h->fragment_id, .entered = w->entered, .protocol = h->ipv6 ? 0 : h->tuple.protocol, .outbound = w->outbound};
	copy_address(&key.src, &h->tuple.src);
	copy_address(&key.dst, &h->tuple.dst);
	if (first == FATE_DENIED) {
		map_delete(&passes, &key);
	} else if (first == FATE_ALLOWED) {
		struct pass pass = {w->p.now, h->l4 - h->end};
		if (map_update(&passes, &key, &pass, UPDATE_ANY)) {
			// Nearly all that fill the map are of datagrams that have lost a fragment.
			tally(TALLY_FULL);
			map_for_each(&passes, forget_pass, NULL, 0);
			map_update(&passes, &key, &pass, UPDATE_ANY);
		}
	} else {
		struct pass *pass = map_lookup(&passes, &key);
		if (!pass || older(pass->started, w->p.now, FRAGMENT_TIMEOUT))
			return FATE_UNKNOWN;
		if (__sync_add_and_fetch(&pass->missing, h->more_fragments ? h->l4 - h->end : h->fragment_offset) == 0)
			map_delete(&passes, &key);
		return FATE_ALLOWED;
	}
	return first;
}
