/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The little of the kernel's ABI that the balancer uses. With no system header,
 * the object is the same on every machine. */
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Bool bool;
enum { false, true };

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
/* The verifier checks a global function once. In return, it must test its pointers. */
#define GLOBAL __attribute__((noinline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define NUMBER(name, value) int (*name)[value]
#define TYPE(name, type) typeof(type) *name
#define BIG16(x) ((u16)__builtin_bswap16(x)) /* the target is little-endian */

enum { MAP_HASH = 1, MAP_ARRAY = 2, MAP_PERCPU_ARRAY = 6 };
enum { NO_PREALLOC = 1 };
enum { XDP_DROP = 1, XDP_PASS = 2, XDP_TX = 3 };

struct xdp_md {
	u32 data;
	u32 data_end;
};

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static u64 (*const jiffies64)(void) = (void *)118;
static u64 (*const ktime_get_coarse_ns)(void) = (void *)160;
