// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The fixture's maps. Those that the driver writes have the names and offsets that it checks.
#pragma once

#if VERSION < 18
#define SERVICES test_cilium_lb4_services
#define BACKENDS test_cilium_lb4_backends
#define REVERSE_NAT test_cilium_lb4_reverse_nat
#define SOCKETS test_cilium_lb4_reverse_sk
#define LOCALS test_cilium_lxc
#define FLOWS test_cilium_ct_tcp4_65535
#define CALLS test_cilium_calls_65535
#else
#define SERVICES cilium_lb4_services_v2
#define BACKENDS cilium_lb4_backends_v3
#define REVERSE_NAT cilium_lb4_reverse_nat
#define SOCKETS cilium_lb4_reverse_sk
#define LOCALS cilium_lxc
#define FLOWS cilium_ct4_global
#define CALLS cilium_calls
#endif

enum { HASH = 1, PROGRAM_ARRAY = 3, LRU_HASH = 9 };
enum { NO_PREALLOC = 1, READ_ONLY = 1 << 7, WRITTEN = VERSION > 18 ? NO_PREALLOC | READ_ONLY : NO_PREALLOC };
enum { ROUTABLE = 0x40, TWO_SCOPES = 0x20 };

struct __attribute__((packed)) endpoint { u32 address; u16 port; };
struct service_key { u32 address; u16 dport, backend_slot; u8 proto, scope; u16 spare; };
struct service { union { u32 backend_id, affinity_timeout; }; u16 count, rev_nat_index; u8 flags, flags2; u16 spare; };
struct backend { u32 address; u16 port; u8 proto, flags; u32 spare; };
struct socket_key { u64 cookie; u32 address; u16 port, spare; };
struct socket_row { u32 address; u16 port, rev_nat_index; };
struct local_key { u32 ip4, spare[3]; u8 family, rest[3]; };
struct local { u32 spare[2], flags, rest[9]; };

struct tuple { u32 source, destination; u16 source_port, destination_port; u32 protocol; };
struct flow { u32 backend, index; };
struct answer { u32 client, index; };

#define MAP(name, kind, key_type, value_type, flags) \
	struct { \
		int (*type)[kind], (*max_entries)[256], (*map_flags)[flags], (*pinning)[1]; \
		key_type *key; \
		value_type *value; \
	} name SECTION(".maps")

MAP(SERVICES, HASH, struct service_key, struct service, WRITTEN);
MAP(BACKENDS, HASH, u32, struct backend, NO_PREALLOC);
MAP(REVERSE_NAT, HASH, u16, struct endpoint, NO_PREALLOC);
MAP(LOCALS, HASH, struct local_key, struct local, WRITTEN);
MAP(SOCKETS, LRU_HASH, struct socket_key, struct socket_row, 0);
MAP(FLOWS, LRU_HASH, struct tuple, struct flow, 0);
MAP(answers, LRU_HASH, struct tuple, struct answer, 0);

#if VERSION < 18
// The old form of definition, with an ID and a pinning mode after the usual five words.
struct { u32 words[7]; } CALLS SECTION("maps") = {{PROGRAM_ARRAY, 4, 4, 16, 0, 2, 2}};
#else
MAP(CALLS, PROGRAM_ARRAY, u32, u32, 0);
#endif
