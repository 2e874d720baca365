package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/traffic"
	"github.com/throughline/throughline/conformance/internal/traffic/frames"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim"
	"github.com/throughline/throughline/sim/wire"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
)

// lookEvery spaces the looks at compact maps. A run that has outgrown its maps would otherwise go on to every deadline, for nothing.
const lookEvery = 250 * time.Millisecond

var errOutgrown = errors.New("a compact map is full")

// began is when every simulated run begins.
func began() time.Time { return new(sim.Clock).Time() }

// world is the tier's runner.World. Only one thing in it runs at a time.
type world struct {
	ctx    context.Context
	job    *runner.Job
	clock  *sim.Clock
	random *rand.Rand
	// failure is the first of the testbed's own.
	failure error

	pool  *pool
	model model
	// lookAtMaps is when to see next whether a compact map has been full.
	lookAtMaps time.Duration

	network *wire.Network
	// families is 1 for IPv4 alone, or 2 with IPv6.
	families  int
	outsiders int
	listeners objects.Listeners
	hosts     map[string]*host
	nodes     map[string]*node
	// components has the agents and the controllers, by host.
	components map[string]*component
	cloud      *cloud
	probes     *traffic.Engine

	api    *api
	book   *objects.Book
	writer *objects.Writer

	recorded history.History
	// history is the runner's, once it has finished.
	history *history.History
	// step is the index of the timeline's present step, or -1, and gaps has the interruptions that each had room for.
	step    int
	gaps    [][]timeline.Interrupt
	starved time.Duration
}

func newWorld(ctx context.Context, job *runner.Job, pool *pool, compact bool) *world {
	w := &world{
		ctx: ctx, job: job, clock: &sim.Clock{}, random: rand.New(rand.NewPCG(job.Seed, 0)), pool: pool, model: model{compact: compact, policy: job.Timeline.Runs(timeline.PolicyController)},
		families: 1, listeners: objects.NewListeners(&job.Timeline), book: objects.NewBook(),
		hosts: map[string]*host{}, nodes: map[string]*node{}, components: map[string]*component{}, step: -1,
	}
	if slices.Contains(job.Timeline.Needs(), timeline.FeatureIPv6) {
		w.families = 2
	}
	w.network, w.probes = wire.New(w.clock, job.Seed), frames.NewEngine(w.clock, job.Seed)
	return w
}

func (w *world) play(begin func(int, string)) error {
	if err := w.build(); err != nil {
		return err
	}
	w.job.Sparse = true
	w.history = runner.Run(w.job, w, func(step int, text string) {
		w.endStep()
		w.step = step - 1
		begin(step, text)
	})
	w.endStep()
	return nil
}

func (w *world) build() (err error) {
	t := &w.job.Timeline
	// Machines are made for the first build, as pinned maps keep their size.
	settings, err := settingsOf(w.job.Builds[w.job.First])
	if err != nil {
		return err
	}
	w.model.sizes = settings.Sizes()
	w.api = &api{w: w, objects: map[string]map[string]*version{}}
	w.api.Server, err = kubeapi.New(kubeapi.Options{ServiceCIDRs: network.ClusterIPs[:w.families], Now: w.wallClock, OnChange: w.api.changed})
	if err != nil {
		return err
	}
	w.writer = objects.NewWriter(w.book, w.api)
	if err := w.writer.Define(t); err != nil {
		return err
	}
	for i, name := range t.Nodes {
		if err := w.addNode(name, i+1); err != nil {
			return fmt.Errorf("node %s: %w", name, err)
		}
	}
	if err := w.addCloud(); err != nil {
		return fmt.Errorf("the cloud: %w", err)
	}
	for _, o := range t.Outside {
		w.addOutside(o.Name, o.Via)
	}
	return w.addControllers()
}

// outgrown reports whether a map was too small only because it was compact.
func (w *world) outgrown() (bool, error) {
	for _, n := range w.nodes {
		if outgrown, err := n.outgrown(w.model); outgrown || err != nil {
			return outgrown, err
		}
	}
	return false, nil
}

func (w *world) close() (err error) {
	for _, s := range w.components {
		s.end(nil)
	}
	for _, n := range w.nodes {
		err = errors.Join(err, w.pool.putMachine(n.machine, w.model))
	}
	return errors.Join(err, w.cloud.close())
}

func (w *world) fail(err error) { w.failure = cmp.Or(w.failure, err) }

// between returns a seeded duration.
func (w *world) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)))
}

func (w *world) Now() history.Time      { return w.clock.Stamp() }
func (w *world) wallClock() time.Time   { return w.clock.Time() }
func (w *world) Sleep(d time.Duration)  { w.clock.Advance(d) }
func (w *world) Starved() time.Duration { return w.starved }

func (w *world) Record(h *history.History) error {
	w.cloud.record(h)
	if now := w.clock.Now(); w.model.compact && now >= w.lookAtMaps {
		w.lookAtMaps = now + lookEvery
		outgrown, err := w.outgrown()
		if w.fail(err); outgrown {
			w.fail(errOutgrown)
		}
	}
	h.Began, h.Hosts, h.Objects = began(), w.recorded.Hosts, w.recorded.Objects
	for i, p := range w.recorded.Processes {
		if i == len(h.Processes) {
			h.Processes = append(h.Processes, p)
		} else if h.Processes[i].End == history.Never {
			h.Processes[i] = p
		}
	}
	return cmp.Or(w.failure, w.probes.Err(), w.ctx.Err())
}

func (w *world) Open(spec timeline.Flow) (runner.Traffic, error) {
	from := w.hosts[spec.From]
	record, err := w.book.Flow(spec, from.Host)
	if err != nil {
		return nil, err
	}
	return w.probes.Open(frames.Host{Host: from.net}, record), nil
}

func (w *world) Do(a timeline.Action) error {
	switch {
	case a.OfCloud():
		return w.cloud.do(a)
	case a.AddPod != nil:
		return w.addPod(*a.AddPod)
	case a.LabelPod != nil:
		pod := w.hosts[a.LabelPod.Pod]
		pod.spec.Labels = a.LabelPod.Labels
		return w.writer.Apply(w.book.Pod(pod.spec))
	case a.ClosePod != "":
		w.hosts[a.ClosePod].backend.Close()
	case a.DeletePod != "":
		return w.deletePod(w.hosts[a.DeletePod])
	case a.KillPod != "":
		return w.killPod(w.hosts[a.KillPod])
	case a.RemoveNode != "":
		return w.removeNode(w.nodes[a.RemoveNode])
	case a.Partition != nil:
		w.nodes[a.Partition.Node].net.Cut = a.Partition.On
	case a.Interrupt != nil:
		w.components[a.Interrupt.Node].arm(a.Interrupt, w.job.Timeline.Steps[w.step].Do)
	case a.Outage != nil:
		w.components[a.Outage.Node].client.setDown(a.Outage.On)
	case a.HoldEvents != nil:
		w.components[a.HoldEvents.Node].client.hold(a.HoldEvents)
	case a.ReleaseEvents != nil:
		w.components[a.ReleaseEvents.Node].client.release(a.ReleaseEvents)
	case a.Relist != nil:
		w.components[a.Relist.Node].client.relist(a.Relist.Resource)
	default:
		return w.writer.Do(a)
	}
	return nil
}

func (w *world) Inspect(node, query string) (string, error) {
	n := w.nodes[node]
	if n.tick(); query == "policies" && n.policy != nil {
		return n.policy.Describe()
	}
	return n.proxy.Inspect(query)
}

func (w *world) evidence(wanted runner.Wanted) runner.Files {
	files := runner.Files{}
	for name, s := range w.components {
		files["target-"+name+".log"] = s.log.Bytes()
	}
	for name := range w.nodes {
		if !wanted.State {
			break
		}
		state, err := w.Inspect(name, "services")
		if err != nil {
			state = err.Error()
		}
		files["state-"+name+"-after.txt"] = []byte(state)
	}
	return files
}
