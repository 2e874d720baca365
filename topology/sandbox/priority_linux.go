package sandbox

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// urgent is the nice value of the sandbox's own threads. At the default, probes miss short outages
	// on a busy machine. Far above it, a run would starve the machine's other work.
	urgent = -5
	// prompt is that of the processes that it starts. Far below, probes would starve the target that they wait for.
	prompt = -2
	// shortSlice gets a thread the processor sooner when it wakes, but no more of it, from Linux 6.12 on.
	shortSlice = 300 * time.Microsecond
)

// schedule sets a thread's nice value and time slice. Zero stands for the calling thread, and for the usual slice.
// Where that is not allowed, verdicts are as sound, and only the sampling is coarser.
func schedule(thread int, nice int32, slice time.Duration) {
	_ = unix.SchedSetAttr(thread, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: nice, Runtime: uint64(slice)}, 0)
}

// hurry raises the priority of the threads that exist, which later ones inherit.
func hurry() {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, entry := range threads {
		if thread, err := strconv.Atoi(entry.Name()); err == nil {
			schedule(thread, urgent, shortSlice)
		}
	}
	// With scheduler autogroups, a nice value only counts within its session.
	_ = os.WriteFile("/proc/self/autogroup", []byte(strconv.Itoa(urgent)), 0)
}
