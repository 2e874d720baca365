// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Finding a packet's service, and choosing among its backends.
#pragma once

#include "packet.h"

#if GENERATION > 1
// Zero makes the program blind to protocols, as generation 1 is.
volatile const u8 proto_diff = 1;
#endif

// find_service is all that tells the generations apart.
INLINE struct service *find_service(struct frontend *key, u8 protocol)
{
#if GENERATION > 1
	if (proto_diff) {
		key->protocol = protocol;
		struct service *found = map_lookup(&services, key);
		if (found || GENERATION > 2)
			return found;
	}
#endif
	key->protocol = PROTO_ANY;
	return map_lookup(&services, key);
}

enum match { MATCH_NONE, MATCH_ADDRESS, MATCH_NODE };

// read_rules copies the rules of the service at the packet's destination, if there is one.
GLOBAL enum match read_rules(const struct header *h, struct rules *rules)
{
	if (!h || !rules)
		return MATCH_NONE;
	enum match match = MATCH_ADDRESS;
	struct frontend key = {.address = h->tuple.dst, .port = h->tuple.dport};
	struct service *service = find_service(&key, h->tuple.protocol);
	if (!service) {
		if (!is_own(&key.address))
			return MATCH_NONE;
		key.address = (struct address){{0, 0, h->ipv6 ? 0 : swap32(0xffff), 0}};
		service = find_service(&key, h->tuple.protocol);
		if (!service)
			return MATCH_NONE;
		match = MATCH_NODE;
	}
	*rules = service->rules;
	rules->external = service->kind != 0;
	return match;
}

GLOBAL int rules_unchanged(const struct header *h, const struct rules *before)
{
	struct rules now = {};
	return before && read_rules(h, &now) &&
	       is_zero((now.inside.set ^ before->inside.set) | (now.outside.set ^ before->outside.set) |
		       (now.ranges ^ before->ranges));
}

GLOBAL int in_ranges(u64 set, const struct address *address)
{
	if (!address)
		return 0;
	struct range key = {.bits = 64 + 128, .set = {set, set >> 32}, .address = *address};
	return map_lookup(&ranges, &key) != NULL;
}

// read_member copies the set's backend at an endpoint, if it has one.
GLOBAL int read_member(u64 set, const struct endpoint *endpoint, struct backend *backend)
{
	if (!endpoint || !backend)
		return 0;
	struct member key = {.set = set, .endpoint = *endpoint};
	struct backend *found = map_lookup(&members, &key);
	if (!found)
		return 0;
	*backend = *found;
	return 1;
}

GLOBAL enum verdict pick_by_hash(struct packet *p, const struct pool *pool, u64 hash)
{
	if (!p || !pool)
		return VERDICT_DROP;
	struct slot key = {.set = pool->set, .index = hash % pool->active};
	struct backend *found = map_lookup(&backends, &key);
	if (!found)
		return VERDICT_AGAIN;
	// A slot without a port stands for a share that must be refused.
	if (!found->endpoint.port)
		return VERDICT_REJECT;
	p->backend = *found;
	return VERDICT_TRANSLATE;
}

// pick_preferred reports whether the preference still holds, and then leaves its backend in p->backend.
INLINE int pick_preferred(struct packet *p, const struct preference *preferred, u64 set, u32 seconds)
{
	return !older(preferred->used, p->now, seconds * SECOND) &&
	       read_member(set, &preferred->endpoint, &p->backend) && p->backend.active;
}

GLOBAL enum verdict pick_by_affinity(struct packet *p, const struct rules *rules, const struct pool *pool, u64 hash)
{
	if (!p || !rules || !pool)
		return VERDICT_DROP;
	struct client key = {
		.group = rules->affinity_group,
		.address = p->h.tuple.src,
		.protocol = p->h.tuple.protocol,
		.external = rules->external,
	};
	struct preference *old = map_lookup(&affinity, &key);
	if (old) {
		if (pick_preferred(p, old, pool->set, rules->affinity_seconds)) {
			old->used = p->now;
			old->seconds = rules->affinity_seconds;
			return VERDICT_TRANSLATE;
		}
		// A miss in a set that is being deleted says nothing about the backend.
		if (!rules_unchanged(&p->h, rules))
			return VERDICT_AGAIN;
		// CPUs that replace one preference at the same time must agree.
		hash = mix(old->used ^ key.address.words[3]);
	}
	// Where the policies allow it, all of a port's frontends give a client the same backend.
	key.external ^= 1;
	const struct preference *other = map_lookup(&affinity, &key);
	key.external ^= 1;
	if (!other || !pick_preferred(p, other, pool->set, rules->affinity_seconds)) {
		enum verdict verdict = pick_by_hash(p, pool, hash);
		if (verdict != VERDICT_TRANSLATE)
			return verdict;
	}
	struct preference fresh = {.used = p->now, .endpoint = p->backend.endpoint, .seconds = rules->affinity_seconds};
	int error = map_update(&affinity, &key, &fresh, old ? UPDATE_ANY : UPDATE_NOEXIST);
	if (error == -EEXIST)
		return VERDICT_AGAIN;
	if (error)
		note_full(COUNTER_FULL_AFFINITY);
	return VERDICT_TRANSLATE;
}

// Where the pools are the same, it does not matter whose the client is.
INLINE int pools_differ(const struct rules *rules)
{
	const u64 *inside = (const u64 *)&rules->inside, *outside = (const u64 *)&rules->outside;
	_Static_assert(sizeof rules->inside == 2 * sizeof(u64), "a pool has two words");
	return !is_zero((inside[0] ^ outside[0]) | (inside[1] ^ outside[1]));
}

// try_select reads a service and then its sets, which the agent deletes once the
// service has moved on. So a miss counts only if the service is still the same.
GLOBAL enum verdict try_select(struct packet *p, u64 hash)
{
	struct rules rules = {};
	enum match match = p ? read_rules(&p->h, &rules) : MATCH_NONE;
	if (match == MATCH_NONE)
		return VERDICT_IGNORE;
	p->to_node = match == MATCH_NODE;
	const struct address *client = &p->h.tuple.src;
	if (rules.ranges && !in_ranges(rules.ranges, client))
		return rules_unchanged(&p->h, &rules) ? drop(COUNTER_FORBIDDEN) : VERDICT_AGAIN;
	int outside = p->origin == ORIGIN_UPLINK && pools_differ(&rules) && !in_ranges(CLUSTER_RANGES, client);
	struct pool pool = outside ? rules.outside : rules.inside;
	if (p->has_backend) {
		// A draining backend keeps the flows that it has, but takes no new connection.
		if (read_member(pool.set, &p->backend.endpoint, &p->backend) && (p->backend.active || p->signal != SIGNAL_OPEN))
			return VERDICT_STAY;
		if (!rules_unchanged(&p->h, &rules))
			return VERDICT_AGAIN;
		p->has_backend = 0;
	}
	if (!pool.active)
		return pool.silent ? drop(COUNTER_NO_LOCAL_BACKEND) : VERDICT_REJECT;
	return rules.affinity_seconds ? pick_by_affinity(p, &rules, &pool, hash) : pick_by_hash(p, &pool, hash);
}

#define SELECT_ATTEMPTS 4

// select_backend leaves its choice in p->backend.
INLINE enum verdict select_backend(struct packet *p, u64 hash)
{
	for (int i = 0; i < SELECT_ATTEMPTS; i++) {
		enum verdict verdict = try_select(p, hash);
		if (verdict != VERDICT_AGAIN)
			return verdict;
	}
	count(COUNTER_CONTENDED);
	return VERDICT_AGAIN;
}
