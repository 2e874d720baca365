// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The filter's pinned state. A change to a layout here needs a new format number in pins.go.
// The programs also read the proxy's settings, devices, addresses and flows.
#pragma once

#include "parse.h"
#include "stage.h"

// A table is a list of rules that never changes: its ID is a digest of its content.
// ID zero means that the pod is not isolated.
struct table {
	u64 id;
	u32 length, pad;
};

// A pod moves from one pair of tables to the next in one update.
struct subject {
	struct table ingress, egress;
	u32 device;
	// The programs do not read the rest.
	u8 unclaimed, pad[3];
};
MAP(subjects, MAP_HASH, struct address, struct subject, SIZED_BY_LOADER, NO_PREALLOC);

// guarded is the set of the devices from which only their subjects' addresses may send.
MAP(guarded, MAP_HASH, u32, u8, SIZED_BY_LOADER, NO_PREALLOC);

struct row {
	u64 table;
	u32 index, pad;
};

// A set of zero allows every peer, and a protocol of zero every protocol.
struct permit {
	u64 set;
	u16 first_port, last_port;
	// by_port means that the set's members each have a port, which must be the packet's.
	u8 protocol, by_port, pad[2];
};
MAP(permits, MAP_HASH, struct row, struct permit, SIZED_BY_LOADER, NO_PREALLOC);

// The family keeps ::/0 from covering the mapped addresses of IPv4.
struct peer {
	u32 bits;
	u32 set[2];
	u16 port;
	u8 ipv4, pad;
	struct address address;
};
MAP(peers, MAP_LPM_TRIE, struct peer, u8, SIZED_BY_LOADER, NO_PREALLOC);

// revision is odd while the agent changes subjects or peers, and advances to even after.
MAP(revision, MAP_ARRAY, u32, u32, 1, 0);

// A connection, between its real ends and as one pod sees it. Both directions have the same key.
struct ends {
	struct address pod, peer;
	be16 pod_port, peer_port;
	u32 device;
	u8 protocol, pad[7];
};

enum stage { STAGE_OPENING, STAGE_OPEN, STAGE_CLOSING, STAGE_CLOSED };

struct connection {
	u64 seen;
	// allowed_in is the last even revision that was found to allow the connection.
	u32 allowed_in;
	// outbound means that the pod opened it. finished has a bit for each direction.
	u8 outbound, stage, finished;
	// turns is 1 once the connection is answered, and 2 once its opener has sent again.
	u8 turns;
};
MAP(connections, MAP_HASH, struct ends, struct connection, SIZED_BY_LOADER, NO_PREALLOC);

struct pieces {
	struct address src, dst;
	be32 id;
	u32 entered;
	u8 protocol, outbound, pad[6];
};

// A pass lets the later fragments of a datagram follow its first.
struct pass {
	u64 started;
	// missing counts the bytes still to come, once the last fragment has told the total.
	u32 missing, pad;
};
MAP(passes, MAP_HASH, struct pieces, struct pass, SIZED_BY_LOADER, NO_PREALLOC);

// swept is the time of the last sweep. It is odd if that one sought room in a full table, and found too little.
MAP(swept, MAP_ARRAY, u32, u64, 1, 0);

enum tally { TALLY_INGRESS, TALLY_EGRESS, TALLY_SPOOFED, TALLY_FULL, TALLY_LIMIT = 8 };
MAP(tallies, MAP_PERCPU_ARRAY, u32, u64, TALLY_LIMIT, 0);

INLINE void tally(u32 which)
{
	u64 *value = map_lookup(&tallies, &which);
	if (value)
		++*value;
}

// The agent may be changing the revision on another CPU.
INLINE u32 read_revision(void)
{
	volatile const u32 *value = only_entry(&revision);
	return value ? *value : 1;
}
