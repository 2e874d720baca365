// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The kernel repeats a test run on the frame as the last run left it. These
// wrappers put the frame back, and then jump to the program that is being timed.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define SECTION(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))

enum { MAP_PROGRAM_ARRAY = 3, FRAME_WORDS = 10, IPV4_SOURCE_PORT = 34 };

struct __sk_buff {
	u32 len, pkt_type, mark, unused[8], tc_index, cb[5], hash, tc_classid, data, data_end;
};

struct xdp_md {
	u32 data, data_end;
};

static u64 (*const ktime_get_ns)(void) = (void *)5;
static long (*const tail_call)(void *context, void *programs, u32 index) = (void *)12;

struct {
	int (*type)[MAP_PROGRAM_ARRAY], (*max_entries)[1];
	u32 *key, *value;
} subject SECTION(".maps");

volatile const u64 frame[FRAME_WORDS];
// With fresh, each run has the source port after the last one's.
volatile const u8 fresh;
// A round is timed from the start of its first run to the start of its last.
volatile const u32 round_runs;

struct tally {
	u64 started, ended;
	// runs counts all rounds' runs, and missed those that did not reach the subject.
	u32 runs, missed, turn;
} tally;

INLINE int wrap(void *context, u64 *data, void *end)
{
	if (!tally.turn++)
		tally.started = ktime_get_ns();
	else if (tally.turn == round_runs)
		tally.ended = ktime_get_ns();
	tally.runs++;
	if ((void *)(data + FRAME_WORDS) <= end) {
#pragma unroll
		for (int i = 0; i < FRAME_WORDS; i++)
			data[i] = frame[i];
		u16 *port = (void *)data + IPV4_SOURCE_PORT;
		if (fresh)
			*port = __builtin_bswap16(__builtin_bswap16(*port) + tally.runs);
		tail_call(context, &subject, 0);
	}
	tally.missed++;
	return 0;
}

SECTION("tc")
int wrap_tc(struct __sk_buff *skb)
{
	// A program may leave notes here that would have it skip work the next time.
	skb->mark = skb->tc_index = 0;
#pragma unroll
	for (int i = 0; i < 5; i++)
		((volatile u32 *)skb->cb)[i] = 0;
	return wrap(skb, (void *)(long)skb->data, (void *)(long)skb->data_end);
}

SECTION("xdp")
int wrap_xdp(struct xdp_md *xdp)
{
	return wrap(xdp, (void *)(long)xdp->data, (void *)(long)xdp->data_end);
}

char terms[] SECTION("license") = "Dual BSD/GPL";
