package kind

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/dynamic"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/world"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// readinessPort is above every port that probes use.
	readinessPort = 61999
	// podGrace keeps a pod terminating for as long as its scenario likes.
	podGrace = 24 * 60 * 60
)

// pods is the timeline's.
type pods struct {
	api       *api
	selection *selection
	byName    map[string]*pod
}

// pod implements world.Pod. Its container only sleeps: the world holds its sockets.
type pod struct {
	// Host is nil until it runs.
	*live.Host
	*traffic.Backend
	api     *api
	machine *machine
	config  world.PodConfig
	object  *corev1.Pod
	// containers is empty until it runs.
	containers []container
	// selectors has the labels by which Services select it.
	selectors map[string]bool
	// readiness answers the kubelet's probe, while the pod is to pass it.
	readiness                     net.Listener
	probed                        bool
	terminating, deleted, removed bool
	// refused means that a network plugin has kept it from starting.
	refused bool
}

func (ps *pods) add(m *machine, config world.PodConfig) (*pod, error) {
	object := config.Object
	p := &pod{api: ps.api, machine: m, config: config, object: object, selectors: map[string]bool{}, probed: ps.selection.probed(object.Name)}
	ps.byName[object.Name] = p
	object.Spec.NodeName, object.Spec.Tolerations = m.name, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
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
	for _, port := range ps.selection.portsOf(object.Name) {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: port.Name, Protocol: corev1.Protocol(port.Protocol), ContainerPort: int32(port.Port)})
	}
	// A new namespace gets its account a moment later, and no pod is admitted before.
	account := fields{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": fields{"name": "default", "namespace": object.Namespace}}
	if err := ps.api.create(account); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	return p, ps.api.create(object)
}

func (p *pod) ref() timeline.ObjectRef { return podRef(p.object.Namespace, p.object.Name) }
func (p *pod) present() *corev1.Pod {
	return one[corev1.Pod](p.api.cache, "Pod", p.object.Namespace, p.object.Name)
}
func (p *pod) hasLink() bool { return p.Host != nil && !p.object.Spec.HostNetwork }
func (*pod) Device() string  { return "" }

func (p *pod) Close() {
	if p.Backend != nil {
		p.Backend.Close()
	}
}

func (p *pod) Await() error {
	running, err := p.api.awaitRunning(p.object.Namespace, p.object.Name)
	if err != nil {
		return err
	}
	p.containers, p.Host = containersOf(running), p.machine.Host
	if !running.Spec.HostNetwork {
		if p.Host, err = p.hostOf(running); err != nil {
			return err
		}
	}
	if p.Backend, err = p.Listen(p.object.Name, p.config.Ports); err != nil {
		return err
	}
	return p.setReadiness(true)
}

// hostOf takes in the network namespace of the pod that runs.
func (p *pod) hostOf(running *corev1.Pod) (*live.Host, error) {
	ms, addrs, processes := p.machine.machines, podAddresses(running), processesOf(p.containers...)
	switch {
	case len(addrs) < ms.network.Families:
		return nil, fmt.Errorf("its network gave it %v, but the scenario needs both families", addrs)
	case len(processes) == 0:
		return nil, errors.New("its container has ended, or does not run on this machine")
	}
	ns, err := ms.extension.AddPod(p.machine.Namespace, processes[0].Namespace("net"), addrs[:ms.network.Families])
	if err == nil && p.config.MTU > 0 {
		err = ns.Narrow(p.config.MTU)
	}
	if err != nil {
		return nil, err
	}
	return ms.hostOn(ns), nil
}

// setReadiness makes the pod pass or fail its probe, if it has one.
func (p *pod) setReadiness(ready bool) (err error) {
	switch {
	case !p.probed || ready == (p.readiness != nil):
		return nil
	case !ready:
		err, p.readiness = p.readiness.Close(), nil
		return err
	}
	return p.machine.machines.network.In(p.Namespace, func() error {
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

func (p *pod) awaitReadiness(ready bool) error {
	return p.api.await(func() error {
		if isReady(p.present()) != ready {
			return pending("waits for the kubelet to probe the pod %s", p.object.Name)
		}
		return nil
	})
}

// writeLabels writes the pod's own labels and its selectors, and takes away any other.
func (p *pod) writeLabels() error {
	labels := fields{}
	for key := range p.present().Labels {
		labels[key] = nil
	}
	for key, value := range p.object.Labels {
		labels[key] = value
	}
	for key := range p.selectors {
		labels[key] = "true"
	}
	return p.api.patch(p.ref(), fields{"metadata": fields{"labels": labels}})
}

// deleteObject takes the pod from the API at once. Unless it has been removed, its sockets and link stay, so that traffic left over is seen.
func (p *pod) deleteObject() error {
	if p.deleted {
		return nil
	}
	p.deleted = true
	if p.hasLink() && !p.removed {
		if err := p.Namespace.Keep(); err != nil {
			return err
		}
	}
	return p.api.remove(p.ref(), withGrace(0))
}

// Remove kills the container only once the object is gone, or the kubelet would start it again.
func (p *pod) Remove() (err error) {
	p.removed = true
	if p.hasLink() {
		err = p.Host.Remove()
	}
	err = errors.Join(err, p.deleteObject())
	signal(processesOf(p.containers...), syscall.SIGKILL)
	return err
}

// terminate deletes a pod with grace. From a cordoned node it is evicted, as a drain does.
func (p *pod) terminate() error {
	if node := p.machine.object(); node == nil || !node.Spec.Unschedulable {
		return p.api.delete(p.ref(), metav1.DeleteOptions{})
	}
	eviction := fields{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": fields{"name": p.object.Name, "namespace": p.object.Namespace}}
	_, err := p.api.do(p.ref(), func(ctx context.Context, pods dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return pods.Create(ctx, &unstructured.Unstructured{Object: eviction}, metav1.CreateOptions{}, "eviction")
	})
	return err
}
