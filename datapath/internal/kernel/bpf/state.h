// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The pinned state, which all generations share. A change to a layout here
// needs a new format number in state.go.
#pragma once

#include "abi.h"

#define MAP(name, kind, key_type, value_type, entries, flags) \
	struct {                                              \
		int (*type)[kind];                            \
		key_type *key;                                \
		value_type *value;                            \
		int (*max_entries)[entries];                  \
		int (*map_flags)[flags];                      \
	} name SECTION(".maps")

// The loader sets the size of a map that is declared with this one.
#define SIZED_BY_LOADER 1

struct settings {
	// With manual_clock, the time is clock. All times are in nanoseconds.
	u64 clock, seed, udp_timeout, tcp_timeout;
	// The node's addresses for source NAT: IPv4, then IPv6. Zero means none.
	struct address masquerade[2];
	// epoch advances after each change to services. A UDP flow from an
	// earlier epoch checks its backend again.
	u32 epoch, manual_clock;
};
MAP(settings, MAP_ARRAY, u32, struct settings, 1, 0);

// pressure lets packets ask for a sweep, which then needs no agent.
struct pressure {
	u64 swept;
	// The flows of the ranks below futile are too few to be searched for again before the next sweep.
	u32 full, futile;
};
MAP(pressure, MAP_ARRAY, u32, struct pressure, 1, 0);

enum counter {
	COUNTER_TRANSLATED,
	COUNTER_OPENED,
	COUNTER_MOVED,
	COUNTER_REJECTED,
	COUNTER_MALFORMED,
	COUNTER_FORBIDDEN,
	COUNTER_NO_LOCAL_BACKEND,
	COUNTER_NO_SOURCE,
	COUNTER_UNTRANSLATABLE,
	COUNTER_CONTENDED,
	COUNTER_FULL_FLOWS,
	COUNTER_FULL_AFFINITY,
	COUNTER_FULL_FRAGMENTS,
	// The agent writes these.
	COUNTER_FULL_SERVICES,
	COUNTER_FULL_BACKENDS,
	COUNTER_FULL_RANGES,
	// The programs write these.
	COUNTER_EVICTED,
	COUNTER_RECALLED,
	COUNTER_LIMIT = 32,
};
MAP(counters, MAP_PERCPU_ARRAY, enum counter, u64, COUNTER_LIMIT, 0);

// Where a packet entered the node.
enum origin { ORIGIN_NODE, ORIGIN_POD, ORIGIN_UPLINK };

// A device's entry is the origin of its packets, with these flags.
enum trait {
	TRAIT_POD = ORIGIN_POD,
	TRAIT_UPLINK = ORIGIN_UPLINK,
	TRAIT_ORIGIN = 3,
	// Every device runs programs that translate in two stages. An agent that knows only one stage
	// writes each entry afresh before it attaches its own programs, and so turns the second off.
	TRAIT_STAGED = 4,
	// Its packets have no Ethernet header.
	TRAIT_BARE = 8,
};

// devices holds the devices by index. The packets of one that has an origin were seen on ingress.
MAP(devices, MAP_HASH, u32, enum trait, 16384, NO_PREALLOC);

// addresses is the set of the node's own addresses.
MAP(addresses, MAP_HASH, struct address, u8, 16384, NO_PREALLOC);

// An unspecified address stands for every address of the node.
struct frontend {
	struct address address;
	be16 port;
	u8 protocol, pad;
};

// A pool names a set of backends. A set never changes: its ID is a digest of
// its content, and a service moves from one set to the next in one update.
struct pool {
	u64 set;
	u32 active;
	u8 local, silent, pad[2];
};

struct rules {
	struct pool inside, outside;
	// ranges names the allowed sources. Zero allows all.
	u64 ranges, affinity_group;
	u32 affinity_seconds;
	// external is zero in the map. In a copy, it marks a frontend that is no ClusterIP.
	u32 external;
};

struct service {
	struct rules rules;
	// Of the rest, the programs read only whether kind is zero, as a ClusterIP's is.
	u64 incarnation;
	u8 kind, pad[7];
	u8 owner[320];
};
MAP(services, MAP_HASH, struct frontend, struct service, SIZED_BY_LOADER, NO_PREALLOC);

struct endpoint {
	struct address address;
	be16 port;
	u16 pad;
};

struct backend {
	struct endpoint endpoint;
	u8 local, active, pad[2];
};

// A set's active backends take its first slots, and the draining ones follow.
struct slot {
	u64 set;
	u32 index, pad;
};
MAP(backends, MAP_HASH, struct slot, struct backend, SIZED_BY_LOADER, NO_PREALLOC);

// members holds the same backends by address.
struct member {
	u64 set;
	struct endpoint endpoint;
	u32 pad;
};
MAP(members, MAP_HASH, struct member, struct backend, SIZED_BY_LOADER, NO_PREALLOC);

// The set of ranges that holds the addresses of the cluster's pods.
#define CLUSTER_RANGES 1

struct range {
	u32 bits;
	u32 set[2];
	struct address address;
};
MAP(ranges, MAP_LPM_TRIE, struct range, u8, 1 << 18, NO_PREALLOC);

// A client has two preferences, since the internal and the external policy may allow different backends.
struct client {
	u64 group;
	struct address address;
	u8 protocol, external, pad[6];
};

struct preference {
	u64 used;
	struct endpoint endpoint;
	u32 seconds;
};
MAP(affinity, MAP_HASH, struct client, struct preference, SIZED_BY_LOADER, NO_PREALLOC);

struct tuple {
	struct address src, dst;
	be16 sport, dport;
	u8 protocol, pad[3];
} __attribute__((aligned(8)));

enum progress {
	PROGRESS_ANSWERED = 1,
	PROGRESS_ESTABLISHED = 2,
	PROGRESS_CLIENT_DONE = 4,
	PROGRESS_BACKEND_DONE = 8,
	PROGRESS_RESET = 16,
	// A reply entry that outlives its flow, for answers still on their way.
	PROGRESS_ORPHAN = 32,
	// Whoever sets this deletes the entry.
	PROGRESS_RETIRED = 64,
	// A UDP flow that has not been answered has sent again, as a stream of logs does.
	PROGRESS_REPEATED = 128,
};

enum kind {
	KIND_SERVICE,
	// A direct flow uses no Service and is not translated. It is tracked so that no other takes its tuple.
	KIND_DIRECT,
	// A direct flow that found its tuple taken, and has another source port.
	KIND_SHIFTED,
};

// A flow has two entries, one for each direction. Each is keyed by the tuple
// that arrives and holds the tuple that leaves, whose reverse keys its twin.
struct flow {
	struct tuple to;
	u64 seen;
	enum progress progress;
	u32 epoch;
	// from_node means that the kernel would not take to.src from the packet's device.
	u8 reply, from_node;
	// staged means that the flow began on ingress; see stage.h.
	u8 staged, kind, pad[4];
};
MAP(flows, MAP_HASH, struct tuple, struct flow, SIZED_BY_LOADER, NO_PREALLOC);

struct datagram {
	struct address src, dst;
	be32 id;
	// A datagram that is translated in two stages has a trail for each.
	u8 protocol, second_stage, pad[2];
};

// What became of a datagram's first fragment, for the others to follow.
struct trail {
	struct address src, dst;
	u64 started;
	// missing counts the bytes still to come, once the last fragment has told the total.
	u32 missing;
	// plain means that the datagram goes on untouched.
	u8 from_node, plain, pad[2];
};
MAP(fragments, MAP_HASH, struct datagram, struct trail, 16384, NO_PREALLOC);

INLINE void count(enum counter which)
{
	u64 *value = map_lookup(&counters, &which);
	if (value)
		++*value;
}

INLINE void *only_entry(void *map)
{
	u32 zero = 0;
	return map_lookup(map, &zero);
}

INLINE u64 time_now(const struct settings *s)
{
	return s->manual_clock ? s->clock : ktime_get_ns();
}

// Another CPU may have stored a time later than now.
INLINE int older(u64 then, u64 now, u64 age)
{
	return (s64)(now - then) > (s64)age;
}

INLINE void note_full(enum counter which)
{
	struct pressure *p = only_entry(&pressure);
	if (p)
		p->full = 1;
	count(which);
}
