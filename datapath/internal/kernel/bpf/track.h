// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Connection tracking: following a flow, and deciding when a packet needs a new one.
#pragma once

#include "evict.h"
#include "open.h"

// advance records what the packet says of its connection, in both entries.
GLOBAL int advance(const struct packet *p, const struct tuple *key, struct flow *f)
{
	struct tuple twin_key;
	if (!p || !key || !f)
		return 0;
	u32 before = f->progress, set = 0, clear = 0;
	if (f->reply) {
		set = PROGRESS_ANSWERED;
		clear = PROGRESS_REPEATED;
	} else if (before & PROGRESS_ANSWERED && p->signal != SIGNAL_OPEN) {
		set = PROGRESS_ESTABLISHED;
	} else if (key->protocol == PROTO_UDP && p->stage != SECOND_STAGE) {
		set = PROGRESS_REPEATED;
	}
	if (p->signal == SIGNAL_DONE)
		set |= f->reply ? PROGRESS_BACKEND_DONE : PROGRESS_CLIENT_DONE;
	// Traffic after a reset means that the peer did not accept it, or will repeat it.
	if (p->signal == SIGNAL_RESET)
		set |= PROGRESS_RESET;
	else
		clear |= PROGRESS_RESET;
	if (((before | set) & ~clear) == before)
		return 0;
	struct flow *twin = twin_of(key, f, &twin_key);
	__sync_fetch_and_or((u32 *)&f->progress, set);
	__sync_fetch_and_and((u32 *)&f->progress, ~clear);
	if (twin) {
		__sync_fetch_and_or((u32 *)&twin->progress, set);
		__sync_fetch_and_and((u32 *)&twin->progress, ~clear);
	}
	return 0;
}

INLINE void renew(const struct packet *p, const struct tuple *key, struct flow *f)
{
	if (f->progress & PROGRESS_ORPHAN)
		return;
	f->seen = p->now;
	const enum progress steady = PROGRESS_ANSWERED | PROGRESS_ESTABLISHED;
	if (p->signal != SIGNAL_NONE || f->progress != steady)
		advance(p, key, f);
}

// has_room tries the table with a key that no packet has.
GLOBAL int has_room(void)
{
	struct tuple key = {};
	struct flow nothing = {.reply = 1};
	int error = map_update(&flows, &key, &nothing, UPDATE_ANY);
	map_delete(&flows, &key);
	return !error;
}

// leave ends the packet's flow. A UDP flow's answers may still be on their way,
// so its reply entry lingers, unless the next flow needs that room.
GLOBAL int leave(const struct packet *p, enum kind kind)
{
	if (!p)
		return 0;
	if (p->h.tuple.protocol != PROTO_UDP || kind != KIND_SERVICE)
		return retire(&p->h.tuple, p->now, ALWAYS);
	count(COUNTER_MOVED);
	return has_room() ? abandon(&p->h.tuple, p->now) : retire(&p->h.tuple, p->now, ALWAYS);
}

INLINE int is_ending(const struct flow *f)
{
	return f->progress & (PROGRESS_CLIENT_DONE | PROGRESS_BACKEND_DONE | PROGRESS_RESET);
}

// consult asks the services about a packet that has no flow, or whose flow f is in doubt.
GLOBAL enum verdict consult(struct packet *p, struct flow *f)
{
	const struct settings *s = only_entry(&settings);
	if (!p || !s)
		return VERDICT_DROP;
	// The epoch is read first, so that a change during the lookups is seen by the next packet.
	struct opening o = {.epoch = *(volatile const u32 *)&s->epoch, .hash = hash_tuple(&p->h.tuple, s->seed)};
	enum verdict verdict = p->stage == SECOND_STAGE ? VERDICT_IGNORE : select_backend(p, o.hash);
	o.direct = verdict == VERDICT_IGNORE;
	if (f) {
		if (o.direct && f->kind != KIND_SERVICE && !is_ending(f))
			verdict = VERDICT_STAY;
		if (verdict == VERDICT_STAY)
			f->epoch = o.epoch;
		if (verdict == VERDICT_STAY || verdict == VERDICT_AGAIN)
			return VERDICT_STAY;
		leave(p, f->kind);
	}
	if (o.direct && (p->signal == SIGNAL_RESET || !(p->traits & TRAIT_STAGED)))
		return VERDICT_IGNORE;
	if (verdict == VERDICT_AGAIN || p->signal == SIGNAL_RESET)
		return VERDICT_DROP;
	if (verdict != VERDICT_TRANSLATE && !o.direct)
		return verdict;
	verdict = open_flow(p, &o);
	return verdict == VERDICT_FULL && o.direct ? VERDICT_FULL_DIRECT : verdict;
}


// is_superseded reports whether a packet begins a connection against the direction of a direct flow that is none.
INLINE int is_superseded(const struct packet *p, const struct flow *f)
{
	return p->signal == SIGNAL_OPEN && f->reply && f->kind != KIND_SERVICE && (is_ending(f) || !(f->progress & PROGRESS_ESTABLISHED));
}

INLINE enum verdict try_track(struct packet *p, const struct settings *s)
{
	struct flow *f = map_lookup(&flows, &p->h.tuple);
	if (!f || (may_be_idle(f, p->now, s) && is_idle(f, p->now) && retire(&p->h.tuple, p->now, WHEN_EXPIRED)) ||
	    (is_superseded(p, f) && retire(&p->h.tuple, p->now, ALWAYS))) {
		relieve(p->now);
		return consult(p, NULL);
	}
	if (!f->reply && (p->signal == SIGNAL_OPEN || (p->h.tuple.protocol == PROTO_UDP && f->epoch != s->epoch))) {
		p->backend.endpoint = (struct endpoint){.address = f->to.dst, .port = f->to.dport};
		p->has_backend = f->kind == KIND_SERVICE && !is_ending(f);
		enum verdict verdict = consult(p, f);
		if (verdict != VERDICT_STAY)
			return verdict;
	}
	renew(p, &p->h.tuple, f);
	return take(p, &p->h.tuple, f);
}

// track finds or makes the packet's translation. A direct flow that finds no room goes on untracked.
INLINE enum verdict track(struct packet *p, const struct settings *s)
{
	enum verdict verdict = try_track(p, s);
	if (verdict < VERDICT_FULL)
		return verdict;
	p->has_backend = 0;
	if (make_room(p->now, verdict == VERDICT_FULL ? RANK_LIVE : RANK_DIRECT))
		verdict = consult(p, NULL);
	if (verdict != VERDICT_FULL)
		return verdict == VERDICT_FULL_DIRECT ? VERDICT_IGNORE : verdict;
	note_full(COUNTER_FULL_FLOWS);
	return VERDICT_DROP;
}

// finish gives a forwarded packet its second stage. It returns VERDICT_AGAIN for one that needs tracking of its own,
// because the kernel has masqueraded it: its answers must not pass for new flows to a node port.
GLOBAL enum verdict finish(struct packet *p)
{
	struct tuple key;
	int answers;
	if (!p)
		return VERDICT_DROP;
	struct flow *f = find_staged(&p->h.tuple, &key, &answers);
	if (!f || (f->kind == KIND_DIRECT && p->signal == SIGNAL_OPEN))
		return is_own(&as_key(&key, &p->h.tuple)->src) ? VERDICT_AGAIN : VERDICT_IGNORE;
	// Ingress knows nothing of an answer that the kernel had yet to unmasquerade.
	if (answers)
		renew(p, &key, f);
	return take_second_stage(p, &p->h.tuple, &key, f, answers);
}
