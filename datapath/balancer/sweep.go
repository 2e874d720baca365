package balancer

import (
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
)

// Sweep frees the entries of idle flows and of drained members, and returns the
// number of flows left. The program ignores such entries by itself, so when
// Sweep runs changes no packet's way until the flow table is full.
func (b *Balancer) Sweep() (flows int, err error) {
	b.mu.Lock()
	now := b.now()
	for _, svc := range b.services {
		err = errors.Join(err, b.forgetMembers(svc, now))
	}
	b.mu.Unlock()
	if err != nil {
		return 0, err
	}

	var idle []xdpFlowId
	var key xdpFlowId
	var flow xdpFlow
	entries := b.objects.Flows.Iterate()
	for entries.Next(&key, &flow) {
		flows++
		if isIdle(key, flow, now) {
			idle = append(idle, key)
		}
	}
	if err := entries.Err(); err != nil {
		return 0, fmt.Errorf("read the flows: %w", err)
	}
	for _, key := range idle {
		// A packet may have reopened the flow since it was read. Then it goes back.
		err := b.objects.Flows.LookupAndDelete(&key, &flow)
		if err == nil && !isIdle(key, flow, now) {
			err = b.objects.Flows.Update(&key, &flow, ebpf.UpdateNoExist)
		} else {
			flows--
		}
		if err != nil && !errors.Is(err, ebpf.ErrKeyNotExist) && !errors.Is(err, ebpf.ErrKeyExist) {
			return 0, fmt.Errorf("free an idle flow: %w", err)
		}
	}
	return flows, nil
}

func isIdle(key xdpFlowId, flow xdpFlow, now uint64) bool {
	timeout := tcpIdle
	if Protocol(key.Protocol) == UDP {
		timeout = udpIdle
	} else if flow.Closing != 0 {
		timeout = closingIdle
	}
	return now > flow.Seen+uint64(timeout)
}
