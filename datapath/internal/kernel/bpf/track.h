// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Connection tracking: following a flow, and opening one.
#pragma once

#include "expire.h"
#include "select.h"

// Source ports come from above the kernel's default ephemeral range, and when
// that is crowded from below the default node ports.
#define HIGH_PORTS_FIRST 61000
#define HIGH_PORTS (65536 - HIGH_PORTS_FIRST)
#define LOW_PORTS_FIRST 1024
#define LOW_PORTS (30000 - LOW_PORTS_FIRST)
#define HIGH_ATTEMPTS 4
#define PORT_ATTEMPTS 64

// advance records what the packet says of its connection, in both entries.
GLOBAL int advance(const struct packet *p, struct flow *f)
{
	struct tuple twin_key;
	if (!p || !f)
		return 0;
	u32 before = f->progress, set = 0, clear = 0;
	if (f->reply)
		set = PROGRESS_ANSWERED;
	else if (before & PROGRESS_ANSWERED && p->signal != SIGNAL_OPEN)
		set = PROGRESS_ESTABLISHED;
	if (p->signal == SIGNAL_DONE)
		set |= f->reply ? PROGRESS_BACKEND_DONE : PROGRESS_CLIENT_DONE;
	// Traffic after a reset means that the peer did not accept it, or will repeat it.
	if (p->signal == SIGNAL_RESET)
		set |= PROGRESS_RESET;
	else
		clear = PROGRESS_RESET;
	if (((before | set) & ~clear) == before)
		return 0;
	struct flow *twin = twin_of(&p->h.tuple, f, &twin_key);
	__sync_fetch_and_or((u32 *)&f->progress, set);
	__sync_fetch_and_and((u32 *)&f->progress, ~clear);
	if (twin) {
		__sync_fetch_and_or((u32 *)&twin->progress, set);
		__sync_fetch_and_and((u32 *)&twin->progress, ~clear);
	}
	return 0;
}

INLINE enum verdict follow(struct packet *p, struct flow *f)
{
	p->to = f->to;
	p->from_node = f->from_node;
	if (!(f->progress & PROGRESS_ORPHAN)) {
		f->seen = p->now;
		const enum progress steady = PROGRESS_ANSWERED | PROGRESS_ESTABLISHED;
		if (p->signal != SIGNAL_NONE || f->progress != steady)
			advance(p, f);
	}
	return VERDICT_TRANSLATE;
}

// must_masquerade reports whether the client's own address will not do as the source.
GLOBAL int must_masquerade(const struct packet *p, const struct address *own)
{
	if (!p || !own)
		return 0;
	const struct address *client = &p->h.tuple.src;
	// The node's other addresses may mean nothing to a backend.
	if (p->origin == ORIGIN_NODE)
		return !same_address(client, own);
	if (same_address(client, &p->backend.endpoint.address))
		return 1;
	struct address backend = p->backend.endpoint.address;
	if (p->origin != ORIGIN_UPLINK || is_own(&backend))
		return 0;
	// A remote backend's answers would not pass this node. Another node's pod
	// may already reach the backend from this port, by way of its own node.
	return !p->backend.local || in_ranges(CLUSTER_RANGES, client);
}

enum reservation { RESERVED, TAKEN, NO_ROOM };

// store_reply stores the reply entry for p->to.
GLOBAL enum reservation store_reply(const struct packet *p, int replace)
{
	struct tuple key;
	if (!p)
		return NO_ROOM;
	reverse(&key, &p->to);
	struct flow reply = {.seen = p->now, .reply = 1};
	reverse(&reply.to, &p->h.tuple);
	reply.from_node = p->to_node || is_own(&reply.to.src);
	int error = map_update(&flows, &key, &reply, replace ? UPDATE_ANY : UPDATE_NOEXIST);
	return !error ? RESERVED : error == -EEXIST ? TAKEN : NO_ROOM;
}

// reserve makes one attempt at a source port. The client's own comes first, if its address is kept.
GLOBAL enum reservation reserve(struct packet *p, u64 hash, u32 attempt, int masquerade)
{
	struct tuple key;
	if (!p)
		return NO_ROOM;
	hash = mix(hash + attempt + 1);
	if (attempt || masquerade)
		p->to.sport = swap16(attempt < HIGH_ATTEMPTS ? HIGH_PORTS_FIRST + hash % HIGH_PORTS : LOW_PORTS_FIRST + hash % LOW_PORTS);
	enum reservation reservation = store_reply(p, 0);
	if (reservation != TAKEN)
		return reservation;
	reverse(&key, &p->to);
	struct flow *holder = map_lookup(&flows, &key);
	if (holder && holder->reply && is_reverse(&holder->to, &p->h.tuple))
		return store_reply(p, 1);
	// A closed flow's tuple may still be in TIME_WAIT at the backend, so it is the last resort.
	if (holder && !retire(&key, p->now, attempt < PORT_ATTEMPTS / 2 ? WHEN_EXPIRED : WHEN_CLOSED))
		return TAKEN;
	return store_reply(p, 0);
}

// commit stores the forward entry, which makes the flow exist.
GLOBAL enum verdict commit(struct packet *p, u32 epoch)
{
	struct tuple key;
	if (!p)
		return VERDICT_DROP;
	struct flow forward = {.to = p->to, .seen = p->now, .epoch = epoch, .from_node = p->from_node};
	int error = map_update(&flows, as_key(&key, &p->h.tuple), &forward, UPDATE_NOEXIST);
	if (!error) {
		count(COUNTER_OPENED);
		return VERDICT_TRANSLATE;
	}
	// Another CPU may have opened the same flow meanwhile.
	struct flow *winner = map_lookup(&flows, &key);
	reverse(&key, &p->to);
	if (!winner || !is_reverse(&winner->to, &key))
		map_delete(&flows, &key);
	if (error != -EEXIST) {
		note_full(COUNTER_FULL_FLOWS);
		return VERDICT_DROP;
	}
	if (!winner || winner->progress & PROGRESS_RETIRED)
		return drop(COUNTER_CONTENDED);
	p->to = winner->to;
	p->from_node = winner->from_node;
	return VERDICT_TRANSLATE;
}

// open_flow opens a flow to p->backend.
GLOBAL enum verdict open_flow(struct packet *p, u64 hash, u32 epoch)
{
	const struct settings *s = only_entry(&settings);
	if (!p || !s)
		return VERDICT_DROP;
	p->to = p->h.tuple;
	p->to.dst = p->backend.endpoint.address;
	p->to.dport = p->backend.endpoint.port;
	const struct address *own = p->h.ipv6 ? &s->masquerade[1] : &s->masquerade[0];
	int masquerade = must_masquerade(p, own);
	if (masquerade) {
		if (same_address(own, &(struct address){}))
			return drop(COUNTER_NO_SOURCE);
		p->to.src = *own;
	}
	p->from_node = masquerade || p->origin == ORIGIN_NODE;
	for (u32 attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
		enum reservation reservation = reserve(p, hash, attempt, masquerade);
		if (reservation == RESERVED)
			return commit(p, epoch);
		if (reservation == NO_ROOM) {
			note_full(COUNTER_FULL_FLOWS);
			return VERDICT_DROP;
		}
	}
	return drop(COUNTER_NO_SOURCE);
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
GLOBAL int leave(const struct packet *p)
{
	if (!p)
		return 0;
	if (p->h.tuple.protocol != PROTO_UDP)
		return retire(&p->h.tuple, p->now, ALWAYS);
	count(COUNTER_MOVED);
	return has_room() ? abandon(&p->h.tuple, p->now) : retire(&p->h.tuple, p->now, ALWAYS);
}

// make_way clears a closed flow whose reply entry would catch the answers of a direct connection.
GLOBAL int make_way(const struct packet *p)
{
	struct tuple key;
	if (!p)
		return 0;
	reverse(&key, &p->h.tuple);
	return retire(&key, p->now, WHEN_CLOSED);
}

// consult asks the services about a packet that has no flow, or whose flow f is in doubt.
GLOBAL enum verdict consult(struct packet *p, struct flow *f)
{
	const struct settings *s = only_entry(&settings);
	if (!p || !s)
		return VERDICT_DROP;
	// The epoch is read first, so that a change during the lookups is seen by the next packet.
	u32 epoch = *(volatile const u32 *)&s->epoch;
	u64 hash = hash_tuple(&p->h.tuple, s->seed);
	enum verdict verdict = select_backend(p, hash);
	if (f) {
		if (verdict == VERDICT_STAY)
			f->epoch = epoch;
		if (verdict == VERDICT_STAY || verdict == VERDICT_AGAIN)
			return VERDICT_STAY;
		leave(p);
	}
	if (verdict == VERDICT_IGNORE && p->signal == SIGNAL_OPEN)
		make_way(p);
	if (verdict == VERDICT_AGAIN || (verdict != VERDICT_IGNORE && p->signal == SIGNAL_RESET))
		return VERDICT_DROP;
	return verdict == VERDICT_TRANSLATE ? open_flow(p, hash, epoch) : verdict;
}

// track finds or makes the packet's translation.
INLINE enum verdict track(struct packet *p, const struct settings *s)
{
	struct flow *f = map_lookup(&flows, &p->h.tuple);
	if (!f || (may_be_idle(f, p->now, s) && is_idle(f, p->now) && retire(&p->h.tuple, p->now, WHEN_EXPIRED))) {
		relieve(p->now);
		return consult(p, NULL);
	}
	if (!f->reply && (p->signal == SIGNAL_OPEN || (p->h.tuple.protocol == PROTO_UDP && f->epoch != s->epoch))) {
		p->backend.endpoint = (struct endpoint){.address = f->to.dst, .port = f->to.dport};
		p->has_backend = !(f->progress & (PROGRESS_CLIENT_DONE | PROGRESS_BACKEND_DONE | PROGRESS_RESET));
		enum verdict verdict = consult(p, f);
		if (verdict != VERDICT_STAY)
			return verdict;
	}
	return follow(p, f);
}
