// Package kernel is the part of the datapath that lives in the kernel: the
// programs, their pinned maps and links, and the writer of the service table.
package kernel

import (
	"fmt"
	"math/bits"
	"net/netip"
	"time"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// Generation names one set of programs. All share one format of state.
type Generation string

// The generations.
const (
	V1 Generation = "v1"
	V2 Generation = "v2"
	V3 Generation = "v3"
)

// maxLimit keeps a map, with its headroom, within what the kernel can index.
const maxLimit = 1 << 24

// Config describes a datapath.
type Config struct {
	// BPFFS is a folder on a BPF file system. With none, nothing is pinned or attached.
	BPFFS      string
	Generation Generation
	// ProtoDiff keys services by protocol, in the generations that can.
	ProtoDiff bool
	// ClusterCIDRs hold the addresses of all pods. Without any, Node.PodRanges do.
	ClusterCIDRs []netip.Prefix

	MaxFlows, MaxServices, MaxBackends int
	UDPTimeout, TCPTimeout             time.Duration
	// PreallocateFlows takes the flow table's memory at once, so that opening a flow allocates none.
	PreallocateFlows bool

	// Seed keys the choice of backends and ports. Nodes with one seed choose alike.
	Seed uint64
	// ManualClock stops the clock at zero, until SetClock moves it.
	ManualClock bool
}

// Defaults returns the configuration that the agent's flags start from.
func Defaults() Config {
	return Config{
		Generation: V3, ProtoDiff: true,
		MaxFlows: minFlows, MaxServices: 1 << 16, MaxBackends: 1 << 17,
		UDPTimeout: time.Minute, TCPTimeout: 24 * time.Hour,
	}
}

// The bounds of the default limit of flows. A packet that finds the table full walks it, which must not take long.
const minFlows, maxFlows = 1 << 17, 1 << 19

// flowBytes is what a flow takes in the kernel.
const flowBytes = 300

// FlowsFor returns the limit of flows for a node with so many bytes of memory: a power of two that fills about 1/256 of it.
func FlowsFor(memory uint64) int {
	return min(max(1<<bits.Len64(memory/256/flowBytes)/2, minFlows), maxFlows)
}

// Keying returns how the configured programs look services up.
func (c Config) Keying() plan.Keying {
	switch {
	case c.Generation == V1 || !c.ProtoDiff:
		return plan.Blind
	case c.Generation == V2:
		return plan.KeepAny
	}
	return plan.ByProtocol
}

// Validate names the first setting that is out of range.
func (c Config) Validate() error {
	if c.object() == nil {
		return fmt.Errorf("generation %q is not v1, v2 or v3", c.Generation)
	}
	for _, limit := range []struct {
		name  string
		value int
	}{{"max-flows", c.MaxFlows}, {"max-services", c.MaxServices}, {"max-backends", c.MaxBackends}} {
		if limit.value < 1 || limit.value > maxLimit {
			return fmt.Errorf("%s is %d, and must be from 1 to %d", limit.name, limit.value, maxLimit)
		}
	}
	if c.UDPTimeout <= 0 || c.TCPTimeout <= 0 {
		return fmt.Errorf("udp-timeout is %s and tcp-timeout is %s, and both must be positive", c.UDPTimeout, c.TCPTimeout)
	}
	return nil
}

func (c Config) object() []byte {
	return map[Generation][]byte{V1: _V1Bytes, V2: _V2Bytes, V3: _BpfBytes}[c.Generation]
}

// The maps are larger than the limits, so that a full table can still be changed.
const (
	// An address and port has an entry for each protocol and one for ANY while it migrates.
	servicesHeadroom = 4
	// A new set of backends is written before the old one is deleted.
	backendsHeadroom = 2
	entriesPerFlow   = 2
	minAffinity      = 1024
)

func (c Config) sizes() map[string]uint32 {
	return map[string]uint32{
		bpfMapFlows:    uint32(c.MaxFlows * entriesPerFlow),
		bpfMapServices: uint32(c.MaxServices * servicesHeadroom),
		bpfMapBackends: uint32(c.MaxBackends * backendsHeadroom),
		bpfMapMembers:  uint32(c.MaxBackends * backendsHeadroom),
		bpfMapAffinity: uint32(max(c.MaxFlows/2, minAffinity)),
	}
}
