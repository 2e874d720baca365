// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The service proxy. A packet is translated once, where it enters the node: on
// a device's ingress, or on egress if the node itself sent it. The kernel's own
// routing then carries it. The build defines GENERATION as 1, 2 or 3.

#include "fragment.h"
#include "icmp.h"
#include "reject.h"
#include "track.h"

char terms[] SECTION("license") = "Dual BSD/GPL";

// Every path carries packets of this size.
#define SAFE_LENGTH 576

// reroute has the kernel route the packet afresh, as if it had arrived on the
// loopback device. Only there may a packet come from the node's own address.
INLINE int reroute(struct __sk_buff *skb, int egress)
{
	u16 loopback_mac[MAC_LEN / 2] = {};
	u16 *mac = egress ? NULL : in_place(skb, 0, sizeof loopback_mac);
	if (mac)
		__builtin_memcpy(mac, loopback_mac, sizeof loopback_mac);
	else if (skb_store(skb, 0, loopback_mac, sizeof loopback_mac, 0))
		return TCX_DROP;
	return redirect(LOOPBACK_INDEX, REDIRECT_INGRESS);
}

INLINE int deliver(struct __sk_buff *skb, const struct packet *p, int egress)
{
	count(COUNTER_TRANSLATED);
	if (!egress)
		return p->from_node || is_loopback(&p->to.dst) ? reroute(skb, egress) : TCX_NEXT;
	if (same_address(&p->h.tuple.dst, &p->to.dst))
		return TCX_NEXT;
	if (skb->ifindex == LOOPBACK_INDEX && !p->h.ipv6 && p->h.end > ETHERNET_LEN + SAFE_LENGTH && allow_fragments(skb))
		return TCX_DROP;
	return reroute(skb, egress);
}

INLINE enum verdict translate(struct __sk_buff *skb, struct packet *p, int egress)
{
	const struct settings *s = only_entry(&settings);
	if (!s)
		return VERDICT_DROP;
	// The coarse clock is cheaper, and at most a tick behind the sweep's.
	p->now = s->manual_clock ? s->clock : ktime_get_coarse_ns();
	enum verdict verdict;
	if (p->h.fragment_offset) {
		verdict = follow_trail(p);
	} else {
		verdict = track(p, s);
		if (p->h.more_fragments)
			verdict = lay_trail(p, verdict);
	}
	if (verdict != VERDICT_TRANSLATE)
		return verdict;
	// IPv6 needs the helper; see store_addresses.
	int failed = !egress && p->plain && !p->h.ipv6 ? rewrite_plain_ipv4(skb, p) : rewrite(skb, p);
	return failed ? drop(COUNTER_UNTRANSLATABLE) : verdict;
}

// is_martian catches what the kernel would refuse, were it not translated first.
INLINE int is_martian(const struct packet *p)
{
	return p->origin != ORIGIN_NODE && (is_loopback(&p->h.tuple.src) || is_loopback(&p->h.tuple.dst));
}

INLINE int handle(struct __sk_buff *skb, enum origin origin, int egress)
{
	struct packet p = {.origin = origin};
	enum parsed parsed = parse(skb, &p, egress);
	if (parsed == PARSED_MALFORMED)
		count(COUNTER_MALFORMED);
	if ((parsed != PARSED_OK && parsed != PARSED_ICMP_ERROR) || is_martian(&p))
		return TCX_NEXT;
	switch (parsed == PARSED_OK ? translate(skb, &p, egress) : translate_error(skb, &p)) {
	case VERDICT_IGNORE:
		return TCX_NEXT;
	case VERDICT_TRANSLATE:
		return deliver(skb, &p, egress);
	case VERDICT_REJECT:
		count(COUNTER_REJECTED);
		if (make_refusal(skb, &p.h))
			return TCX_DROP;
		return egress ? reroute(skb, egress) : redirect(skb->ifindex, 0);
	default:
		return TCX_DROP;
	}
}

SECTION("tcx/ingress")
int ingress(struct __sk_buff *skb)
{
	u32 index = skb->ingress_ifindex;
	const enum origin *origin = map_lookup(&devices, &index);
	// Until the agent has listed a device, its packets are left to egress.
	if (!origin || (*origin == ORIGIN_UPLINK && skb->pkt_type == PACKET_OTHERHOST))
		return TCX_NEXT;
	return handle(skb, *origin, 0);
}

// egress also serves pods whose device appeared while no agent was running.
SECTION("tcx/egress")
int egress(struct __sk_buff *skb)
{
	u32 index = skb->ingress_ifindex;
	if (index && map_lookup(&devices, &index))
		return TCX_NEXT;
	return handle(skb, index ? ORIGIN_POD : ORIGIN_NODE, 1);
}

// sweep frees expired entries. The agent runs it.
SECTION("syscall")
int sweep(void *unused)
{
	const struct settings *s = only_entry(&settings);
	if (s)
		sweep_maps(time_now(s));
	return 0;
}
