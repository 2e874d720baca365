package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// lastWords is how much of its output a message quotes.
	lastWords   = 400
	hookTimeout = 30 * time.Second
	// nodeFolder is the target's in filesDir. Each controller has one of its own name.
	nodeFolder = "node"
)

// node is a place for one pod of the target or of a controller, which the timeline stops and starts.
type node struct {
	// host is nil for a controller.
	*host
	name     string
	machine  *machine
	workload workload
	folder   string
	gate     *gate
	tap      *network.Tap
	// starts names the builds of the timeline's starts that are still to come. Empty is the one that ran last.
	starts []string

	build string
	// pod is nil while it is stopped. Record is its index in the history's processes.
	pod    *corev1.Pod
	record int
	logs   []*os.File
	log    sandbox.Log
}

func (n *node) isTarget() bool { return n.workload.kind == "DaemonSet" }

// present is the node's pod as the API now has it, or nil.
func (w *world) present(n *node) *corev1.Pod {
	if n.pod == nil {
		return nil
	}
	return one[corev1.Pod](w.recorder, "Pod", n.pod.Namespace, n.pod.Name)
}

func (w *world) upToDate(n *node, pod *corev1.Pod) bool {
	return !n.isTarget() || pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == w.revision
}

func (w *world) Start(name, build string) error {
	n := w.nodes[name]
	if len(n.starts) > 0 {
		n.starts = n.starts[1:]
	}
	if err := w.settle(); err != nil || n.pod != nil { // the target that is the pods' network has started before them
		return err
	}
	if err := w.release(n, build); err != nil {
		return err
	}
	return w.awaitStarted(n)
}

// release lets the node's next pod be scheduled.
func (w *world) release(n *node, build string) error {
	b := w.job.Builds[build]
	n.build = build
	if err := w.writeFiles(n, b); err != nil {
		return err
	}
	if n.isTarget() {
		if err := w.switchTo(build); err != nil {
			return err
		}
	}
	err := w.recorder.await(func() error {
		for _, pod := range all[corev1.Pod](w.recorder, "Pod") {
			if n.workload.owns(pod) && waits(pod) && pod.DeletionTimestamp == nil && w.upToDate(n, pod) && (!n.isTarget() || nodeOf(pod) == n.machine.name) {
				n.pod = pod
				return nil
			}
		}
		return pending("has no pod of the %s %s for the node %s", n.workload.kind, n.workload.name, n.machine.name)
	})
	if err != nil {
		return err
	}
	w.note(&n.log, fmt.Sprintf("start %s as the pod %s", b.Name, n.pod.Name))
	n.gate.contacted.Store(false)
	n.record, w.processes = len(w.processes), append(w.processes, history.Process{Node: n.name, Build: b.Name, Start: w.Now(), End: history.Never})
	others := slices.DeleteFunc(slices.Clone(n.pod.Spec.SchedulingGates), func(g corev1.PodSchedulingGate) bool { return g.Name == turnGate })
	return w.write(http.MethodPatch, podPath(n.pod.Namespace, n.pod.Name), fields{"spec": fields{"schedulingGates": others}})
}

func (w *world) awaitStarted(n *node) error {
	pod, err := w.awaitRunning(n.pod.Namespace, n.pod.Name)
	if err != nil {
		return err
	}
	n.pod, n.logs = pod, logsOf(n.machine, pod)
	if !n.isTarget() && n.name != history.CloudHost {
		w.addControllerHost(n)
	}
	return nil
}

func (w *world) writeFiles(n *node, b runner.Build) error {
	values := variables(n.folder)
	values["NODE_NAME"] = n.machine.name
	dir := n.machine.process.Path(values["FILES"])
	err := errors.Join(os.MkdirAll(dir, 0o755), n.gate.kubeconfig(filepath.Join(dir, "kubeconfig")))
	for file, text := range b.Files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(runner.Expand(text, values)), 0o644))
	}
	return err
}

func (w *world) Stop(name string, kill bool) error {
	n := w.nodes[name]
	if err := w.settle(); err != nil {
		return err
	}
	if !kill && n.isTarget() && len(n.starts) > 0 && n.starts[0] != "" {
		if err := w.switchTo(n.starts[0]); err != nil {
			return err
		}
	}
	w.noteExit(n)
	n.readLogs()
	pod := cmp.Or(w.present(n), n.pod)
	processes := processesOf(containersOf(pod)...)
	var err error
	switch {
	case kill:
		// Frozen, it cannot tidy up. Killed before the kubelet knows that the pod is to go, it would be restarted.
		w.note(&n.log, "stop with SIGKILL")
		signal(processes, syscall.SIGSTOP)
		if err := w.deletePod(pod.Namespace, pod.Name, new(int64(2))); err != nil {
			return err
		}
		err = w.recorder.await(func() error {
			if n.machine.cut || n.machine.silent || slices.ContainsFunc(processes, signalled) || !slices.ContainsFunc(processes, alive) {
				return nil
			}
			return pending("waits for the kubelet to stop %s", pod.Name)
		})
		signal(processes, syscall.SIGKILL)
	case w.upToDate(n, pod):
		w.note(&n.log, "delete the pod")
		err = w.deletePod(pod.Namespace, pod.Name, nil)
	default:
		w.note(&n.log, "let the rolling update replace the pod")
		w.pacer.give(n.machine.name)
		defer w.pacer.give("")
		// Having been refused, the controller waits ever longer. Any change wakes it.
		err = w.client.Call(http.MethodPatch, w.target.path(), fields{"metadata": fields{"annotations": fields{turnGate: fmt.Sprint(n.machine.name, " at ", w.Now())}}}, nil)
	}
	if err != nil {
		return err
	}
	err = w.recorder.await(func() error {
		if slices.ContainsFunc(processes, alive) {
			return pending("waits for the pod %s to end", pod.Name)
		}
		return nil
	})
	w.processes[n.record].End, n.pod = min(w.processes[n.record].End, w.Now()), nil
	n.readLogs()
	return err
}

// readLogs adds to the node's log what its pod has written since the last time.
func (n *node) readLogs() {
	for _, log := range n.logs {
		text, _ := io.ReadAll(log) // the rest is of use without it
		_, _ = n.log.Write([]byte(plainLog(string(text))))
	}
}

// noteExit records that a container of the node's pod has ended unasked, if one has.
func (w *world) noteExit(n *node) {
	if n.pod == nil || w.processes[n.record].Exit != "" {
		return
	}
	pod := w.present(n)
	if pod == nil {
		return
	}
	for _, status := range pod.Status.ContainerStatuses {
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil {
			n.readLogs()
			p := &w.processes[n.record]
			p.End, p.Exit = w.Now(), fmt.Sprintf("ended unasked, with exit status %d: %s", ended.ExitCode, cmp.Or(ended.Message, n.log.Tail(lastWords)))
		}
	}
}

func (w *world) Contacted(name string) bool {
	n := w.nodes[name]
	if name == history.CloudHost {
		return n.gate.contacted.Load() && w.cloud.ControllerAtWork()
	}
	return n.gate.contacted.Load()
}

func (w *world) Ready(name string) error {
	if !isReady(w.present(w.nodes[name])) {
		return errors.New("its pod is not ready")
	}
	return nil
}

// hook runs a command in the first container of the node's pod.
func (w *world) hook(n *node, command []string) (string, error) {
	pod := w.present(n)
	if pod == nil || len(containersOf(pod)) == 0 {
		return "", errors.New("the target has no pod on this node")
	}
	processes := processesOf(containersOf(pod)[0])
	if len(processes) == 0 {
		return "", fmt.Errorf("nothing runs in the pod %s", pod.Name)
	}
	ctx, cancel := context.WithTimeout(context.Background(), hookTimeout)
	defer cancel()
	return processes[0].Run(ctx, nil, command...)
}

// hooksOf returns the commands of the node's build that run in its pod.
func (w *world) hooksOf(n *node) (beforeDowngrade, dump []string) {
	b := w.job.Builds[cmp.Or(n.build, timeline.To)]
	if in := b.Installation; in != nil {
		return in.BeforeDowngrade, in.Dump
	}
	return b.BeforeDowngrade, b.Dump
}

func (w *world) BeforeDowngrade(name string) error {
	n := w.nodes[name]
	command, _ := w.hooksOf(n)
	if len(command) == 0 {
		return nil
	}
	w.note(&n.log, "prepare the downgrade")
	said, err := w.hook(n, command)
	if _, _ = n.log.Write([]byte(said)); err != nil {
		return fmt.Errorf("on node %s, the hook to prepare the downgrade failed: %w", name, err)
	}
	return nil
}

func (w *world) Inspect(name, query string) (string, error) {
	n := w.nodes[name]
	b := w.job.Builds[n.build]
	if len(b.Inspect[query]) == 0 {
		return "", fmt.Errorf("%s has no such hook", b.Name)
	}
	return w.hook(n, b.Inspect[query])
}

// Starved is the time for which anything on the machine has waited for a processor: a
// change passes through the API server, the controllers and the kubelets before the target has it.
func (w *world) Starved() time.Duration {
	text, _ := os.ReadFile("/proc/pressure/cpu") // not every kernel counts it
	_, total, _ := strings.Cut(string(text), "total=")
	var microseconds int64
	_, _ = fmt.Sscan(total, &microseconds)
	return time.Duration(microseconds) * time.Microsecond
}

// note puts a line of the testbed's into a log.
func (w *world) note(log *sandbox.Log, text string) {
	_, _ = fmt.Fprintf(log, "--- %.3fs: %s\n", w.Now().Seconds(), text)
}
