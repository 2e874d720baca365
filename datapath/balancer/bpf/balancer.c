/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* A passthrough load balancer. It changes only the Ethernet header and sends
 * the packet back out, so a node sees the client's address and the Service's,
 * and answers the client directly. What is for no frontend goes to the host. */

#include "parse.h"

#define CHUNK_SLOTS 128
#define FRAGMENT_SLOTS 4096
#define SECOND 1000000000ULL

/* Set before loading. */
volatile const u64 seed;
volatile const u64 tcp_idle = 600 * SECOND;
volatile const u64 udp_idle = 60 * SECOND;
volatile const u64 closing_idle = 60 * SECOND;
volatile const u64 fragment_idle = 2 * SECOND;

/* The time in nanoseconds, or zero to use the kernel's clock. */
volatile u64 fixed_now;
/* Raised after every change that may end flows. Never zero. */
volatile u32 epoch = 1;

/* Service and table numbers are never used twice. */
struct frontend {
	u64 service;
	u64 table;
	u32 slots; /* zero if the Service has no member */
	u32 zero;
};

/* A Maglev table is written whole under a new number before a frontend names it. */
struct chunk_key {
	u64 table;
	u64 index;
};

struct chunk {
	struct mac slots[CHUNK_SLOTS];
};

struct member_key {
	u64 service;
	struct mac node;
	u16 zero;
};

/* Until when the member keeps the flows that it has. */
struct member {
	u64 tcp_until, udp_until;
};

struct flow {
	u64 service;
	u64 seen;
	/* A copy of the member's deadline, good for one epoch. It saves an
	 * established packet every lookup but the flow's. */
	u64 until;
	u32 epoch;
	struct mac node;
	u8 closing;
};

/* Where the first fragment of a datagram went. */
struct datagram {
	u64 hash;
	u64 seen;
	struct mac node;
};

struct counters {
	u64 established, opened, moved, untracked, no_member, followed, stray_fragments;
};

#define TABLE(name, kind, key_type, value_type, entries, flags) \
	struct {                                                \
		NUMBER(type, kind);                             \
		TYPE(key, key_type);                            \
		TYPE(value, value_type);                        \
		NUMBER(max_entries, entries);                   \
		NUMBER(map_flags, flags);                       \
	} name SEC(".maps")

/* The loader sizes the hash maps. None of them evicts. */
TABLE(frontends, MAP_HASH, struct frontend_key, struct frontend, 1, NO_PREALLOC);
TABLE(chunks, MAP_HASH, struct chunk_key, struct chunk, 1, NO_PREALLOC);
TABLE(members, MAP_HASH, struct member_key, struct member, 1, NO_PREALLOC);
TABLE(flows, MAP_HASH, struct flow_key, struct flow, 1, 0);
TABLE(datagrams, MAP_ARRAY, u32, struct datagram, FRAGMENT_SLOTS, 0);
TABLE(counters, MAP_PERCPU_ARRAY, u32, struct counters, 1, 0);

#define COUNT(field)                                             \
	do {                                                     \
		u32 zero = 0;                                    \
		struct counters *c = map_lookup(&counters, &zero); \
		if (c)                                           \
			c->field++;                              \
	} while (0)

INLINE u64 mix(u64 x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

INLINE u64 hash_key(const struct flow_key *key)
{
	u64 words[sizeof(*key) / 8], hash = seed;
	__builtin_memcpy(words, key, sizeof(words));
	for (u32 i = 0; i < sizeof(words) / 8; i++)
		hash = mix(hash ^ words[i]);
	return hash;
}

/* Reports whether a flow may stay on its node. */
INLINE bool keeps_node(const struct flow_key *key, struct flow *flow, u64 now)
{
	bool udp = key->to.protocol == UDP;
	if (now > flow->seen + (udp ? udp_idle : flow->closing ? closing_idle : tcp_idle))
		return false;

	u32 current = epoch; /* read first, so that a change during the lookups is seen next time */
	if (flow->epoch != current) {
		struct frontend *frontend = map_lookup(&frontends, &key->to);
		if (!frontend || frontend->service != flow->service)
			return false;
		struct member_key member_key = { .service = frontend->service, .node = flow->node };
		struct member *member = map_lookup(&members, &member_key);
		if (!member)
			return false;
		flow->until = udp ? member->udp_until : member->tcp_until;
		flow->epoch = current;
	}
	return now < flow->until;
}

/* Picks the node of a flow that has none, by its hash alone. */
INLINE int pick(const struct flow_key *key, struct mac *node, u64 *service)
{
	struct frontend *found = map_lookup(&frontends, &key->to);
	if (!found)
		return XDP_PASS;
	struct frontend frontend = *found;
	*service = frontend.service;
	if (frontend.slots) {
		u64 slot = hash_key(key) % frontend.slots;
		struct chunk_key chunk_key = { .table = frontend.table, .index = slot / CHUNK_SLOTS };
		struct chunk *chunk = map_lookup(&chunks, &chunk_key);
		if (chunk) {
			*node = chunk->slots[slot % CHUNK_SLOTS];
			return XDP_TX;
		}
	}
	COUNT(no_member);
	return XDP_DROP;
}

INLINE int steer(const struct flow_key *key, u8 flags, u64 now, struct mac *node)
{
	/* A SYN opens a new connection, even from a port that an old one used. */
	bool opening = (flags & (SYN | ACK)) == SYN, closing = flags & (FIN | RST);
	struct flow *flow = opening ? 0 : map_lookup(&flows, key);
	if (flow && keeps_node(key, flow, now)) {
		flow->seen = now;
		if (closing)
			flow->closing = true;
		*node = flow->node;
		COUNT(established);
		return XDP_TX;
	}

	/* Any packet can start a flow: another instance may have had it until now. */
	struct flow fresh;
	__builtin_memset(&fresh, 0, sizeof(fresh));
	int verdict = pick(key, node, &fresh.service);
	if (verdict != XDP_TX)
		return verdict;
	fresh.seen = now;
	fresh.node = *node;
	fresh.closing = closing;
	/* With the table full, the hash still serves the flow until the members change. */
	if (map_update(&flows, key, &fresh, 0))
		COUNT(untracked);
	else if (flow)
		COUNT(moved);
	else
		COUNT(opened);
	return XDP_TX;
}

/* An ICMP error quotes a node's answer, and goes to that node. It neither starts a flow nor prolongs one. */
INLINE int steer_error(u16 type, const struct packet *outer, void *quote, void *end, u64 now, struct mac *node)
{
	struct packet inner = {};
	u16 *ports = (u16 *)parse_ip(type, quote, end, &inner);
	if (!ports || (void *)(ports + 2) > end || inner.piece == LATER_FRAGMENT)
		return XDP_PASS;
	struct flow_key key = { .to = { .port = ports[0], .protocol = inner.key.to.protocol }, .client_port = ports[1] };
	u32 differs = 0;
	for (int i = 0; i < 4; i++) {
		key.to.addr[i] = inner.key.client[i];
		key.client[i] = inner.key.to.addr[i];
		differs |= key.to.addr[i] ^ outer->key.to.addr[i];
	}
	if (differs)
		return XDP_PASS;

	int verdict = XDP_TX;
	u64 service;
	struct flow *flow = map_lookup(&flows, &key);
	if (flow && keeps_node(&key, flow, now))
		*node = flow->node;
	else
		verdict = pick(&key, node, &service);
	if (verdict == XDP_TX)
		COUNT(followed);
	return verdict;
}

/* Later fragments have no ports, so they follow the first. */
INLINE struct datagram *datagram_slot(const struct packet *p, u64 *hash)
{
	struct flow_key key = p->key;
	key.to.port = key.client_port = 0;
	if (key.to.addr[0] || key.to.addr[1])
		key.to.protocol = 0; /* in IPv6, only the first fragment is sure to name it */
	*hash = mix(hash_key(&key) ^ p->fragment_id);
	u32 slot = *hash % FRAGMENT_SLOTS;
	return map_lookup(&datagrams, &slot);
}

INLINE int steer_fragment(const struct packet *p, u64 now, struct mac *node)
{
	u64 hash;
	struct datagram *d = datagram_slot(p, &hash);
	if (!d || d->hash != hash || now > d->seen + fragment_idle) {
		COUNT(stray_fragments);
		return XDP_PASS;
	}
	*node = d->node;
	COUNT(followed);
	return XDP_TX;
}

INLINE int steer_packet(u16 type, void *at, void *end, struct mac *node)
{
	struct packet p = {};
	u8 *l4 = parse_ip(type, at, end, &p);
	if (!l4)
		return XDP_PASS;
	u64 now = fixed_now ?: ktime_get_coarse_ns();
	if (p.piece == LATER_FRAGMENT)
		return steer_fragment(&p, now, node);
	if ((void *)(l4 + 8) > end)
		return XDP_PASS;

	u8 flags = 0;
	if (p.key.to.protocol == TCP) {
		if ((void *)(l4 + 20) > end)
			return XDP_PASS;
		flags = l4[13];
	} else if (p.key.to.protocol != UDP) {
		return is_icmp_error(p.key.to.protocol, l4[0]) ? steer_error(type, &p, l4 + 8, end, now, node) : XDP_PASS;
	}
	p.key.client_port = ((u16 *)l4)[0];
	p.key.to.port = ((u16 *)l4)[1];
	int verdict = steer(&p.key, flags, now, node);

	if (verdict == XDP_TX && p.piece == FIRST_FRAGMENT) {
		u64 hash;
		struct datagram *d = datagram_slot(&p, &hash);
		if (d) {
			d->node = *node;
			d->seen = now;
			d->hash = hash;
		}
	}
	return verdict;
}

SEC("xdp")
int balance(struct xdp_md *ctx)
{
	void *end = (void *)(long)ctx->data_end;
	struct ethernet *eth = (void *)(long)ctx->data;
	if ((void *)(eth + 1) > end || eth->to.words[0] & 1)
		return XDP_PASS; /* every instance would forward a broadcast */

	struct mac node = {};
	int verdict = steer_packet(eth->type, eth + 1, end, &node);
	if (verdict == XDP_TX) {
		eth->from = eth->to;
		eth->to = node;
	}
	return verdict;
}

char program_license[] SEC("license") = "Dual BSD/GPL";
