package policy

import (
	"context"
	"errors"
	"log/slog"
	"time"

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
	news   chan struct{}
}

// Open adopts the state that the last agent left, whose programs go on serving. The caller must have opened the proxy's.
func Open(ctx context.Context, o Options, log *slog.Logger) (*Live, error) {
	f, err := filter.Open(o.BPFFS, filter.DefaultLimits(o.MaxFlows))
	if err != nil {
		return nil, err
	}
	l := &Live{filter: f, news: make(chan struct{}, 1)}
	if l.Agent, err = newAgent(o.Node, f, realDisk(o.Dir), log); err == nil {
		err = host.WatchRoutes(ctx, l.routesChanged)
	}
	if err == nil {
		// Without its routes, every pod would seem to have no device.
		l.routes, err = host.PodRoutes()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return l, nil
}

func (l *Live) routesChanged() {
	select {
	case l.news <- struct{}{}:
	default:
	}
}

// Run enforces until ctx ends, and then releases the state. The programs go on without it.
func (l *Live) Run(ctx context.Context, api *rest.Config) error {
	swept := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer close(swept)
		l.sweep(ctx)
	}()
	err := reconcile.Drive(ctx, api, l, l.log, func() {})
	cancel()
	<-swept
	return errors.Join(err, l.filter.Close())
}

func (l *Live) sweep(ctx context.Context) {
	for tick := time.Tick(SweepInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if err := l.filter.Sweep(); err != nil {
				l.log.Error("cannot free expired connections", "error", err)
			}
		}
	}
}

// Watch implements reconcile.Watcher.
func (l *Live) Watch(ctx context.Context, tell func(func() []reconcile.Key)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.news:
		}
		routes, err := host.PodRoutes()
		if err != nil {
			l.log.Warn("cannot read the routes to pods, and will try again", "error", err)
			time.AfterFunc(time.Second, l.routesChanged)
			continue
		}
		tell(func() []reconcile.Key { return l.SetRoutes(routes) })
	}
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
