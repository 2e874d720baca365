package scale

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// fields reads the lines "NAME: NUMBER" of a file in /proc, which is empty once its subject has gone.
func fields(path ...string) map[string]float64 {
	text, _ := os.ReadFile(filepath.Join(path...))
	numbers := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(line, ":")
		if n, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(value, "kB\n")), 64); err == nil {
			numbers[name] = n
		}
	}
	return numbers
}

// usageOn finds the process that the sandbox started on a node.
func usageOn(node string) (Usage, error) {
	processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
	for _, dir := range processes {
		status := fields(dir, "status")
		environment, _ := os.ReadFile(filepath.Join(dir, "environ"))
		if int(status["PPid"]) != os.Getpid() || !slices.Contains(strings.Split(string(environment), "\x00"), "NODE_NAME="+node) {
			continue
		}
		var cpu unix.Timespec
		// This is the clock that clock_getcpuclockid(3) names.
		err := unix.ClockGettime(^int32(status["Pid"])<<3|2, &cpu)
		return Usage{CPU: time.Duration(cpu.Nano()), Resident: status["VmRSS"] * 1024, Peak: status["VmHWM"] * 1024, Maps: mapBytes(dir)}, err
	}
	return Usage{}, fmt.Errorf("no proxy runs on %s", node)
}

func mapBytes(process string) (total float64) {
	descriptors, _ := filepath.Glob(filepath.Join(process, "fdinfo", "*")) // the pattern is valid
	seen := map[float64]bool{}
	for _, descriptor := range descriptors {
		info := fields(descriptor)
		if id, isMap := info["map_id"]; isMap && !seen[id] {
			total, seen[id] = total+info["memlock"], true
		}
	}
	return total
}
