// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Network policy, on both sides of each pod's device and after the service proxy.
// The programs only pass or drop: they change no packet.

#include "connections.h"

char terms[] SECTION("license") = "Dual BSD/GPL";

// is_neighbourly accepts what IPv6 needs in place of ARP. None of it goes beyond the node.
GLOBAL int is_neighbourly(const struct passage *w)
{
	struct address dst;
	if (!w || !w->p.h.ipv6 || w->p.h.tuple.protocol != PROTO_ICMPV6)
		return 0;
	copy_address(&dst, &w->p.h.tuple.dst);
	u16 prefix = swap16(dst.words[0]);
	return prefix == 0xff02 || (prefix & 0xffc0) == 0xfe80 || is_own(&dst);
}

// is_exempt accepts what no policy can block: a pod's traffic with itself and with its node.
// Inbound, the source counts only if the proxy has passed the packet through the loopback device.
GLOBAL int is_exempt(const struct passage *w)
{
	struct address peer;
	if (!w || (!w->outbound && w->entered != LOOPBACK_INDEX))
		return 0;
	copy_address(&peer, &w->ends.peer);
	return same_address(&peer, &w->ends.pod) || is_own(&peer);
}

// awaits_proxy reports whether a packet may yet be translated, and so has no known destination.
GLOBAL int awaits_proxy(u32 device)
{
	u32 loopback = LOOPBACK_INDEX;
	return !map_lookup(&devices, &device) && map_lookup(&devices, &loopback);
}

enum standing { STRANGER, OPEN, ISOLATED };

// find_pod completes the packet's ends, and says how its pod stands in its direction.
GLOBAL enum standing find_pod(struct passage *w)
{
	struct address key;
	if (!w)
		return STRANGER;
	copy_address(&key, &w->ends.pod);
	const struct subject *pod = map_lookup(&subjects, &key);
	if (!pod || (w->outbound && pod->device != w->entered))
		return STRANGER;
	w->ends.device = pod->device;
	return (w->outbound ? pod->egress.id : pod->ingress.id) ? ISOLATED : OPEN;
}

// A pod that the agent has not listed yet is left alone.
INLINE enum fate judge_stranger(const struct passage *w, enum reading reading)
{
	u32 device = w->entered;
	if (w->outbound)
		return map_lookup(&guarded, &device) ? FATE_DENIED : FATE_ALLOWED;
	return reading == READ_OBSCURE && same_address(&w->ends.pod, &(struct address){}) ? FATE_DENIED : FATE_ALLOWED;
}

INLINE enum fate judge(const struct passage *w, enum reading reading, enum standing standing)
{
	// What comes back by the pod's own device is the proxy's refusal of what the pod sent.
	if (!w->outbound && w->entered == w->ends.device)
		return FATE_ALLOWED;
	enum fate fate = FATE_UNKNOWN;
	if (reading == READ_PACKET || reading == READ_ERROR) {
		if (is_exempt(w))
			return FATE_ALLOWED;
		if (w->p.signal != SIGNAL_OPEN)
			fate = follow(w, reading == READ_PACKET);
	}
	if (fate != FATE_UNKNOWN)
		return fate;
	if (standing == ISOLATED && (reading != READ_PACKET || (w->outbound && awaits_proxy(w->entered))))
		return FATE_DENIED;
	return reading == READ_PACKET ? begin(w) : FATE_ALLOWED;
}

INLINE int handle(struct __sk_buff *skb, int outbound)
{
	const struct settings *s = only_entry(&settings);
	struct passage w = {.entered = skb->ingress_ifindex, .outbound = outbound};
	if (!s || skb->protocol == swap16(ETHERTYPE_ARP) || (!outbound && !w.entered))
		return TCX_NEXT;
	w.p.now = time_now(s);
	enum reading reading = read_frame(skb, &w.p);
	if (reading == READ_LATER_FRAGMENT && pass_fragment(&w, FATE_UNKNOWN) == FATE_ALLOWED)
		return TCX_NEXT;
	if (outbound && reading == READ_PACKET && is_neighbourly(&w))
		return TCX_NEXT;
	find_ends(&w);
	enum standing standing = find_pod(&w);
	enum fate fate = standing == STRANGER ? judge_stranger(&w, reading) : judge(&w, reading, standing);
	if (w.p.h.more_fragments && reading != READ_LATER_FRAGMENT)
		pass_fragment(&w, fate);
	if (fate == FATE_ALLOWED)
		return TCX_NEXT;
	tally(!outbound ? TALLY_INGRESS : standing == STRANGER ? TALLY_SPOOFED : TALLY_EGRESS);
	return TCX_DROP;
}

SECTION("tcx/ingress")
int from_pod(struct __sk_buff *skb)
{
	return handle(skb, 1);
}

SECTION("tcx/egress")
int to_pod(struct __sk_buff *skb)
{
	return handle(skb, 0);
}

// sweep frees expired entries. The agent runs it.
SECTION("syscall")
int sweep(void *unused)
{
	const struct settings *s = only_entry(&settings);
	return s ? sweep_maps(time_now(s)) : 0;
}
