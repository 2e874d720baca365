package kind

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic/sockets"
	"github.com/throughline/throughline/internal/awake"
	"github.com/throughline/throughline/scenarios/timeline"
	cluster "github.com/throughline/throughline/topology/kind"
	"github.com/throughline/throughline/topology/kubeclient"
	"github.com/throughline/throughline/topology/network"
)

// world is the tier's runner.World.
type world struct {
	job   *runner.Job
	site  *cluster.Site
	began time.Time

	client   *kubeclient.Client
	recorder *recorder
	doorway  *doorway
	book     *objects.Book
	writer   *objects.Writer
	// applied has the objects that the scenario wrote, and defined the kinds of its custom resources.
	applied map[timeline.ObjectRef]bool
	defined map[string]bool

	network   *network.Network
	extension *network.Extension
	probes    *sockets.Loop
	listeners objects.Listeners
	cloud     *live.Cloud

	machines    []*machine
	hosts       map[string]*host
	nodes       map[string]*node
	controllers []controller
	pods        map[string]*pod
	// starting has the pods that were added and not yet waited for.
	starting []*pod
	// deferred has the actions that wait for each late node.
	deferred map[string][]timeline.Action

	selection *selection
	// writes counts the actions on the timeline's Services and slices. SliceOwners has each slice's Service.
	writes      int
	sliceOwners map[string]string

	pacer  *pacer
	target installation
	// revision is the hash of the target's pods that are up to date.
	revision string

	recordedHosts []history.Host
	processes     []history.Process
	drops         []string
	dumps         runner.Files
}

// host is a node, a pod or an outside host.
type host struct {
	history.Host
	net     *network.Host
	sockets *sockets.Host
	// counted means that only probes can overflow its sockets.
	counted, gone bool
}

func newWorld(site *cluster.Site, job *runner.Job) (w *world, err error) {
	t := &job.Timeline
	w = &world{
		job: job, site: site, began: awake.Now(), book: objects.NewBook(), listeners: objects.NewListeners(t), selection: newSelection(t),
		hosts: map[string]*host{}, nodes: map[string]*node{}, pods: map[string]*pod{}, sliceOwners: map[string]string{},
		deferred: map[string][]timeline.Action{}, dumps: runner.Files{}, applied: map[timeline.ObjectRef]bool{}, defined: map[string]bool{},
	}
	w.writer = objects.NewWriter(w.book, scenarioAPI{w})
	if w.target.workload, err = targetWorkload(job); err != nil {
		return nil, err
	}
	w.pacer = &pacer{target: w.target.workload, paced: []workload{w.target.workload}}
	if w.network, err = network.New(slices.Contains(t.Needs(), timeline.FeatureIPv6)); err != nil {
		return nil, err
	}
	w.extension = w.network.Extend()
	if w.probes, err = sockets.Start(w.Now, job.Seed); err != nil {
		return nil, err
	}
	for _, stage := range []func() error{
		w.connect, w.addNodes, w.addCloud, w.addOutside, w.addControllers, w.extension.Announce,
		w.configure, w.startPacer, func() error { return w.writer.Define(t) }, w.deployControllers, w.startNetwork,
	} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// connect starts to record the API's objects, and readies the cluster's nodes.
func (w *world) connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", w.site.Kubeconfig())
	if err != nil {
		return err
	}
	// The nodes are on a bridge of this machine.
	config.Proxy = http.ProxyURL(nil)
	if w.client, err = kubeclient.New(config); err != nil {
		return err
	}
	places, _ := place(&w.job.Timeline, len(w.site.Nodes)) // the tier has looked
	names := map[string]string{}
	for name, i := range places {
		names[w.site.Nodes[i]] = name
	}
	var foreign []string
	if w.target.namespace != timeline.Namespace {
		foreign = append(foreign, w.target.namespace)
	}
	w.recorder = newRecorder(w.Now, names, foreign...)
	for _, kind := range [][2]string{{"v1", "Node"}, {"v1", "Namespace"}, {"v1", "Pod"}, {"v1", "Service"}, {"discovery.k8s.io/v1", "EndpointSlice"}} {
		if err := w.recorder.watch(w.client, kind[0], kind[1]); err != nil {
			return err
		}
	}
	if err := w.addMachines(); err != nil {
		return err
	}
	w.doorway, err = newDoorway(config, w.controlPlane())
	return err
}

func (w *world) addNodes() (err error) {
	for _, m := range w.machines {
		name := w.recorder.names[m.name]
		if name == "" {
			continue
		}
		n := &node{name: name, machine: m, workload: w.target.workload, folder: nodeFolder}
		if !w.job.Timeline.IsLate(name) {
			n.starts = []string{""}
		}
		for a := range w.job.Timeline.Actions() {
			if a.Start != nil && a.Start.Node == name {
				n.starts = append(n.starts, a.Start.Build)
			}
		}
		n.host = w.addHost(history.Host{Name: name, Kind: history.Node, Node: name, Secondary: m.net.Secondary}, m.net)
		w.book.AddHost(history.Host{Name: m.name, Addrs: m.net.Addrs, Secondary: m.net.Secondary})
		w.nodes[name], n.counted = n, false
		if n.gate, err = w.openGate(m, fmt.Sprint("127.0.0.1:", gatePort)); err != nil {
			return err
		}
		if n.tap, err = w.network.Tap(m.net); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) addOutside() error {
	for _, o := range w.job.Timeline.Outside {
		ns, err := w.network.AddOutside(w.gateway(o))
		if err != nil {
			return fmt.Errorf("outside host %s: %w", o.Name, err)
		}
		w.addHost(history.Host{Name: o.Name, Kind: history.Outside, Node: o.Via}, ns)
	}
	return nil
}

func (w *world) addControllers() error {
	for _, c := range w.job.Timeline.Controllers {
		if err := w.addController(c.Host(), string(c)+".yaml"); err != nil {
			return fmt.Errorf("the %s controller: %w", c, err)
		}
	}
	return nil
}

// startNetwork waits until the nodes can take pods. A target that is their network has to start for that.
func (w *world) startNetwork() error {
	for _, m := range w.machines {
		n := w.nodes[w.recorder.names[m.name]]
		if !w.targetIsNetwork() {
			break
		}
		if n == nil {
			// It may bear the target's other pods, or a controller.
			n = &node{name: m.name, machine: m, workload: w.target.workload, folder: nodeFolder, gate: &gate{}}
		}
		if err := w.release(n, w.job.First); err != nil {
			return err
		}
		if err := w.awaitStarted(n); err != nil {
			return err
		}
	}
	return w.onEach(func(m *machine) error {
		if m.silent {
			return nil
		}
		return w.awaitReady(m)
	})
}

func (w *world) addHost(record history.Host, ns *network.Host) *host {
	record.Addrs = ns.Addrs
	h := &host{Host: record, net: ns, counted: true, sockets: w.probes.Host(sockets.Namespace{Index: ns.Index, Do: func(f func() error) error { return w.network.In(ns, f) }})}
	w.hosts[h.Name], w.recordedHosts = h, append(w.recordedHosts, record)
	// The book writes objects, which need the node's real name.
	if n := w.nodes[record.Node]; record.Kind == history.Pod {
		record.Node = n.machine.name
	}
	w.book.AddHost(record)
	return h
}

func (w *world) Now() history.Time     { return time.Since(w.began) }
func (w *world) Sleep(d time.Duration) { time.Sleep(d) }

// settle ends the action at hand.
func (w *world) settle() error {
	defer w.recorder.end()
	return w.awaitPods()
}

func (w *world) Record(h *history.History) error {
	if err := w.settle(); err != nil {
		return err
	}
	for _, n := range w.nodes {
		w.noteExit(n)
	}
	for i, p := range w.processes {
		if i == len(h.Processes) {
			h.Processes = append(h.Processes, p)
		} else if h.Processes[i].End == history.Never {
			h.Processes[i] = p
		}
	}
	err := w.advanceCloud(h)
	objects, failed := w.recorder.history()
	h.Began, h.Hosts, h.Objects, h.Pauses = w.began, w.recordedHosts, objects, live.Pauses(w.began)
	return cmp.Or(err, failed, w.probes.Engine.Err())
}

// conclude adds what is only worth asking at the end.
func (w *world) conclude(h *history.History) (err error) {
	for _, name := range slices.Sorted(maps.Keys(w.hosts)) {
		err = errors.Join(err, w.noteDrops(w.hosts[name]))
	}
	h.Drops, h.Unserved = w.drops, w.doorway.unserved()
	return err
}

func (w *world) noteDrops(h *host) error {
	if !h.counted {
		return nil
	}
	drops, err := w.network.Drops(h.net)
	for _, drop := range drops {
		w.drops = append(w.drops, drop+" in "+h.Name)
	}
	return err
}
