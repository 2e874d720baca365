package balancer

import (
	"io"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

func attachXDP(program *ebpf.Program, ifindex int) (io.Closer, error) {
	return link.AttachXDP(link.XDPOptions{Program: program, Interface: ifindex, Flags: link.XDPDriverMode})
}

// kernelNow reads the clock of bpf_ktime_get_coarse_ns.
func kernelNow() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC_COARSE, &now) // every kernel with XDP has this clock
	return uint64(now.Nano())
}
