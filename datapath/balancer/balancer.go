package balancer

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel xdp bpf/balancer.c -- -Wall -Wextra -Werror -nostdinc -mcpu=v3 -fno-strict-aliasing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/cilium/ebpf"
)

// Config sizes a balancer. The zero value is usable.
type Config struct {
	// Seed keys the hashes. Instances that share traffic need the same one.
	Seed uint64
	// MaxFlows bounds the flows tracked, 65,536 by default. Further ones are served by their hash alone.
	MaxFlows uint32
	// MaxServices is 1,024 by default. The maps have room for that many of 16 frontends and 256 members.
	MaxServices uint32
	// ManualClock stops the clock at zero, until SetClock moves it.
	ManualClock bool
}

// How long a flow is remembered after its last packet.
const (
	tcpIdle     = 10 * time.Minute
	udpIdle     = time.Minute
	closingIdle = time.Minute
)

// Balancer is one instance. It is safe for concurrent use.
type Balancer struct {
	objects xdpObjects
	seed    uint64

	mu       sync.Mutex
	link     io.Closer
	services map[string]*service
	owners   map[Frontend]string
	// serial numbers Services and tables.
	serial uint64
	epoch  uint32
	// fixedNow is the manual clock, which reads one for zero; or zero without one.
	fixedNow uint64
	// changed wakes Monitor when the members to check may have changed.
	changed chan struct{}
}

// Load loads the program with empty maps. It needs CAP_BPF and CAP_NET_ADMIN.
func Load(c Config) (*Balancer, error) {
	spec, err := loadXdp()
	if err != nil {
		return nil, err
	}
	services := cmp.Or(c.MaxServices, 1024)
	spec.Maps["flows"].MaxEntries = cmp.Or(c.MaxFlows, 1<<16)
	spec.Maps["frontends"].MaxEntries = services * 16
	spec.Maps["members"].MaxEntries = services*256 + 2*maxMembers
	spec.Maps["chunks"].MaxEntries = 3 * (services*chunksFor(tableSize(1)) + chunksFor(tableSize(maxMembers)))
	for name, value := range map[string]uint64{
		"seed": c.Seed, "tcp_idle": uint64(tcpIdle), "udp_idle": uint64(udpIdle), "closing_idle": uint64(closingIdle),
	} {
		if err := spec.Variables[name].Set(value); err != nil {
			return nil, err
		}
	}
	b := &Balancer{seed: c.Seed, services: map[string]*service{}, owners: map[Frontend]string{}, epoch: 1, changed: make(chan struct{}, 1)}
	if err := spec.LoadAndAssign(&b.objects, nil); err != nil {
		return nil, fmt.Errorf("load the balancer's XDP program: %w", err)
	}
	if c.ManualClock {
		if err := b.SetClock(0); err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// Attach puts the program on a device of the calling thread's network
// namespace, in the driver's own XDP mode, until Close.
func (b *Balancer) Attach(ifindex int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.link != nil {
		return errors.New("the balancer is already attached")
	}
	l, err := attachXDP(b.objects.Balance, ifindex)
	if err != nil {
		return fmt.Errorf("attach the balancer to device %d: %w", ifindex, err)
	}
	b.link = l
	return nil
}

// Close detaches and unloads the program.
func (b *Balancer) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var err error
	if b.link != nil {
		err, b.link = b.link.Close(), nil
	}
	return errors.Join(err, b.objects.Close())
}

// SetClock sets the time, which stands still from then on. It must not go back.
func (b *Balancer) SetClock(now time.Duration) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fixedNow = uint64(now) + 1
	return b.objects.FixedNow.Set(b.fixedNow)
}

// now reads the program's clock.
func (b *Balancer) now() uint64 {
	if b.fixedNow != 0 {
		return b.fixedNow
	}
	return kernelNow()
}

// Verdict is what the program did with a frame.
type Verdict uint32

// The verdicts, numbered as XDP does.
const (
	Dropped Verdict = 1 + iota
	// Passed leaves the frame to the host's own stack.
	Passed
	Forwarded
)

// Run puts one Ethernet frame through the program, which need not be attached,
// and returns the frame as it came out.
func (b *Balancer) Run(frame []byte) (Verdict, []byte, error) {
	run := ebpf.RunOptions{Data: frame, DataOut: make([]byte, len(frame))}
	verdict, err := b.objects.Balance.Run(&run)
	return Verdict(verdict), run.DataOut, err
}

// Counters count packets since Load.
type Counters struct {
	// Established found their flow, Opened began one, and Moved lost their node and got another.
	Established, Opened, Moved uint64
	// Untracked were forwarded without a flow, because the table was full, or two IPv6 flows had one digest.
	Untracked uint64
	// NoMember were dropped, because their Service had no member.
	NoMember uint64
	// Followed are ICMP errors and later fragments that went after their flow.
	Followed uint64
	// StrayFragments were not forwarded, because no first fragment had been.
	StrayFragments uint64
}

// Counters reads the counters.
func (b *Balancer) Counters() (Counters, error) {
	var perCPU []xdpCounters
	if err := b.objects.Counters.Lookup(uint32(0), &perCPU); err != nil {
		return Counters{}, fmt.Errorf("read the balancer's counters: %w", err)
	}
	var c Counters
	for _, n := range perCPU {
		c.Established += n.Established
		c.Opened += n.Opened
		c.Moved += n.Moved
		c.Untracked += n.Untracked
		c.NoMember += n.NoMember
		c.Followed += n.Followed
		c.StrayFragments += n.StrayFragments
	}
	return c, nil
}
