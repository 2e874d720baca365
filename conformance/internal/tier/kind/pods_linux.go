package kind

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
)

const (
	// readinessPort is above every port that probes use.
	readinessPort = 61999
	// podGrace keeps a pod terminating for as long as its scenario likes.
	podGrace = 24 * 60 * 60
)

// pod is one of the timeline's. Its container only sleeps: the world holds its sockets.
type pod struct {
	*host
	spec    timeline.Pod
	machine *machine
	backend *traffic.Backend
	// containers is empty until it runs.
	containers []container
	// selectors has the labels by which Services select it.
	selectors map[string]bool
	// readiness answers the kubelet's probe, while the pod is to pass it.
	readiness           net.Listener
	probed              bool
	terminating, erased bool
}

func (w *world) podObject(p *pod) *corev1.Pod {
	return one[corev1.Pod](w.recorder, "Pod", p.spec.In(), p.spec.Name)
}

// addPod only creates the pod, so that those of one step start together. See [world.awaitPods].
func (w *world) addPod(spec timeline.Pod) error {
	p := &pod{spec: spec, machine: w.nodes[spec.Node].machine, selectors: map[string]bool{}, probed: w.selection.probed(spec.Name)}
	w.pods[spec.Name], w.starting = p, append(w.starting, p)
	spec.Node, spec.Ports = p.machine.name, slices.Concat(spec.Ports, w.selection.portsOf(spec.Name))
	// The book wants addresses for the status, which is the kubelet's to write.
	w.book.AddHost(history.Host{Name: spec.Name, Addrs: p.machine.net.Addrs})
	object := w.book.Pod(spec)
	object.Status = corev1.PodStatus{}
	object.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	object.Spec.TerminationGracePeriodSeconds, object.Spec.AutomountServiceAccountToken = new(int64(podGrace)), new(false)
	object.Spec.EnableServiceLinks, object.Spec.DNSPolicy = new(false), corev1.DNSDefault
	c := &object.Spec.Containers[0]
	// As the first process of its container, with no handler, it takes no notice of SIGTERM.
	c.Image, c.ImagePullPolicy, c.Command = podImage, corev1.PullNever, []string{"sleep", "infinity"}
	if p.probed {
		c.ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(readinessPort)}},
			PeriodSeconds: 1, FailureThreshold: 1, TimeoutSeconds: 30,
		}
	}
	// A new namespace gets its account a moment later, and no pod is admitted before.
	account := corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if err := w.client.Call(http.MethodPost, "/api/v1/namespaces/"+spec.In()+"/serviceaccounts", account, nil); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return w.write(http.MethodPost, "/api/v1/namespaces/"+spec.In()+"/pods", object)
}

// awaitPods waits until the pods that were added listen and are ready.
func (w *world) awaitPods() error {
	starting := w.starting
	w.starting = nil
	for _, p := range starting {
		if err := w.enter(p); err != nil {
			return fmt.Errorf("pod %s: %w", p.spec.Name, err)
		}
	}
	for _, p := range starting {
		if err := w.awaitReadiness(p, true); err != nil {
			return err
		}
	}
	return nil
}

// awaitRunning waits until a container of the pod has been started, and returns the pod as it then is.
func (w *world) awaitRunning(namespace, name string) (pod *corev1.Pod, err error) {
	err = w.recorder.await(func() error {
		if pod = one[corev1.Pod](w.recorder, "Pod", namespace, name); pod == nil {
			return fmt.Errorf("the pod %s is gone", name)
		}
		if len(containersOf(pod)) > 0 && len(pod.Status.PodIPs) > 0 {
			return nil
		}
		cause := pod.Status.Message
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			switch waiting := status.State.Waiting; {
			case waiting == nil:
			case strings.Contains(waiting.Reason, "Image"):
				return fmt.Errorf("the container %s of %s has no image: %s", status.Name, name, waiting.Message)
			default: // the kubelet will try again
				cause = cmp.Or(cause, waiting.Message)
			}
		}
		for _, condition := range pod.Status.Conditions {
			cause = cmp.Or(cause, condition.Message)
		}
		if pod.Status.Phase == corev1.PodFailed {
			return fmt.Errorf("the pod %s has failed: %s", name, cause)
		}
		return pending("waits for the pod %s to run: %s", name, cause)
	})
	return pod, err
}

func podAddresses(pod *corev1.Pod) (addrs []netip.Addr) {
	for _, ip := range pod.Status.PodIPs {
		if addr, err := netip.ParseAddr(ip.IP); err == nil {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// namespaceOf takes in the network namespace of a pod that runs.
func (w *world) namespaceOf(object *corev1.Pod, m *machine) (*network.Host, error) {
	if object.Spec.HostNetwork {
		return m.net, nil
	}
	addrs, processes := podAddresses(object), processesOf(containersOf(object)...)
	switch {
	case len(addrs) < w.network.Families:
		return nil, fmt.Errorf("its network gave it %v, but the scenario needs both families", addrs)
	case len(processes) == 0:
		return nil, errors.New("its container has ended, or does not run on this machine")
	}
	return w.extension.AddPod(m.net, processes[0].Namespace("net"), addrs[:w.network.Families])
}

func (w *world) enter(p *pod) error {
	object, err := w.awaitRunning(p.spec.In(), p.spec.Name)
	if err != nil {
		return err
	}
	p.containers = containersOf(object)
	ns, err := w.namespaceOf(object, p.machine)
	if err == nil && p.spec.MTU > 0 {
		err = ns.Narrow(p.spec.MTU)
	}
	if err != nil {
		return err
	}
	p.host = w.addHost(history.Host{Name: p.spec.Name, Kind: history.Pod, Node: p.spec.Node}, ns)
	if n := w.nodes[p.spec.Node]; p.spec.HostNetwork {
		p.sockets, n.counted, p.counted = n.sockets, true, false
	}
	if p.backend, err = w.probes.Engine.Serve(p.sockets, p.Name, p.Addrs, w.listeners.Of(p.spec)); err != nil {
		return err
	}
	return w.setReadiness(p, true)
}

// setReadiness makes the pod pass or fail its probe, if it has one.
func (w *world) setReadiness(p *pod, ready bool) (err error) {
	switch {
	case !p.probed || ready == (p.readiness != nil):
		return nil
	case !ready:
		err, p.readiness = p.readiness.Close(), nil
		return err
	}
	return w.network.In(p.net, func() error {
		listener, err := net.Listen("tcp", fmt.Sprint(":", readinessPort))
		if err != nil {
			return err
		}
		p.readiness = listener
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				_ = conn.Close()
			}
		}()
		return nil
	})
}

func isReady(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (w *world) awaitReadiness(p *pod, ready bool) error {
	return w.recorder.await(func() error {
		if isReady(w.podObject(p)) != ready {
			return pending("waits for the kubelet to probe the pod %s", p.Name)
		}
		return nil
	})
}

// label writes the pod's own labels and its selectors, and takes away any other.
func (w *world) label(p *pod) error {
	labels := fields{}
	for key := range w.podObject(p).Labels {
		labels[key] = nil
	}
	for key, value := range p.spec.Labels {
		labels[key] = value
	}
	for key := range p.selectors {
		labels[key] = "true"
	}
	return w.write(http.MethodPatch, podPath(p.spec.In(), p.Name), fields{"metadata": fields{"labels": labels}})
}

// erase takes the pod from the API at once.
func (w *world) erase(p *pod) error {
	p.erased = true
	if err := w.deletePod(p.spec.In(), p.Name, new(int64(0))); err != nil {
		return err
	}
	return w.recorder.await(func() error {
		if w.podObject(p) != nil {
			return pending("has the pod %s", p.Name)
		}
		return nil
	})
}

// forget erases a pod whose sockets and link stay, so that traffic left over is seen.
func (w *world) forget(p *pod) error {
	if !p.spec.HostNetwork && !p.erased {
		if err := p.net.Keep(); err != nil {
			return err
		}
	}
	return w.erase(p)
}

func (w *world) killPod(p *pod) error {
	p.backend.Close()
	err := w.noteDrops(p.host)
	if p.counted, p.gone = false, true; !p.spec.HostNetwork {
		p.sockets.Close()
		err = errors.Join(err, w.network.Remove(p.net))
	}
	err = errors.Join(err, w.erase(p))
	signal(processesOf(p.containers...), syscall.SIGKILL)
	return err
}

// removeNode cuts the node off and then its power, so that its pods vanish without a word.
func (w *world) removeNode(n *node) error {
	err := errors.Join(w.partition(n.machine, true), w.noteDrops(n.host))
	for _, name := range slices.Sorted(maps.Keys(w.pods)) {
		if p := w.pods[name]; p.machine == n.machine && !p.gone {
			err = errors.Join(err, w.killPod(p))
		}
	}
	n.counted, n.gone, n.machine.stopped = false, true, true
	return errors.Join(err, w.site.Stop(n.machine.name), w.unregister(n.machine))
}

func (w *world) partition(m *machine, cut bool) error {
	m.cut = cut
	return w.extension.Partition(m.net, cut)
}
