// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The order in which a full table gives up its entries. A rank goes as a whole, so the
// outcome does not depend on the order of the walk, which differs from map to map.
#pragma once

#include "state.h"

enum rank {
	RANK_LONG_DEAD,
	RANK_DEAD,
	RANK_LONG_DONE,
	RANK_DONE,
	// These may be new flows whose first answer is on its way.
	RANK_JUST_SEEN,
	// A direct flow goes on without its entries, and gets new ones with its next packet.
	RANK_DIRECT,
	RANK_LIVE,
};

// dead_rank is for a flow that is closed or was never answered.
INLINE enum rank dead_rank(u64 seen, u64 now)
{
	return older(seen, now, 2 * SECOND) ? RANK_LONG_DEAD : older(seen, now, SECOND / 4) ? RANK_DEAD : RANK_JUST_SEEN;
}

// done_rank is for a flow whose client has sent nothing since the first answer, as after a DNS query, or that only sends.
INLINE enum rank done_rank(u64 seen, u64 now)
{
	return older(seen, now, 8 * SECOND) ? RANK_LONG_DONE : older(seen, now, 2 * SECOND) ? RANK_DONE : RANK_LIVE;
}

// A first walk counts the ranks, and a second gives up those below the cut.
struct census {
	u64 now;
	u32 counts[RANK_LIVE + 1];
	enum rank cut;
};

INLINE void enrol(struct census *c, enum rank rank)
{
#pragma unroll
	for (int i = 0; i <= RANK_LIVE; i++)
		c->counts[i] += rank == i;
}

// set_cut aims at an eighth of the table, so that the walks are rare, and spares the ranks from
// spared on. It reports whether so little can be freed that another walk soon would be a waste.
GLOBAL int set_cut(struct census *c, enum rank spared)
{
	u32 total = 0, freed = 0;
	if (!c)
		return 1;
#pragma unroll
	for (int i = 0; i <= RANK_LIVE; i++)
		total += c->counts[i];
	for (u32 i = 0; i < RANK_LIVE; i++) {
		// The last resorts are not taken for the sake of a round figure.
		if (i >= spared || freed > total / (i < RANK_JUST_SEEN ? 8 : 64))
			break;
		freed += c->counts[i];
		c->cut = freed ? i + 1 : 0;
	}
	return freed <= total / 64;
}
