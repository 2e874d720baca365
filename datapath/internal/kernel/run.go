package kernel

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
)

// Fate is what a program does with a frame.
type Fate int32

// The fates, numbered as the kernel does.
const (
	// Routed leaves the frame to the kernel, translated or not.
	Routed  Fate = -1
	Dropped Fate = 2
	// Redirected sends a refusal back, or has the kernel route a translated frame afresh.
	Redirected Fate = 7
)

// FromNode is the device of a frame that the node itself sends.
const FromNode = 0

// maxGrowth is the most that a frame grows: an IPv6 header and an ICMP one.
const maxGrowth = 48

// ingressIndexAt is the offset of ingress_ifindex in the kernel's struct __sk_buff.
const ingressIndexAt = 36

// Run puts an Ethernet frame through the programs as if it had entered by a device of the node
// and been forwarded, and returns it as it came out. Nothing is sent. The frame's
// destination must be the zero MAC address, which stands for the node's own.
func (d *Datapath) Run(device int, frame []byte) (fate Fate, out []byte, err error) {
	out = slices.Clone(frame)
	if device != FromNode {
		if fate, out, err = run(d.programs.Ingress, device, out); fate != Routed || err != nil {
			return fate, out, err
		}
	}
	return run(d.programs.Egress, device, out)
}

// run may overwrite the frame. It takes a nil program for one that does nothing.
func run(program *ebpf.Program, device int, frame []byte) (Fate, []byte, error) {
	if program == nil {
		return Routed, frame, nil
	}
	fate, out, err := testRun(program, device, slices.Grow(frame, maxGrowth))
	if err != nil {
		return 0, nil, fmt.Errorf("run a frame of %d bytes: %w", len(frame), err)
	}
	return fate, out, nil
}
