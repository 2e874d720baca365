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

/* Hashing the key is most of a lookup, so flows have a short one. It holds two
 * IPv4 addresses as they are, and two IPv6 ones as a digest. */
struct flow_id {
	u64 addresses;
	u16 client_port, port;
	u8 protocol, ipv6;
	u16 zero;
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
	struct flow_key key;
};

/* Where the first fragment of a datagram went. */
struct datagram {
	u64 hash;
	u64 seen;
	struct mac node;
};

struct counters {
	u64 established, opened, moved, untracked, no_member, followed, stray_fragments;
	/* The kernel's coarse clock, as this CPU read it during a tick. */
	u64 tick, now;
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
TABLE(flows, MAP_HASH, struct flow_id, struct flow, 1, 0);
TABLE(datagrams, MAP_ARRAY, u32, struct datagram, FRAGMENT_SLOTS, 0);
TABLE(counters, MAP_PERCPU_ARRAY, u32, struct counters, 1, 0);

INLINE struct counters *own_counters(void)
{
	u32 zero = 0;
	return map_lookup(&counters, &zero);
}

#define COUNT(field)                                 \
	do {                                         \
		struct counters *c = own_counters(); \
		if (c)                               \
			c->field++;                  \
	} while (0)

INLINE u64 time_now(struct counters *own)
{
	if (fixed_now)
		return fixed_now;
	/* The clock moves only with the tick, whose number takes no call to read. */
	u64 tick = jiffies64();
	if (RARELY(own->tick != tick)) {
		own->tick = tick;
		own->now = ktime_get_coarse_ns();
	}
	return own->now;
}

INLINE u64 mix(u64 x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

GLOBAL u64 hash_key(const struct flow_key *key)
{
	if (!key)
		return 0;
	u64 words[sizeof(*key) / 8], hash = seed;
	__builtin_memcpy(words, key, sizeof(words));
	for (u32 i = 0; i < sizeof(words) / 8; i++)
		hash = mix(hash ^ words[i]);
	return hash;
}

INLINE bool is_ipv6(const struct flow_key *key)
{
	return key->to.addr[0] | key->to.addr[1];
}

/* Writes whole words, since the kernel would wait to read one that was written in parts. */
INLINE void set_id(struct flow_id *id, u64 addresses, u32 ports, u8 protocol, bool ipv6)
{
	id->addresses = addresses;
	((u64 *)id)[1] = ports | (u64)protocol << 32 | (u64)ipv6 << 40;
}

INLINE void identify(const struct flow_key *key, struct flow_id *id)
{
	u64 addresses = is_ipv6(key) ? hash_key(key) : key->client[3] | (u64)key->to.addr[3] << 32;
	set_id(id, addresses, key->client_port | (u32)key->to.port << 16, key->to.protocol, is_ipv6(key));
}

/* Reports whether an entry is that of another flow with the same digest. */
INLINE bool is_foreign(const struct flow *flow, const struct flow_key *key)
{
	if (!is_ipv6(key))
		return false;
	u64 differs = 0;
	for (u32 i = 0; i < sizeof(*key) / 8; i++)
		differs |= ((const u64 *)&flow->key)[i] ^ ((const u64 *)key)[i];
	return differs;
}

INLINE bool is_idle(const struct flow *flow, bool udp, u64 now)
{
	return now > flow->seen + (udp ? udp_idle : RARELY(flow->closing) ? closing_idle : tcp_idle);
}

/* Reports whether a flow may stay on its node. */
INLINE bool keeps_node(const struct flow_key *key, struct flow *flow, u64 now)
{
	bool udp = key->to.protocol == UDP;
	if (is_idle(flow, udp, now))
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
	struct flow_id id;
	identify(key, &id);
	struct flow *flow = map_lookup(&flows, &id);
	bool foreign = flow && is_foreign(flow, key);
	if (opening || foreign)
		flow = 0;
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
	fresh.key = *key;
	/* With no room for it, the hash still serves the flow until the members change. */
	if (foreign || map_update(&flows, &id, &fresh, 0))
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
	struct flow_id id;
	identify(&key, &id);
	struct flow *flow = map_lookup(&flows, &id);
	if (flow && !is_foreign(flow, &key) && keeps_node(&key, flow, now))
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
	if (is_ipv6(&key))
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

INLINE int steer_packet(u16 type, void *at, void *end, u64 now, struct mac *node)
{
	struct packet p = {};
	u8 *l4 = parse_ip(type, at, end, &p);
	if (!l4)
		return XDP_PASS;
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

/* A short cut for the usual packet: whole IPv4 without options, in the middle of a
 * flow that no change has put in doubt. It returns 0 for any that steer_packet must judge. */
INLINE struct flow *settled_flow(struct ethernet *eth, void *end, u64 now)
{
	struct ipv4 *ip = (void *)(eth + 1);
	u8 *l4 = (u8 *)(ip + 1);
	if (RARELY((void *)(l4 + 8) > end || eth->type != BIG16(ETH_IPV4) || ip->version_length != 0x45 || ip->fragment & BIG16(0x3fff)))
		return 0;
	bool udp = ip->protocol == UDP;
	if (!udp && RARELY(ip->protocol != TCP || (void *)(l4 + 20) > end || l4[13] & (SYN | FIN | RST)))
		return 0;
	struct flow_id id;
	set_id(&id, ip->from | (u64)ip->to << 32, *(u32 *)l4, ip->protocol, false);
	struct flow *flow = map_lookup(&flows, &id);
	return RARELY(!flow || flow->epoch != epoch || now >= flow->until || is_idle(flow, udp, now)) ? 0 : flow;
}

INLINE int forward(struct ethernet *eth, const struct mac *node)
{
	eth->from = eth->to;
	eth->to = *node;
	return XDP_TX;
}

SEC("xdp")
int balance(struct xdp_md *ctx)
{
	void *end = (void *)(long)ctx->data_end;
	struct ethernet *eth = (void *)(long)ctx->data;
	if ((void *)(eth + 1) > end || eth->to.words[0] & 1)
		return XDP_PASS; /* every instance would forward a broadcast */

	struct counters *own = own_counters();
	if (!own)
		return XDP_PASS;
	u64 now = time_now(own);
	struct flow *flow = settled_flow(eth, end, now);
	if (flow) {
		flow->seen = now;
		own->established++;
		return forward(eth, &flow->node);
	}
	struct mac node = {};
	int verdict = steer_packet(eth->type, eth + 1, end, now, &node);
	return verdict == XDP_TX ? forward(eth, &node) : verdict;
}

char program_license[] SEC("license") = "Dual BSD/GPL";
