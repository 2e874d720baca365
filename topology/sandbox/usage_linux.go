package sandbox

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Usage is what a process tree has cost.
type Usage struct {
	CPU time.Duration
	// PeakMemory adds up, in bytes, the most that each process which was running at a look had had resident.
	PeakMemory int64
}

// Usage looks at the tree, unless it has ended, and returns the most that any look has shown.
func (p *Process) Usage() Usage {
	peaks := map[int64]int64{}
	threads, _ := os.ReadFile(filepath.Join(p.cgroup, "cgroup.threads")) // it is gone if the tree has ended
	for _, thread := range strings.Fields(string(threads)) {
		status, _ := os.ReadFile("/proc/" + thread + "/status") // likewise
		peaks[numberAfter(status, "Tgid:")] = numberAfter(status, "VmHWM:") << 10
	}
	var memory int64
	for _, peak := range peaks {
		memory += peak
	}
	stat, _ := os.ReadFile(filepath.Join(p.cgroup, "cpu.stat")) // likewise
	p.mu.Lock()
	defer p.mu.Unlock()
	p.usage = Usage{max(p.usage.CPU, time.Duration(numberAfter(stat, "usage_usec"))*time.Microsecond), max(p.usage.PeakMemory, memory)}
	return p.usage
}

// numberAfter is zero if the text lacks the label.
func numberAfter(text []byte, label string) (number int64) {
	_, rest, _ := strings.Cut(string(text), label)
	for field := range strings.FieldsSeq(rest) {
		number, _ = strconv.ParseInt(field, 10, 64)
		break
	}
	return number
}
