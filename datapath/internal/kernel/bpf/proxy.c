// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The service proxy. A packet that the node forwards is translated in two stages, on ingress and on egress, and
// the kernel routes it between them. One that the node sends is translated on egress. The build defines GENERATION as 1, 2 or 3.

#include "deliver.h"
#include "icmp.h"
#include "reject.h"
#include "track.h"

char terms[] SECTION("license") = "Dual BSD/GPL";

// decide finds or makes the translation of a whole packet, or of a fragment.
INLINE enum verdict decide(struct __sk_buff *skb, struct packet *p, const struct settings *s, int egress)
{
	u32 waiting = !egress && p->h.more_fragments && !p->h.fragment_offset ? count_early(p) : 0;
	if (waiting && has_trail(p) && resume(skb, p, waiting - 1))
		return VERDICT_DROP;
	if (p->h.fragment_offset)
		return follow_trail(skb, p);
	enum verdict verdict = egress && p->stage == SECOND_STAGE ? finish(p) : VERDICT_AGAIN;
	if (verdict == VERDICT_AGAIN)
		verdict = track(p, s);
	if (!p->h.more_fragments)
		return verdict;
	verdict = lay_trail(p, verdict);
	if (waiting && has_trail(p))
		recall(skb, waiting, s->manual_clock);
	return verdict;
}

INLINE enum verdict translate(struct __sk_buff *skb, struct packet *p, int egress)
{
	const struct settings *s = only_entry(&settings);
	if (!s)
		return VERDICT_DROP;
	// The coarse clock is cheaper, and at most a tick behind the sweep's.
	p->now = s->manual_clock ? s->clock : ktime_get_coarse_ns();
	enum verdict verdict = decide(skb, p, s, egress);
	if (verdict != VERDICT_TRANSLATE)
		return verdict;
	// Only ingress writes in place: the kernel unshares every frame that meets a program that does, and egress
	// meets all that the node sends or forwards. IPv6 needs the helper; see store_addresses.
	int failed = !egress && p->plain && !p->h.ipv6 ? rewrite_plain_ipv4(skb, p) : rewrite(skb, p);
	return failed ? drop(COUNTER_UNTRANSLATABLE) : verdict;
}

// is_martian catches what the kernel would refuse, were it not translated first.
INLINE int is_martian(const struct packet *p)
{
	return p->origin != ORIGIN_NODE && (is_loopback(&p->h.tuple.src) || is_loopback(&p->h.tuple.dst));
}

INLINE int handle(struct __sk_buff *skb, enum origin origin, enum trait traits, enum stage_of_translation stage, int egress)
{
	struct packet p = {.origin = origin, .traits = traits, .stage = stage};
	enum parsed parsed = parse(skb, &p);
	if (parsed == PARSED_MALFORMED && stage != SECOND_STAGE)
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
		return egress ? reroute(skb, &p, egress) : redirect(skb->ifindex, 0);
	default:
		return TCX_DROP;
	}
}

INLINE enum trait traits_of(u32 device)
{
	const enum trait *traits = map_lookup(&devices, &device);
	return traits ? *traits : 0;
}

SECTION("tcx/ingress")
int ingress(struct __sk_buff *skb)
{
	enum trait traits = traits_of(skb->ingress_ifindex);
	enum origin origin = traits & TRAIT_ORIGIN;
	// Until the agent has listed a device, its packets are left to egress.
	if (!origin || (origin == ORIGIN_UPLINK && skb->pkt_type == PACKET_OTHERHOST))
		return TCX_NEXT;
	return handle(skb, origin, traits, traits & TRAIT_STAGED ? FIRST_STAGE : WHOLE, 0);
}

// egress also serves pods whose device has no programs yet.
SECTION("tcx/egress")
int egress(struct __sk_buff *skb)
{
	u32 index = skb->ingress_ifindex;
	if (skb->tc_index == SENT) {
		skb->tc_index = 0;
		return TCX_NEXT;
	}
	enum trait entered = index ? traits_of(index) : 0;
	if (index == LOOPBACK_INDEX || (entered & TRAIT_ORIGIN && !(entered & TRAIT_STAGED)))
		return TCX_NEXT;
	return handle(skb, index ? ORIGIN_POD : ORIGIN_NODE, traits_of(skb->ifindex), entered & TRAIT_ORIGIN ? SECOND_STAGE : WHOLE, 1);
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
