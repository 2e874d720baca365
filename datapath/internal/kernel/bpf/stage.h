// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Translation in two stages. The kernel's connection tracking, and so any firewall, must see both directions
// of a forwarded flow under one tuple. That is the middle tuple: from the client's address, with the port that
// the backend sees, to the backend. Ingress brings a packet to it, and egress brings it to its final form.
#pragma once

#include "packet.h"

// Source ports come from above the kernel's default ephemeral range, and when
// that is crowded from below the default node ports.
#define HIGH_PORTS_FIRST 61000
#define HIGH_PORTS (65536 - HIGH_PORTS_FIRST)
#define LOW_PORTS_FIRST 1024
#define LOW_PORTS (30000 - LOW_PORTS_FIRST)

INLINE int may_be_lent(be16 port)
{
	u32 number = swap16(port);
	return number >= HIGH_PORTS_FIRST || number - LOW_PORTS_FIRST < LOW_PORTS;
}

INLINE int is_staged_reply(const struct flow *f, const struct address *client)
{
	return f && f->reply && f->staged && same_address(&f->to.dst, client);
}

// find_masqueraded is given the middle tuple of an answer, and turns it into the key of the reply entry.
INLINE struct flow *find_masqueraded(struct tuple *answer, const struct address *client)
{
	const struct settings *s = may_be_lent(answer->dport) ? only_entry(&settings) : NULL;
	if (!s)
		return NULL;
	copy_address(&answer->dst, is_ipv4(client) ? &s->masquerade[0] : &s->masquerade[1]);
	struct flow *f = map_lookup(&flows, answer);
	return is_staged_reply(f, client) ? f : NULL;
}

// find_staged returns the reply entry of the flow that has t, or its reverse, as its middle tuple. For a direct flow, it
// returns the entry at t. It leaves the entry's key in key, and whether t is what that entry applies to in answers.
INLINE struct flow *find_staged(const struct tuple *t, struct tuple *key, int *answers)
{
	*answers = 1;
	struct flow *f = map_lookup(&flows, as_key(key, t));
	if (f && (f->kind == KIND_DIRECT || (f->reply && f->staged)))
		return f;
	*answers = 0;
	reverse(key, t);
	f = map_lookup(&flows, key);
	if (is_staged_reply(f, &t->src) || (f = find_masqueraded(key, &t->src)))
		return f;
	*answers = 1;
	return find_masqueraded(as_key(key, t), &t->dst);
}

// take leaves in p->to what the entry at key makes of a packet, as far as this stage goes.
INLINE enum verdict take(struct packet *p, const struct tuple *key, const struct flow *f)
{
	if (f->kind == KIND_DIRECT)
		return VERDICT_IGNORE;
	as_key(&p->to, &f->to);
	p->from_node = f->from_node;
	if (p->stage != FIRST_STAGE || !f->staged)
		return VERDICT_TRANSLATE;
	p->from_node = 0;
	copy_address(&p->to.src, &key->src);
	if (!f->reply)
		return VERDICT_TRANSLATE;
	p->to.sport = key->sport;
	p->to.dport = key->dport;
	if (!same_address(&p->to.dst, &key->dst))
		return VERDICT_TRANSLATE;
	// All is left to the second stage, which counts nothing.
	count(COUNTER_TRANSLATED);
	return VERDICT_IGNORE;
}

// take_second_stage does the same with what find_staged has found for t.
INLINE enum verdict take_second_stage(struct packet *p, const struct tuple *t, const struct tuple *key, const struct flow *f, int answers)
{
	if (answers)
		return take(p, key, f);
	reverse(&p->to, key);
	return same_address(&p->to.src, &t->src) ? VERDICT_IGNORE : VERDICT_TRANSLATE;
}
