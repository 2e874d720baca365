package sandbox

import (
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A sandbox stays in its caller's session, and so in its scheduler group, and nothing in it has a higher priority than the
// caller. The probes come first because the processes that the sandbox starts step back.
const (
	// childNiceness is added to the nice value of those processes. With much more, probes would starve the target that they wait for.
	childNiceness = 3
	maxNice       = 19
	// shortSlice gets a thread the processor sooner when it wakes, but no more of it, from Linux 6.12 on.
	shortSlice = 300 * time.Microsecond
)

// schedule adds to a thread's nice value, and sets its time slice. Zero stands for the calling thread, and for the usual slice.
// Where that is not allowed, verdicts are as sound, and only the sampling is coarser.
func schedule(thread int, niceness int32, slice time.Duration) {
	attr, err := unix.SchedGetAttr(thread, 0)
	if err != nil || attr.Policy == unix.SCHED_DEADLINE {
		return
	}
	attr.Nice, attr.Runtime = min(attr.Nice+niceness, maxNice), uint64(slice)
	_ = unix.SchedSetAttr(thread, attr, 0)
}

// shortenSlices applies to the threads that exist, and later ones inherit it.
func shortenSlices() {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, entry := range threads {
		if thread, err := strconv.Atoi(entry.Name()); err == nil {
			schedule(thread, 0, shortSlice)
		}
	}
}

// leaveTerminal keeps the session's terminal from this process and from all that it starts.
func leaveTerminal() error {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil //nolint:nilerr // there is none
	}
	return errors.Join(os.NewSyscallError("leave the terminal", unix.IoctlSetInt(terminal, unix.TIOCNOTTY, 0)), unix.Close(terminal))
}
