package world

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// pods takes pods through their lives, and keeps their Pod objects, as the kubelets would.
type pods struct {
	cluster   Cluster
	hosts     *hosts
	nodes     *nodes
	listeners objects.Listeners
	writer    *objects.Writer
	processes *processes
	// hasPlugins means that the target's network plugins set pods up.
	hasPlugins bool

	byName map[string]*pod
	// starting has those that were added and not yet waited for.
	starting []*pod
	// pending has those that wait for the plugins, in order.
	pending []*pod
}

type pod struct {
	Pod
	spec timeline.Pod
	// deleted means that it has no API object, and removed that it has no network either.
	deleted, removed bool
	// pluginError is the last one.
	pluginError error
}

func (ps *pods) add(spec timeline.Pod) error {
	config := PodConfig{Object: ps.hosts.book.PendingPod(spec), Ports: ps.listeners.Of(spec), MTU: spec.MTU}
	if spec.AddressOf != "" {
		config.AddressOf = ps.byName[spec.AddressOf].Pod
	}
	sandbox, err := ps.nodes.byName[spec.Node].AddPod(config)
	if err != nil {
		return fmt.Errorf("pod %s: %w", spec.Name, err)
	}
	p := &pod{Pod: sandbox, spec: spec}
	ps.byName[spec.Name], ps.starting = p, append(ps.starting, p)
	return nil
}

func (ps *pods) awaitStarting() error {
	starting := ps.starting
	ps.starting = nil
	for _, p := range starting {
		if err := ps.start(p); err != nil {
			return fmt.Errorf("pod %s: %w", p.spec.Name, err)
		}
	}
	return nil
}

// start gives plugins a Pod object to look at, and a first try if their agent can answer.
func (ps *pods) start(p *pod) error {
	if !ps.hasPlugins && ps.admitter(p) == nil || p.spec.HostNetwork {
		return ps.await(p)
	}
	ps.pending = append(ps.pending, p)
	if err := ps.cluster.PutPod(ps.hosts.book.Pod(p.spec)); err != nil || ps.hasPlugins && !ps.processes.pluginsWork(p.spec.Node) {
		return err
	}
	return ps.tryPlugins(p)
}

// admitter returns the process that must be asked whether the pod may start, or nil.
func (ps *pods) admitter(p *pod) *process {
	if _, can := p.Pod.(Admissible); !can || ps.hasPlugins || p.spec.HostNetwork {
		return nil
	}
	return ps.processes.withPlugins(p.spec.Node)
}

func (ps *pods) tryPlugins(p *pod) error {
	err := ps.await(p)
	if errors.Is(err, runner.ErrPodPending) {
		p.pluginError = err
		return nil
	}
	ps.pending = slices.DeleteFunc(ps.pending, func(other *pod) bool { return other == p })
	if err != nil {
		return err
	}
	return ps.writer.List(p.spec.Name)
}

func (ps *pods) isPending(name string) bool { return slices.Contains(ps.pending, ps.byName[name]) }

// IsPending implements runner.World.
func (w *World) IsPending(pod string) bool { return w.pods.isPending(pod) }

// PodsPending implements runner.World.
func (w *World) PodsPending() (bool, error) {
	err := w.pods.awaitStarting()
	return slices.ContainsFunc(w.pods.pending, func(p *pod) bool { return !p.deleted }), err
}

// StartPods implements runner.World.
func (w *World) StartPods(nodes []string) (*history.PendingPod, error) {
	if err := w.settle(); err != nil {
		return nil, err
	}
	for _, p := range slices.Clone(w.pods.pending) {
		if p.deleted || !slices.Contains(nodes, p.spec.Node) {
			continue
		}
		if err := w.pods.tryPlugins(p); err != nil {
			return nil, fmt.Errorf("pod %s: %w", p.spec.Name, err)
		}
		if w.pods.isPending(p.spec.Name) {
			return &history.PendingPod{Name: p.spec.Name, Node: p.spec.Node, Component: w.processes.withPlugins(p.spec.Node).component.Name, At: w.Now(), Error: p.pluginError.Error()}, nil
		}
	}
	return nil, nil
}

func (ps *pods) await(p *pod) error {
	if admissible, can := p.Pod.(Admissible); can && ps.admitter(p) != nil {
		if err := admissible.Admit(ps.admitter(p).Process); err != nil {
			return err
		}
	}
	if err := p.Await(); err != nil {
		return err
	}
	ps.hosts.add(history.Host{Name: p.spec.Name, Kind: history.Pod, Node: p.spec.Node}, p.Pod)
	if p.spec.HostNetwork {
		ps.hosts.probed[p.spec.Node] = ps.nodes.byName[p.spec.Node]
	} else {
		ps.hosts.probed[p.spec.Name] = p
	}
	if err := ps.cluster.PutPod(ps.hosts.book.Pod(p.spec)); err != nil {
		return err
	}
	return ps.processes.podStarted(p)
}

func (ps *pods) label(l timeline.PodLabels) error {
	p := ps.byName[l.Pod]
	p.spec.Labels = l.Labels
	return ps.cluster.PutPod(ps.hosts.book.Pod(p.spec))
}

// delete leaves the pod listening, on whatever its network plugins leave of its link.
func (ps *pods) delete(p *pod) error {
	if plugged, is := p.Pod.(Plugged); is {
		plugged.Unplug()
	}
	return ps.deleteObject(p)
}

func (ps *pods) deleteObject(p *pod) error {
	if p.deleted {
		return nil
	}
	p.deleted = true
	return ps.cluster.Delete("v1", "Pod", p.spec.In(), p.spec.Name)
}

// kill takes the link before the object, as a kubelet does.
func (ps *pods) kill(p *pod) error {
	p.Close()
	p.removed = true
	return errors.Join(ps.hosts.countDrops(p.spec.Name), p.Remove(), ps.deleteObject(p))
}

func (ps *pods) killAll(node string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(ps.byName)) {
		if p := ps.byName[name]; p.spec.Node == node && !p.removed {
			err = errors.Join(err, ps.kill(p))
		}
	}
	return err
}
