// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// A small load balancer that tests the driver. It has the map layouts and the
// loading conventions of the release that VERSION names, and stands for both objects.
#include "abi.h"
#include "fixture_maps.h"

#define SNAT __builtin_bswap32(0xc0000209) // 192.0.2.9

struct bpf_sock_addr {
	u32 user_family, user_ip4, user_ip6[4], user_port, family, type, protocol;
};

static void *(*const map_lookup)(void *map, const void *key) = (void *)1;
static long (*const map_update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static u32 (*const random_u32)(void) = (void *)7;
static u64 (*const socket_cookie)(void *context) = (void *)46;
static long (*const redirect_neigh)(u32 ifindex, void *params, int size, u64 flags) = (void *)152;

#if VERSION == 16
SECTION(".rodata.config") static const u32 __config_THIS_INTERFACE_IFINDEX = 0;
#define UPLINK ({ u64 value; asm volatile("%0 = __config_THIS_INTERFACE_IFINDEX ll" : "=r"(value)); (u32)value; })
#else
SECTION(".rodata.config") volatile const u32 __config_interface_ifindex = 0;
#define UPLINK __config_interface_ifindex
#endif

#if VERSION < 18
#define TAIL(slot) SECTION("2/" #slot)
#else
#define TAIL(slot) SECTION("tc/tail") __attribute__((btf_decl_tag("tail:cilium_calls/" #slot)))
#endif

INLINE struct service *find_in_scope(struct service_key *key, u8 protocol)
{
	struct service *found = 0;

	key->proto = protocol;
	if (VERSION > 16)
		found = map_lookup(&SERVICES, key);
	if (found || VERSION > 18)
		return found;
	key->proto = 0;
	return map_lookup(&SERVICES, key);
}

INLINE u32 pick(struct service_key *key, const struct service *master, u32 number)
{
	struct service *slot;

	if (!master->count)
		return 0;
	key->backend_slot = number % master->count + 1;
	slot = map_lookup(&SERVICES, key);
	return slot ? slot->backend_id : 0;
}

INLINE int set_endpoint(struct __sk_buff *skb, const struct ipv4 *ip, int destination, struct endpoint from, struct endpoint to)
{
	return set_address(skb, ip, destination ? AT_DESTINATION : AT_SOURCE, from.address, to.address) &&
	       !mend(skb, ip, from.port, to.port, sizeof(to.port)) &&
	       !skb_store(skb, at_ports(ip) + 2 * destination, &to.port, sizeof(to.port), 0);
}

// restore undoes the translation in a backend's answer, and reports whether the packet was one.
INLINE int restore(struct __sk_buff *skb)
{
	struct endpoint *frontend;
	struct answer *answer;
	struct ipv4 ip;
	u16 ports[2];

	if (!read_ip(skb, &ip) || skb_load(skb, at_ports(&ip), ports, sizeof(ports)))
		return 0;
	answer = map_lookup(&answers, &(struct tuple){ip.source, ip.destination, ports[0], ports[1], ip.protocol});
	frontend = answer ? map_lookup(&REVERSE_NAT, &answer->index) : 0;
	return frontend && set_endpoint(skb, &ip, 0, (struct endpoint){ip.source, ports[0]}, *frontend) &&
	       set_address(skb, &ip, AT_DESTINATION, ip.destination, answer->client);
}

TAIL(7)
int balance(struct __sk_buff *skb)
{
	struct flow *known, flow;
	struct service *master;
	struct backend *backend;
	struct ipv4 ip;
	u16 ports[2];

	if (!read_ip(skb, &ip) || skb_load(skb, at_ports(&ip), ports, sizeof(ports)))
		return TCX_PASS;
	struct service_key key = {.address = ip.destination, .dport = ports[1]};
	struct tuple tuple = {ip.source, ip.destination, ports[0], ports[1], ip.protocol};

	master = find_in_scope(&key, ip.protocol);
	if (!master)
		return restore(skb) ? redirect_neigh(UPLINK, 0, 0, 0) : TCX_PASS;
	known = map_lookup(&FLOWS, &tuple);
	if (known && known->index == master->rev_nat_index && map_lookup(&BACKENDS, &known->backend))
		flow = *known;
	else
		flow = (struct flow){pick(&key, master, random_u32()), master->rev_nat_index};
	backend = map_lookup(&BACKENDS, &flow.backend);
	if (!backend || !(master->flags & ROUTABLE))
		return TCX_DROP;
	struct endpoint to = {backend->address, backend->port};
	u32 source = map_lookup(&LOCALS, &(struct local_key){.ip4 = to.address, .family = 1}) ? ip.source : SNAT;

	map_update(&FLOWS, &tuple, &flow, 0);
	map_update(&answers, &(struct tuple){to.address, source, to.port, ports[0], ip.protocol}, &(struct answer){ip.source, flow.index}, 0);
	if (!set_endpoint(skb, &ip, 1, (struct endpoint){ip.destination, ports[1]}, to) || !set_address(skb, &ip, AT_SOURCE, ip.source, source))
		return TCX_DROP;
	return source == SNAT ? redirect_neigh(UPLINK, 0, 0, 0) : TCX_PASS;
}

// Nothing leads here, and the verifier would refuse it.
TAIL(8)
int unreachable(struct __sk_buff *skb)
{
	return *(volatile int *)(long)skb->mark;
}

SECTION("tc")
int cil_from_netdev(struct __sk_buff *skb)
{
	asm volatile("r1 = %0; r2 = %1; r3 = 7; call 12" ::"r"(skb), "r"(&CALLS) : "r0", "r1", "r2", "r3", "r4", "r5");
	return TCX_DROP;
}

TAIL(9)
int tail_nodeport_rev_dnat_ingress_ipv4(struct __sk_buff *skb)
{
	restore(skb);
	return TCX_PASS;
}

// In the form of 1.16 it is of no use, as it is in an object built outside an agent.
SECTION("tc")
int cil_to_netdev(struct __sk_buff *skb)
{
	restore(skb);
	return VERSION == 16 ? TCX_DROP : TCX_PASS;
}

INLINE int redirect_socket(struct bpf_sock_addr *sock)
{
	struct socket_row named = {sock->user_ip4, (volatile u32){sock->user_port}, 0};
	struct service_key key = {.address = named.address, .dport = named.port};
	u8 protocol = (volatile u32){sock->protocol};
	struct service *master = find_in_scope(&key, protocol);
	u64 cookie = socket_cookie(sock);
	struct backend *backend;

	if (master && master->flags2 & TWO_SCOPES) {
		key.scope = 1;
		master = find_in_scope(&key, protocol);
	}
	if (!master)
		return 1;
	backend = map_lookup(&BACKENDS, &(u32){pick(&key, master, protocol == PROTO_TCP ? random_u32() : cookie * 0x9e3779b97f4a7c15 >> 32)});
	if (!backend)
		return 0;
	named.rev_nat_index = master->rev_nat_index;
	map_update(&SOCKETS, &(struct socket_key){cookie, backend->address, backend->port, 0}, &named, 0);
	sock->user_ip4 = backend->address;
	sock->user_port = backend->port;
	return 1;
}

SECTION("cgroup/connect4")
int cil_sock4_connect(struct bpf_sock_addr *sock)
{
	return redirect_socket(sock);
}

SECTION("cgroup/sendmsg4")
int cil_sock4_sendmsg(struct bpf_sock_addr *sock)
{
	return redirect_socket(sock);
}

SECTION("cgroup/recvmsg4")
int cil_sock4_recvmsg(struct bpf_sock_addr *sock)
{
	struct socket_row *named = map_lookup(&SOCKETS, &(struct socket_key){socket_cookie(sock), sock->user_ip4, (volatile u32){sock->user_port}, 0});

	if (named) {
		sock->user_ip4 = named->address;
		sock->user_port = named->port;
	}
	return 1;
}

SECTION("license") char fixture_license[] = "Dual BSD/GPL";
