package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/internal/awake"
	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// quotedOutput is how many of a command's last bytes a message quotes.
	quotedOutput = 400
	hookTimeout  = 30 * time.Second
	// nodeFolder is the target's in filesDir. Each controller has one of its own name.
	nodeFolder = "node"
)

// process is a place for one pod of the target or of a controller, which the timeline stops and starts. It implements world.Controller.
type process struct {
	machine  *machine
	workload workload
	folder   string
	gate     *gate
	log      *sandbox.Log
	clock    live.Clock
	// set and webhook are nil for a controller.
	set     *daemonSet
	webhook *rolloutWebhook
	// starts names the builds of the timeline's starts that are still to come. Empty is the one that ran last.
	starts []string

	// pod is nil while it is stopped.
	pod  *corev1.Pod
	logs map[string]*os.File
	// exits has the containers whose end has been reported. Restarting means that the kubelet is to start one again.
	exits      map[string]bool
	restarting bool
}

func (p *process) api() *api              { return p.machine.machines.api }
func (p *process) Gate() world.Gate       { return p.gate.Gate }
func (p *process) Contacted() bool        { return p.gate.contacted.Load() }
func (*process) Drops() ([]string, error) { return nil, nil }
func (p *process) note(text string) {
	_, _ = fmt.Fprintf(p.log, "--- %.3fs: %s\n", p.clock.Now().Seconds(), text)
}

func (p *process) Addrs() []netip.Addr {
	if p.pod == nil {
		return nil
	}
	return podAddresses(p.pod)
}

// present is its pod as the API now has it, or nil.
func (p *process) present() *corev1.Pod {
	if p.pod == nil {
		return nil
	}
	return one[corev1.Pod](p.api().cache, "Pod", p.pod.Namespace, p.pod.Name)
}

func (p *process) upToDate(pod *corev1.Pod) bool {
	return p.set == nil || pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == p.set.revision
}

func (p *process) Start(build string, c runner.Component) error {
	if len(p.starts) > 0 && !p.restarting {
		p.starts = p.starts[1:]
	}
	p.restarting = false
	return p.run(build, c)
}

// run lets the next pod be scheduled, unless it has one, and waits until that runs.
func (p *process) run(build string, c runner.Component) error {
	if p.pod != nil {
		return nil
	}
	if err := p.writeFiles(c); err != nil {
		return err
	}
	if p.set != nil {
		if err := p.set.switchTo(build); err != nil {
			return err
		}
	}
	err := p.api().await(func() error {
		for _, pod := range all[corev1.Pod](p.api().cache, "Pod") {
			if p.workload.owns(pod) && waits(pod) && pod.DeletionTimestamp == nil && p.upToDate(pod) && (p.set == nil || nodeOf(pod) == p.machine.name) {
				p.pod = pod
				return nil
			}
		}
		return pending("has no pod of the %s %s for the node %s", p.workload.kind, p.workload.name, p.machine.name)
	})
	if err != nil {
		return err
	}
	p.note("schedule the pod " + p.pod.Name)
	p.gate.contacted.Store(false)
	others := slices.DeleteFunc(slices.Clone(p.pod.Spec.SchedulingGates), func(g corev1.PodSchedulingGate) bool { return g.Name == turnGate })
	if err := p.api().patch(podRef(p.pod.Namespace, p.pod.Name), fields{"spec": fields{"schedulingGates": others}}); err != nil {
		return err
	}
	running, err := p.api().awaitRunning(p.pod.Namespace, p.pod.Name)
	if err == nil {
		p.pod, p.logs, p.exits = running, map[string]*os.File{}, map[string]bool{}
		p.readLogs()
	}
	return err
}

func (p *process) writeFiles(c runner.Component) error {
	values := variables(p.folder)
	values["NODE_NAME"] = p.machine.name
	dir := p.machine.process.Path(values["FILES"])
	err := errors.Join(os.MkdirAll(dir, 0o755), p.gate.kubeconfig(filepath.Join(dir, "kubeconfig")))
	for file, text := range c.Files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(runner.Expand(text, values)), 0o644))
	}
	return err
}

func (p *process) Stop(kill bool) (err error) {
	if !kill && p.set != nil && len(p.starts) > 0 && p.starts[0] != "" {
		if err := p.set.switchTo(p.starts[0]); err != nil {
			return err
		}
	}
	p.readLogs()
	pod := cmp.Or(p.present(), p.pod)
	processes := processesOf(containersOf(pod)...)
	switch {
	case kill:
		err = p.kill(pod, processes)
	case p.upToDate(pod):
		p.note("delete the pod")
		err = p.api().delete(podRef(pod.Namespace, pod.Name), metav1.DeleteOptions{})
	default:
		p.note("let the rolling update replace the pod")
		p.webhook.give(p.machine.name)
		defer p.webhook.give("")
		// Having been refused, the controller waits ever longer. Any change wakes it.
		err = p.api().patch(p.set.ref(), fields{"metadata": fields{"annotations": fields{turnGate: fmt.Sprint(p.machine.name, " at ", p.clock.Now())}}})
	}
	if err != nil {
		return err
	}
	err = p.api().await(func() error {
		if slices.ContainsFunc(processes, alive) {
			return pending("waits for the pod %s to end", pod.Name)
		}
		return nil
	})
	p.readLogs()
	p.pod, p.restarting = nil, false
	return err
}

// kill freezes the processes first, so that they cannot tidy up. Killed before the kubelet knows that the pod is to go, they would be restarted.
func (p *process) kill(pod *corev1.Pod, processes []cluster.Process) error {
	signal(processes, syscall.SIGSTOP)
	defer signal(processes, syscall.SIGKILL)
	if err := p.api().delete(podRef(pod.Namespace, pod.Name), withGrace(2)); err != nil {
		return err
	}
	return p.api().await(func() error {
		if p.machine.cut || p.machine.kubeletStopped || slices.ContainsFunc(processes, signalled) || !slices.ContainsFunc(processes, alive) {
			return nil
		}
		return pending("waits for the kubelet to stop %s", pod.Name)
	})
}

// readLogs adds to the log what the pod's containers have written since the last time. A file that is open outlasts its container.
func (p *process) readLogs() {
	if p.pod == nil {
		return
	}
	pattern := fmt.Sprintf("/var/log/pods/%s_%s_%s/*/*.log", p.pod.Namespace, p.pod.Name, p.pod.UID)
	files, _ := filepath.Glob(p.machine.process.Path(pattern)) // the pattern is valid
	for _, name := range files {
		if p.logs[name] != nil {
			continue
		}
		if file, err := os.Open(name); err == nil {
			p.logs[name] = file
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.logs)) {
		text, _ := io.ReadAll(p.logs[name]) // the rest is of use without it
		_, _ = p.log.Write([]byte(plainLog(string(text))))
	}
}

func (p *process) Exited() *world.Exit {
	pod := p.present()
	if pod == nil {
		return nil
	}
	for _, status := range pod.Status.ContainerStatuses {
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil && !p.exits[ended.ContainerID] {
			p.exits[ended.ContainerID], p.restarting = true, true
			p.readLogs()
			return &world.Exit{At: p.clock.Now(), Status: fmt.Sprint("exit status ", ended.ExitCode), Output: cmp.Or(ended.Message, p.log.Tail(quotedOutput))}
		}
	}
	return nil
}

func (p *process) Ready() error {
	if !isReady(p.present()) {
		return errors.New("its pod is not ready")
	}
	return nil
}

// Exec runs a command in the first container of the pod.
func (p *process) Exec(command []string, _ map[string]string) (string, error) {
	pod := p.present()
	if pod == nil || len(containersOf(pod)) == 0 {
		return "", errors.New("the target has no pod on this node")
	}
	processes := processesOf(containersOf(pod)[0])
	if len(processes) == 0 {
		return "", fmt.Errorf("nothing runs in the pod %s", pod.Name)
	}
	ctx, cancel := awake.WithTimeout(context.Background(), hookTimeout)
	defer cancel()
	return processes[0].Run(ctx, nil, command...)
}
