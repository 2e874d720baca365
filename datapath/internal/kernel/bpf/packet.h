// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// What the programs know of the packet in hand, and the arithmetic on it.
#pragma once

#include "state.h"

// One IP header with its extensions. Offsets count from the frame's start.
struct header {
	struct tuple tuple;
	u16 l3, l4;
	u32 end;
	be32 fragment_id;
	u16 fragment_offset;
	u8 more_fragments, ipv6;
};

// What a packet means for its flow.
enum signal { SIGNAL_NONE, SIGNAL_OPEN, SIGNAL_DONE, SIGNAL_RESET };

// How much of its flow's translation a packet gets here.
enum stage_of_translation { WHOLE, FIRST_STAGE, SECOND_STAGE };

struct packet {
	struct header h;
	// The translation, and from_node as a flow has it.
	struct tuple to;
	u64 now;
	struct backend backend;
	u8 from_node, origin, signal;
	// The packet belongs to a flow, whose backend is in backend.
	u8 has_backend;
	// The destination is known to be one of the node's addresses.
	u8 to_node;
	// See parse_plain.
	u8 plain;
	// traits are those of the device that the packet is at, and stage is a stage_of_translation.
	u8 traits, stage;
};

enum verdict {
	// The packet is none of ours, and goes on untouched.
	VERDICT_IGNORE,
	VERDICT_TRANSLATE,
	// The flow may stay on the backend that it has.
	VERDICT_STAY,
	VERDICT_REJECT,
	VERDICT_DROP,
	// The maps changed while they were being read.
	VERDICT_AGAIN,
	// The flow table has no room for a flow to a Service, or for a direct one.
	VERDICT_FULL,
	VERDICT_FULL_DIRECT,
};

INLINE enum verdict drop(enum counter reason)
{
	count(reason);
	return VERDICT_DROP;
}

// The barrier keeps the compiler from making a branch of each word.
INLINE int is_zero(u64 bits)
{
	asm volatile("" : "+r"(bits));
	return bits == 0;
}

INLINE int same_address(const struct address *a, const struct address *b)
{
	return is_zero((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]) | (a->words[2] ^ b->words[2]) |
		       (a->words[3] ^ b->words[3]));
}

INLINE int is_ipv4(const struct address *a)
{
	return is_zero(a->words[0] | a->words[1] | (a->words[2] ^ swap32(0xffff)));
}

INLINE int is_loopback(const struct address *a)
{
	if (is_ipv4(a))
		return (u8)a->words[3] == 127;
	return is_zero(a->words[0] | a->words[1] | a->words[2] | (a->words[3] ^ swap32(1)));
}

// is_own needs the address on the stack; see as_key.
INLINE int is_own(const struct address *a)
{
	return map_lookup(&addresses, a) || is_loopback(a);
}

INLINE int is_fragment(const struct header *h)
{
	return h->fragment_offset | h->more_fragments;
}

// The barriers keep the compiler from loading every word first, which spills them to the scarce stack.
INLINE void copy_address(struct address *to, const struct address *from)
{
#pragma unroll
	for (int i = 0; i < 4; i++) {
		to->words[i] = from->words[i];
		asm volatile("" ::: "memory");
	}
}

// as_key copies a tuple to the stack. Linux 6.1 takes no argument of a global function as a map's key.
INLINE struct tuple *as_key(struct tuple *stack, const struct tuple *t)
{
#pragma unroll
	for (u32 i = 0; i < sizeof *t / sizeof(u64); i++) {
		((u64 *)stack)[i] = ((const u64 *)t)[i];
		asm volatile("" ::: "memory");
	}
	return stack;
}

// A tuple is aligned, so its addresses can be taken as four long words. Word i of the one is word i ^ 2 of the other.
#define ADDRESS_WORDS 4

INLINE void reverse(struct tuple *to, const struct tuple *from)
{
#pragma unroll
	for (int i = 0; i < ADDRESS_WORDS; i++) {
		((u64 *)to)[i] = ((const u64 *)from)[i ^ 2];
		asm volatile("" ::: "memory");
	}
	// The ports, the protocol and the padding.
	((u64 *)to)[ADDRESS_WORDS] = from->dport | (u64)from->sport << 16 | (u64)from->protocol << 32;
}

GLOBAL int is_reverse(const struct tuple *a, const struct tuple *b)
{
	if (!a || !b)
		return 0;
	u64 differs = (a->sport ^ b->dport) | (a->dport ^ b->sport);
#pragma unroll
	for (int i = 0; i < ADDRESS_WORDS; i++)
		differs |= ((const u64 *)a)[i] ^ ((const u64 *)b)[i ^ 2];
	return is_zero(differs);
}

// mix spreads every bit of its input over the whole result.
INLINE u64 mix(u64 x)
{
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
	return x ^ x >> 32;
}

INLINE u64 hash_tuple(const struct tuple *t, u64 seed)
{
	const u64 *words = (const u64 *)t;
#pragma unroll
	for (u32 i = 0; i < sizeof *t / sizeof *words; i++)
		seed = mix(seed ^ words[i]);
	return seed;
}

INLINE u16 fold(u32 sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return sum + (sum >> 16);
}
