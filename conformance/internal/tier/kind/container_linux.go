package kind

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	cluster "github.com/throughline/throughline/topology/kind"
)

// container is the runtime's ID of one, which its cgroup is named after.
type container string

// containersOf lists the pod's containers that have been started.
func containersOf(pod *corev1.Pod) (containers []container) {
	for _, spec := range pod.Spec.Containers {
		for _, status := range pod.Status.ContainerStatuses {
			if _, id, _ := strings.Cut(status.ContainerID, "://"); id != "" && status.Name == spec.Name {
				containers = append(containers, container(id))
			}
		}
	}
	return containers
}

// processesOf lists what runs in the containers.
func processesOf(containers ...container) (processes []cluster.Process) {
	entries, _ := os.ReadDir("/proc") // with none, nothing runs
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		groups, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cgroup")) // the process may have ended
		if slices.ContainsFunc(containers, func(c container) bool { return bytes.Contains(groups, []byte(c)) }) && alive(cluster.Process(pid)) {
			processes = append(processes, cluster.Process(pid))
		}
	}
	return processes
}

// statusOf returns one line of what the kernel says of a process, or nothing once it has gone.
func statusOf(p cluster.Process, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p))
	_, value, _ := strings.Cut(string(text), "\n"+field+":")
	value, _, _ = strings.Cut(value, "\n")
	return strings.TrimSpace(value)
}

// alive is false once every thread of the process has ended, and so its files are closed.
func alive(p cluster.Process) bool {
	state := statusOf(p, "State")
	return state != "" && (state[0] != 'Z' || statusOf(p, "Threads") != "1")
}

// signalled reports whether a signal waits for the process.
func signalled(p cluster.Process) bool { return strings.Trim(statusOf(p, "ShdPnd"), "0") != "" }

func signal(processes []cluster.Process, sig syscall.Signal) {
	for _, p := range processes {
		_ = syscall.Kill(int(p), sig) // it may have ended
	}
}

// plainLog leaves out the time, the stream and the tag that the runtime puts before each line.
func plainLog(text string) string {
	var plain strings.Builder
	for line := range strings.Lines(text) {
		parts := strings.SplitN(line, " ", 4)
		plain.WriteString(parts[len(parts)-1])
	}
	return plain.String()
}
