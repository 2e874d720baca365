// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Fragments that come before their datagram's first one wait in a map. A program cannot make a packet, so when the
// first fragment comes, a copy of it is sent to the same device for each that waits, and is turned into that one.
#pragma once

#include "parse.h"

#define FRAGMENT_TIMEOUT (5 * SECOND)
// A datagram of 64 kB has fewer fragments on any path.
#define MAX_EARLY 128
// A fragment is kept in parts, since Linux 6.1 allocates no large entry. They hold a jumbo frame.
#define PART_SIZE 1920
#define MAX_PARTS 5

// A datagram's fragments take the places from zero on, with no gap.
struct place {
	struct datagram datagram;
	u16 fragment, part;
};

struct part {
	u64 came;
	// length is that of the whole fragment, from its IP header on.
	u32 length, pad;
	u8 bytes[PART_SIZE];
};
MAP(early, MAP_HASH, struct place, struct part, 4096, NO_PREALLOC);
MAP(draft, MAP_PERCPU_ARRAY, u32, struct part, 1, 0);

INLINE void name_datagram(struct datagram *d, const struct packet *p)
{
	copy_address(&d->src, &p->h.tuple.src);
	copy_address(&d->dst, &p->h.tuple.dst);
	d->id = p->h.fragment_id;
	// IPv6 tells datagrams apart without the protocol, which its later fragments may not name.
	d->protocol = p->h.ipv6 ? 0 : p->h.tuple.protocol;
	d->second_stage = p->stage == SECOND_STAGE;
}

static long sweep_part(void *map, const struct place *key, struct part *part, u64 *now)
{
	if (older(part->came, *now, FRAGMENT_TIMEOUT))
		map_delete(map, key);
	return 0;
}

static long forget(void *map, const void *key, void *value, void *unused)
{
	map_delete(map, key);
	return 0;
}

GLOBAL int is_waiting(const struct packet *p, u32 fragment)
{
	struct place key = {.fragment = fragment};
	if (!p)
		return 0;
	name_datagram(&key.datagram, p);
	const struct part *part = map_lookup(&early, &key);
	return part && !older(part->came, p->now, FRAGMENT_TIMEOUT);
}

// count_early counts the fragments of the packet's datagram that wait.
GLOBAL u32 count_early(const struct packet *p)
{
	u32 n = 0;
#pragma nounroll
	while (n < MAX_EARLY && is_waiting(p, n))
		n++;
	return n;
}

// part_size is zero past the fragment's end.
INLINE u64 part_size(u32 length, u32 part)
{
	u64 size = length > part * PART_SIZE ? length - part * PART_SIZE : 0;
	asm volatile("" : "+r"(size));
	return size > PART_SIZE ? PART_SIZE : size;
}

GLOBAL int store_part(struct __sk_buff *skb, const struct packet *p, u32 fragment, u32 number)
{
	struct place key = {.fragment = fragment, .part = number};
	struct part *part = only_entry(&draft);
	if (!p || !part)
		return -1;
	name_datagram(&key.datagram, p);
	part->came = p->now;
	part->length = p->h.end - p->h.l3;
	// An older verifier learns nothing from a test for zero.
	u64 last = part_size(part->length, number) - 1;
	asm volatile("" : "+r"(last));
	if (last >= PART_SIZE)
		return 0;
	return skb_load(skb, p->h.l3 + number * PART_SIZE, part->bytes, last + 1) || map_update(&early, &key, part, UPDATE_ANY);
}

// hold keeps a fragment that has no trail to follow, or else lets it go on untouched.
GLOBAL enum verdict hold(struct __sk_buff *skb, const struct packet *p)
{
	if (!p)
		return VERDICT_DROP;
	u8 protocol = p->h.tuple.protocol;
	u32 fragment = count_early(p);
	if ((protocol != PROTO_UDP && protocol != PROTO_TCP && protocol != PROTO_SCTP) || fragment >= MAX_EARLY ||
	    p->h.end - p->h.l3 > MAX_PARTS * PART_SIZE)
		return VERDICT_IGNORE;
	// A fragment waits for microseconds, so nearly all that fills the map would wait in vain.
	for (int attempt = 0; attempt < 2; attempt++, fragment = 0) {
		int part = MAX_PARTS;
		while (part && !store_part(skb, p, fragment, part - 1))
			part--;
		if (!part)
			return VERDICT_DROP;
		count(COUNTER_FULL_FRAGMENTS);
		map_for_each(&early, forget, NULL, 0);
	}
	return VERDICT_IGNORE;
}

// load_part returns 1 if another part follows, 0 after the last, and -1 on failure.
GLOBAL int load_part(struct __sk_buff *skb, const struct packet *p, u32 fragment, u32 number)
{
	struct place key = {.fragment = fragment, .part = number};
	if (!p)
		return -1;
	name_datagram(&key.datagram, p);
	const struct part *part = map_lookup(&early, &key);
	if (!part)
		return -1;
	u32 length = part->length;
	if (!number && skb_change_tail(skb, p->h.l3 + length, 0))
		return -1;
	u64 last = part_size(length, number) - 1;
	asm volatile("" : "+r"(last));
	if (last >= PART_SIZE || skb_store(skb, p->h.l3 + number * PART_SIZE, part->bytes, last + 1, STORE_RECOMPUTE_CSUM) ||
	    map_delete(&early, &key))
		return -1;
	return length > (number + 1) * PART_SIZE;
}

// resume turns the packet into a fragment that waits, and returns zero on success.
GLOBAL int resume(struct __sk_buff *skb, struct packet *p, u32 fragment)
{
	int more = 1;
	if (!p)
		return -1;
	for (u32 part = 0; part < MAX_PARTS && more > 0; part++)
		more = load_part(skb, p, fragment, part);
	return more || parse_ip(skb, p->h.l3, &p->h) != PARSED_OK;
}

// recall sends the copies. With a manual clock the program is attached nowhere, and whoever runs it reads the counter.
GLOBAL int recall(struct __sk_buff *skb, u32 copies, int manual)
{
#pragma nounroll
	for (u32 i = 0; i < MAX_EARLY; i++) {
		if (i >= copies)
			break;
		count(COUNTER_RECALLED);
		if (!manual)
			clone_redirect(skb, skb->ifindex, REDIRECT_INGRESS);
	}
	return 0;
}
