// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Opening a flow: choosing its source, and storing its entries.
#pragma once

#include "expire.h"
#include "select.h"
#include "stage.h"

#define HIGH_ATTEMPTS 4
#define PORT_ATTEMPTS 64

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

// What a flow is opened as.
struct opening {
	u64 hash;
	u32 epoch;
	u8 direct, masquerade;
};

INLINE enum kind kind_of(const struct packet *p, const struct opening *o)
{
	return !o->direct ? KIND_SERVICE : p->to.sport == p->h.tuple.sport ? KIND_DIRECT : KIND_SHIFTED;
}

// store_reply stores the reply entry for p->to.
GLOBAL enum reservation store_reply(const struct packet *p, const struct opening *o, int replace)
{
	struct tuple key;
	if (!p || !o)
		return NO_ROOM;
	reverse(&key, &p->to);
	struct flow reply = {.seen = p->now, .reply = 1, .staged = p->stage == FIRST_STAGE, .kind = kind_of(p, o)};
	reverse(&reply.to, &p->h.tuple);
	// Strict reverse-path filtering would refuse a frontend's address from the backend's device.
	reply.from_node = !o->direct && (p->to_node || p->origin == ORIGIN_NODE || is_own(&reply.to.src));
	int error = map_update(&flows, &key, &reply, replace ? UPDATE_ANY : UPDATE_NOEXIST);
	return !error ? RESERVED : error == -EEXIST ? TAKEN : NO_ROOM;
}

// middle_is_taken reports whether egress could not tell the flow to p->to from another.
GLOBAL int middle_is_taken(const struct packet *p, int masquerade)
{
	struct tuple key;
	if (!p)
		return 0;
	reverse(&key, &p->to);
	if (masquerade) {
		copy_address(&key.dst, &p->h.tuple.src);
		return p->stage == FIRST_STAGE && map_lookup(&flows, &key);
	}
	if (find_masqueraded(&key, &p->h.tuple.src))
		return 1;
	// Two peers may each send to the other's Service, from the port that they serve.
	return is_staged_reply(map_lookup(&flows, as_key(&key, &p->to)), &p->to.dst);
}

// reserve makes one attempt at a source port. The client's own comes first, if its address is kept.
GLOBAL enum reservation reserve(struct packet *p, const struct opening *o, u32 attempt)
{
	struct tuple key;
	if (!p || !o)
		return NO_ROOM;
	u64 hash = mix(o->hash + attempt + 1);
	if (attempt || o->masquerade)
		p->to.sport = swap16(attempt < HIGH_ATTEMPTS ? HIGH_PORTS_FIRST + hash % HIGH_PORTS : LOW_PORTS_FIRST + hash % LOW_PORTS);
	if (may_be_lent(p->to.sport) && middle_is_taken(p, o->masquerade))
		return TAKEN;
	enum reservation reservation = store_reply(p, o, 0);
	if (reservation != TAKEN)
		return reservation;
	reverse(&key, &p->to);
	struct flow *holder = map_lookup(&flows, &key);
	if (holder && holder->reply && is_reverse(&holder->to, &p->h.tuple))
		return store_reply(p, o, 1);
	// A closed flow's tuple may still be in TIME_WAIT at the backend, so it is the last resort.
	if (holder && !retire(&key, p->now, attempt < PORT_ATTEMPTS / 2 ? WHEN_EXPIRED : WHEN_CLOSED))
		return TAKEN;
	return store_reply(p, o, 0);
}

// commit stores the forward entry, which makes the flow exist.
GLOBAL enum verdict commit(struct packet *p, const struct opening *o)
{
	struct tuple key;
	if (!p || !o)
		return VERDICT_DROP;
	struct flow forward = {.seen = p->now, .epoch = o->epoch, .from_node = p->from_node, .staged = p->stage == FIRST_STAGE, .kind = kind_of(p, o)};
	as_key(&forward.to, &p->to);
	int error = map_update(&flows, as_key(&key, &p->h.tuple), &forward, UPDATE_NOEXIST);
	if (!error) {
		if (!o->direct)
			count(COUNTER_OPENED);
		return take(p, &p->h.tuple, &forward);
	}
	// Another CPU may have opened the same flow meanwhile.
	struct flow *winner = map_lookup(&flows, &key);
	reverse(&key, &p->to);
	if (!winner || !is_reverse(&winner->to, &key))
		map_delete(&flows, &key);
	if (error != -EEXIST)
		return VERDICT_FULL;
	if (!winner || winner->progress & PROGRESS_RETIRED)
		return o->direct ? VERDICT_IGNORE : drop(COUNTER_CONTENDED);
	return take(p, &p->h.tuple, winner);
}

// aim leaves in p->to the way to p->backend, but for the source port. It reports whether the node has an address for it.
GLOBAL int aim(struct packet *p, struct opening *o)
{
	const struct settings *s = only_entry(&settings);
	if (!p || !o || !s)
		return 0;
	copy_address(&p->to.dst, &p->backend.endpoint.address);
	p->to.dport = p->backend.endpoint.port;
	const struct address *own = p->h.ipv6 ? &s->masquerade[1] : &s->masquerade[0];
	o->masquerade = must_masquerade(p, own);
	p->from_node = o->masquerade || p->origin == ORIGIN_NODE;
	if (o->masquerade)
		copy_address(&p->to.src, own);
	return !o->masquerade || !same_address(own, &(struct address){});
}

// open_flow opens a flow to p->backend, or a direct one.
INLINE enum verdict open_flow(struct packet *p, struct opening *o)
{
	as_key(&p->to, &p->h.tuple);
	p->from_node = 0;
	if (!o->direct && !aim(p, o))
		return drop(COUNTER_NO_SOURCE);
#pragma nounroll
	for (u32 attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
		enum reservation reservation = reserve(p, o, attempt);
		if (reservation != TAKEN)
			return reservation == RESERVED ? commit(p, o) : VERDICT_FULL;
		// A connection that is under way cannot change its port.
		if (o->direct && p->h.tuple.protocol != PROTO_UDP && p->signal != SIGNAL_OPEN)
			return VERDICT_IGNORE;
	}
	return drop(COUNTER_NO_SOURCE);
}
