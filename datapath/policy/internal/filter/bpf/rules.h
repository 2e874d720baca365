// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Whether a pod's rules allow a connection.
#pragma once

#include "maps.h"

// A table has up to BATCH * BATCH rules. Two short loops cost the verifier less than one long one.
#define BATCH 128
#define ATTEMPTS 3

enum finding { FOUND_NOTHING, FOUND_PERMIT, FOUND_END };

GLOBAL enum finding try_rule(const struct ends *e, int outbound, u64 table, u32 index)
{
	struct row row = {table, index};
	const struct permit *rule = map_lookup(&permits, &row);
	if (!e || !rule)
		return FOUND_END;
	u16 port = swap16(outbound ? e->peer_port : e->pod_port);
	if ((rule->protocol && rule->protocol != e->protocol) || port < rule->first_port || port > rule->last_port)
		return FOUND_NOTHING;
	if (!rule->set)
		return FOUND_PERMIT;
	struct peer key = {
		.bits = 8 * (sizeof key - sizeof key.bits),
		.set = {rule->set, rule->set >> 32},
		.port = rule->by_port ? port : 0,
		.ipv4 = is_ipv4(&e->peer),
	};
	copy_address(&key.address, &e->peer);
	return map_lookup(&peers, &key) ? FOUND_PERMIT : FOUND_NOTHING;
}

GLOBAL enum finding try_batch(const struct ends *e, int outbound, u64 table, u32 first)
{
#pragma nounroll
	for (u32 i = 0; i < BATCH; i++) {
		enum finding finding = try_rule(e, outbound, table, first + i);
		if (finding != FOUND_NOTHING)
			return finding;
	}
	return FOUND_NOTHING;
}

GLOBAL int try_table(const struct ends *e, int outbound)
{
	struct address key;
	if (!e)
		return 0;
	copy_address(&key, &e->pod);
	const struct subject *pod = map_lookup(&subjects, &key);
	u64 table = !pod ? 0 : outbound ? pod->egress.id : pod->ingress.id;
	if (!table)
		return 1;
#pragma nounroll
	for (u32 i = 0; i < BATCH; i++) {
		enum finding finding = try_batch(e, outbound, table, i * BATCH);
		if (finding != FOUND_NOTHING)
			return finding == FOUND_PERMIT;
	}
	return 0;
}

// allows judges a connection that the pod opened, or else accepted. A denial counts
// only if nothing changed meanwhile, since the agent may have deleted the table being read.
INLINE int allows(const struct ends *e, int outbound)
{
#pragma nounroll
	for (int i = 0; i < ATTEMPTS; i++) {
		u32 before = read_revision();
		if (try_table(e, outbound))
			return 1;
		if (before == read_revision())
			break;
	}
	return 0;
}
