package policy

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/throughline/throughline/datapath/internal/cni"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/internal/host"
	"github.com/throughline/throughline/datapath/policy/internal/filter"
)

// SweepInterval is the time between two sweeps of expired connections.
const SweepInterval = 5 * time.Second

// Options configure the live agent.
type Options struct {
	Node string
	// BPFFS has the proxy's pinned state, and Dir takes the files.
	BPFFS, Dir string
	// MaxFlows is the proxy's limit, by which the table of connections is sized.
	MaxFlows int
}

// Live is the agent on the machine that the process runs on.
type Live struct {
	*Agent
	filter *filter.Filter
	// admit is set once the loop exists.
	admit atomic.Pointer[func(context.Context, cni.Pod) error]
}

// Open adopts the state that the last agent left, whose programs go on serving. The caller must have opened the proxy's.
func Open(o Options, log *slog.Logger) (*Live, error) {
	f, err := filter.Open(o.BPFFS, filter.DefaultLimits(o.MaxFlows))
	if err != nil {
		return nil, err
	}
	agent, err := newAgent(o.Node, f, realDisk(o.Dir), log)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Live{Agent: agent, filter: f}, nil
}

// Run enforces until ctx ends, and then releases the state. The programs go on without it.
func (l *Live) Run(ctx context.Context, api *rest.Config) (err error) {
	defer func() { err = errors.Join(err, l.filter.Close()) }()
	client, err := reconcile.NewClient(api)
	if err != nil {
		return err
	}
	reconciler := reconcile.NewReconciler(l, client)
	controller := reconciler.Controller()
	controller.Upkeep, controller.UpkeepInterval = l.sweep, SweepInterval
	loop, err := reconcile.Start(ctx, api, controller)
	if err != nil {
		return err
	}
	if err := l.followRoutes(ctx, loop, reconciler); err != nil {
		return err
	}
	l.admit.Store(new(func(ctx context.Context, pod cni.Pod) error {
		return loop.Call(ctx, func() error {
			if err := l.readRoutes(reconciler); err != nil {
				return err
			}
			keys, err := l.Agent.Admit(pod)
			reconciler.Enqueue(keys)
			return err
		})
	}))
	loop.Run(ctx, l.log)
	return nil
}

// Admit returns nil once the pod's rules are in force. It is safe for concurrent use.
func (l *Live) Admit(ctx context.Context, pod cni.Pod) error {
	admit := l.admit.Load()
	if admit == nil {
		return errors.New("the agent is starting")
	}
	return (*admit)(ctx, pod)
}

func (l *Live) readRoutes(reconciler *reconcile.Reconciler) error {
	routes, err := host.PodRoutes()
	if err == nil {
		reconciler.Enqueue(l.SetRoutes(routes))
	}
	return err
}

func (l *Live) sweep() {
	if err := l.filter.Sweep(); err != nil {
		l.log.Error("cannot free expired connections", "error", err)
	}
}

// followRoutes reads the routes to pods now, and in the loop whenever they change. Without them, every pod would seem to have no device.
func (l *Live) followRoutes(ctx context.Context, loop *reconcile.Loop, reconciler *reconcile.Reconciler) error {
	var changed func()
	changed = loop.Trigger(func() {
		if err := l.readRoutes(reconciler); err != nil {
			l.log.Warn("cannot read the routes to pods, and will try again", "error", err)
			time.AfterFunc(time.Second, changed)
		}
	})
	if err := host.WatchRoutes(ctx, changed); err != nil {
		return err
	}
	return l.readRoutes(reconciler)
}

// Trouble says why the node is not ready, or is empty.
func (l *Live) Trouble() string {
	if l.Synced() {
		return ""
	}
	return "waiting for the first full sync of network policy, which needs `throughline controller policy` to have run"
}

// Describe implements prometheus.Collector. It names nothing, which spares reading the maps to register.
func (*Live) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (l *Live) Collect(out chan<- prometheus.Metric) {
	c, err := l.filter.Counters()
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("throughline_policy_"+name, help, labels, nil)
	}
	denied := describe("packets_denied_total", "Packets that network policy dropped.", "reason")
	for reason, n := range map[string]uint64{"ingress": c.Ingress, "egress": c.Egress, "spoofed": c.Spoofed} {
		out <- prometheus.MustNewConstMetric(denied, prometheus.CounterValue, float64(n), reason)
	}
	out <- prometheus.MustNewConstMetric(describe("packets_untracked_total", "Allowed packets whose connection found no room."), prometheus.CounterValue, float64(c.Full))
	out <- prometheus.MustNewConstMetric(describe("connections", "Connections that network policy knows."), prometheus.GaugeValue, float64(c.Connections))
}

// Enforced reports whether an agent has left policy's programs and state in bpffs.
func Enforced(bpffs string) bool { return filter.Exists(bpffs) }

// Cleanup lifts every policy, and removes the state in bpffs and the files in dir. The proxy goes on serving.
func Cleanup(bpffs, dir string) error {
	if err := filter.Cleanup(bpffs); err != nil {
		return err
	}
	f, err := openFolder(realDisk(dir))
	if err != nil {
		return err
	}
	for name := range f.digests {
		err = errors.Join(err, f.remove(name))
	}
	return errors.Join(err, f.removeLeftovers())
}
