package netns

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/sockets"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// world is the tier's runner.World.
type world struct {
	job     *runner.Job
	box     *sandbox.Box
	began   time.Time
	network *network.Network
	api     api
	book    *objects.Book
	probes  *sockets.Loop
	cloud   *cloud

	writer    *objects.Writer
	listeners objects.Listeners

	hosts   map[string]*host
	nodes   map[string]*node
	drops   []string
	starved time.Duration
	// dumps are the states that have been written down.
	dumps runner.Files

	// mu guards what is recorded from other goroutines.
	mu       sync.Mutex
	recorded history.History
}

// host is a node, a pod or an outside host.
type host struct {
	history.Host
	net     *network.Host
	sockets *sockets.Host
	gone    bool
	// For pods.
	spec    timeline.Pod
	backend *traffic.Backend
	deleted bool
}

func newWorld(box *sandbox.Box, job *runner.Job) (*world, error) {
	t := &job.Timeline
	w := &world{
		job: job, box: box, began: awake.Now(), book: objects.NewBook(), listeners: objects.NewListeners(t),
		hosts: map[string]*host{}, nodes: map[string]*node{}, dumps: runner.Files{},
	}
	var err error
	if w.network, err = network.New(slices.Contains(t.Needs(), timeline.FeatureIPv6)); err != nil {
		return nil, err
	}
	if w.api, err = w.openAPI(); err != nil {
		return nil, err
	}
	w.writer = objects.NewWriter(w.book, w.api)
	if err := w.writer.Define(t); err != nil {
		return nil, err
	}
	if w.probes, err = sockets.Start(w.Now, job.Seed); err != nil {
		return nil, err
	}
	for _, name := range t.Nodes {
		if err := w.addNode(name); err != nil {
			return nil, fmt.Errorf("node %s: %w", name, err)
		}
	}
	if err := w.addCloud(); err != nil {
		return nil, err
	}
	for _, o := range t.Outside {
		if err := w.addOutside(o); err != nil {
			return nil, fmt.Errorf("outside host %s: %w", o.Name, err)
		}
	}
	for _, c := range t.Controllers {
		if err := w.addControllerHost(c); err != nil {
			return nil, fmt.Errorf("the %s controller: %w", c, err)
		}
	}
	return w, nil
}

func (w *world) Now() history.Time     { return time.Since(w.began) }
func (w *world) Sleep(d time.Duration) { time.Sleep(d) }

func (w *world) Record(h *history.History) error {
	if err := w.advanceCloud(h); err != nil {
		return err
	}
	h.Pauses = live.Pauses(w.began)
	w.mu.Lock()
	h.Began, h.Hosts, h.Objects = w.began, w.recorded.Hosts, w.recorded.Objects
	for i, p := range w.recorded.Processes {
		if i == len(h.Processes) {
			h.Processes = append(h.Processes, p)
		} else if h.Processes[i].End == history.Never {
			h.Processes[i] = p
		}
	}
	w.mu.Unlock()
	return w.probes.Engine.Err()
}

// conclude adds what is only worth asking at the end.
func (w *world) conclude(h *history.History) error {
	for _, name := range slices.Sorted(maps.Keys(w.hosts)) {
		if err := w.noteDrops(w.hosts[name]); err != nil {
			return err
		}
	}
	h.Drops, h.Unserved = w.drops, w.api.Unserved()
	return nil
}

func (w *world) noteDrops(h *host) error {
	// A node's counters also count the target's own sockets, so they matter only where probes use the node.
	if h.gone || h.spec.HostNetwork || h.Kind == history.Node && !w.nodes[h.Name].probed {
		return nil
	}
	drops, err := w.network.Drops(h.net)
	for _, drop := range drops {
		w.drops = append(w.drops, drop+" in "+h.Name)
	}
	return err
}

// addHost records a host whose sockets are opened on the given thread.
func (w *world) addHost(record history.Host, ns *network.Host, thread *sandbox.Thread) *host {
	record.Addrs = ns.Addrs
	h := &host{Host: record, net: ns, sockets: w.probes.Host(sockets.Namespace{Index: ns.Index, Do: func(f func() error) error {
		return thread.Do(func() error {
			if err := ns.Enter(); err != nil {
				return err
			}
			return f()
		})
	}})}
	w.hosts[h.Name] = h
	w.book.AddHost(record)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorded.Hosts = append(w.recorded.Hosts, record)
	return h
}

func (w *world) addOutside(o timeline.Outside) error {
	ns, err := w.network.AddOutside(w.gateway(o))
	if err != nil {
		return err
	}
	// Its thread is in no node's cgroup, where a socket hook would hide the way in.
	thread, err := sandbox.NewThread(ns.Enter)
	if err == nil {
		w.addHost(history.Host{Name: o.Name, Kind: history.Outside, Node: o.Via}, ns, thread)
	}
	return err
}

func (w *world) Open(f timeline.Flow) (runner.Traffic, error) {
	from := w.hosts[f.From]
	record, err := w.book.Flow(f, from.Host)
	if err != nil {
		return nil, err
	}
	if from.Kind == history.Node {
		w.nodes[from.Name].probed = true
	}
	return w.probes.Engine.Open(from.sockets.Via(w.nextHop(from, f.To)), record), nil
}

func (w *world) nextHop(from *host, to timeline.Destination) net.HardwareAddr {
	if from.Kind == history.Outside && to.Node != "" {
		return w.nodes[to.Node].net.MAC
	}
	return from.net.NextHop
}

func (w *world) Do(a timeline.Action) error {
	switch {
	case a.OfCloud():
		return w.onCloud(a)
	case a.AddPod != nil:
		return w.addPod(*a.AddPod)
	case a.LabelPod != nil:
		return w.labelPod(*a.LabelPod)
	case a.ClosePod != "":
		w.hosts[a.ClosePod].backend.Close()
		return nil
	case a.DeletePod != "":
		return w.deletePod(w.hosts[a.DeletePod])
	case a.KillPod != "":
		return w.killPod(w.hosts[a.KillPod])
	case a.RemoveNode != "":
		return w.removeNode(w.nodes[a.RemoveNode])
	case a.Partition != nil:
		return w.network.Partition(w.nodes[a.Partition.Node].net, a.Partition.On)
	case live.GatedNode(a) != "":
		live.Disturb(w.nodes[live.GatedNode(a)].gate, a)
		return nil
	}
	return w.writer.Do(a)
}
