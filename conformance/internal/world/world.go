// Package world carries out a timeline's actions, keeps its pods, Nodes and cloud, and records them, in the same way on
// every tier. A tier is only a [Substrate] beneath it.
package world

import (
	"crypto/sha256"
	"fmt"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// World is the one runner.World.
type World struct {
	Clock
	job       *runner.Job
	substrate Substrate
	cluster   Cluster
	recorder  *Recorder
	writer    *objects.Writer

	hosts     *hosts
	nodes     *nodes
	pods      *pods
	processes *processes
	gateways  gateways
	// cloud is nil for a timeline without one.
	cloud *cloud

	// step is the index of the history's present step.
	step  int
	dumps runner.Files
}

// New builds the timeline's nodes, cloud, outside hosts and places for controllers on a substrate that has none.
// CopyLog, unless it is nil, is given the output of each log as it comes.
func New(job *runner.Job, s Substrate, copyLog func(file string, output []byte)) (*World, error) {
	w := &World{Clock: s, job: job, substrate: s, recorder: &Recorder{now: s.Now, action: history.Never}, hosts: newHosts(), dumps: runner.Files{}}
	var err error
	if w.cluster, err = s.Connect(w.recorder); err != nil {
		return nil, err
	}
	w.writer = objects.NewWriter(w.hosts.book, w.cluster)
	w.writer.Controller = w.cluster.SliceController()
	w.processes = &processes{job: job, clock: s, api: w.cluster, installed: map[[sha256.Size]byte]bool{}, hosts: w.hosts, copyLog: copyLog}
	w.gateways = newGateways(job, w.recorder)
	w.nodes = &nodes{cluster: w.cluster, hosts: w.hosts, changing: w.processes.nodeChanged, byName: map[string]*node{}}
	w.pods = &pods{
		cluster: w.cluster, hosts: w.hosts, nodes: w.nodes, listeners: objects.NewListeners(&job.Timeline),
		writer: w.writer, processes: w.processes, hasPlugins: job.Builds[job.First].CNI() != nil, byName: map[string]*pod{},
	}
	if err := w.build(&job.Timeline); err != nil {
		return nil, err
	}
	return w, s.Boot()
}

func (w *World) build(t *timeline.Timeline) error {
	if err := w.writer.Define(t); err != nil {
		return err
	}
	for _, name := range t.Nodes {
		if err := w.addNode(name); err != nil {
			return fmt.Errorf("node %s: %w", name, err)
		}
	}
	if t.Cloud != nil {
		if err := w.addCloud(); err != nil {
			return fmt.Errorf("the cloud: %w", err)
		}
	}
	for _, o := range t.Outside {
		if err := w.addOutside(o); err != nil {
			return fmt.Errorf("outside host %s: %w", o.Name, err)
		}
	}
	if err := w.processes.addControllers(w.substrate); err != nil {
		return fmt.Errorf("a controller: %w", err)
	}
	return nil
}

func (w *World) addNode(name string) error {
	machine, err := w.substrate.AddNode(name)
	if err != nil {
		return err
	}
	if err := w.processes.addOnNode(machine, name); err != nil {
		return err
	}
	return w.nodes.add(name, machine, w.job.Timeline.IsLate(name))
}

func (w *World) addOutside(o timeline.Outside) error {
	var via Node
	if o.Via != "" {
		via = w.nodes.byName[o.Via].Node
	}
	host, err := w.substrate.AddOutside(o.Name, via)
	if err != nil {
		return err
	}
	w.hosts.add(history.Host{Name: o.Name, Kind: history.Outside, Node: o.Via}, host)
	w.hosts.probed[o.Name] = host
	return nil
}

// Play runs the job and returns its history. It calls begin as each step starts; step 0 is the target's first start.
func (w *World) Play(begin func(step int, text string)) *history.History {
	h := runner.Run(w.job, w, func(step int, text string) {
		w.step = step
		begin(step, text)
	})
	w.processes.measure(h)
	var err error
	h.Unserved = w.cluster.Unserved()
	if h.Drops, err = w.hosts.countAllDrops(); err != nil && h.Error == "" {
		h.Error = err.Error()
	}
	return h
}

// settle ends the action at hand.
func (w *World) settle() error {
	defer w.recorder.endAction()
	return w.pods.awaitStarting()
}

// Record implements runner.World. The cloud's time catches up only here, so the runner never sees a state that is half made.
func (w *World) Record(h *history.History) error {
	err := w.settle()
	if err == nil {
		err = w.processes.restartExited()
	}
	var balancers []history.Object
	if w.cloud != nil && err == nil {
		balancers, err = w.cloud.Record(h, w.Now())
	}
	w.processes.record(h)
	h.Began, h.Pauses, h.Hosts, h.Objects = w.Began(), w.Pauses(), w.hosts.records, w.recorder.objects(balancers...)
	if err != nil {
		return err
	}
	return w.substrate.Poll()
}

// Open implements runner.World.
func (w *World) Open(f timeline.Flow) (runner.Traffic, error) {
	if err := w.settle(); err != nil {
		return nil, err
	}
	if w.pods.isPending(f.From) || w.pods.isPending(f.To.Pod) {
		return nil, runner.ErrPodPending
	}
	from := w.hosts.senders[f.From]
	record, err := w.hosts.book.Flow(f, from.record)
	if err == nil && f.To.Via == timeline.Gateway && w.gateways.ownAddresses {
		record.Addr, err = w.gateways.reportedAddress(f.To)
	}
	if err != nil {
		return nil, err
	}
	var entry Node
	switch {
	case from.record.Kind == history.Node:
		w.hosts.probed[f.From] = from.Host
	case from.record.Kind == history.Outside && f.To.Node != "":
		entry = w.nodes.byName[f.To.Node].Node
	}
	return from.Open(record, entry), nil
}
