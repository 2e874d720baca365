// Package agent drives the planner from the Kubernetes API and the node's devices.
package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/throughline/throughline/datapath/internal/host"
	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/plan"
	"github.com/throughline/throughline/datapath/internal/watch"
)

const (
	// coalesceWindow is how long a Service's further events wait after one was applied.
	coalesceWindow = 50 * time.Millisecond
	// upkeepInterval paces sweeps and retries. A sweep that takes long earns a longer pause.
	upkeepInterval    = time.Second
	maxUpkeepInterval = 10 * time.Second
	sweepDutyCycle    = 100
	surveyAttempts    = 10
)

// Options configure an agent.
type Options struct {
	Kubeconfig, NodeName string
	// Uplinks name the devices that lead to other nodes.
	Uplinks []string
	// HealthAddress serves /healthz and /metrics, unless it is empty.
	HealthAddress string
	Datapath      kernel.Config
}

// Datapath is what an agent drives: a table of Services with its programs.
type Datapath interface {
	// Set and Sync are those of a plan.Reconciler.
	Set(source string, claims []plan.Claim)
	Sync() ([]plan.Failure, error)
	SetNode(kernel.Node) error
	// Upkeep does periodic work, and reports how each part of it went.
	Upkeep(report func(subject string, err error))
	// Metrics returns a new registry of what the datapath counts.
	Metrics() *prometheus.Registry
	Close() error
}

type agent struct {
	options    Options
	log        *slog.Logger
	complaints complaints
	status     status

	cache    *watch.Cache
	throttle *throttle[watch.Source]
	datapath Datapath
	checks   *healthChecks

	// node is the last survey that took full effect.
	node   kernel.Node
	synced bool
}

// signal wakes the loop. Signals that it has not yet seen count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Drive serves the node with the datapath that open returns, until ctx ends. It ignores options.Datapath.
func Drive(ctx context.Context, options Options, open func() (Datapath, error), log *slog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &agent{
		options: options, log: log, complaints: complaints{log, map[string]string{}},
		throttle: newThrottle[watch.Source](coalesceWindow), checks: newHealthChecks(),
	}
	defer a.checks.close()
	objects, devices := make(signal, 1), make(signal, 1)
	api, err := watch.Connect(options.Kubeconfig)
	if err != nil {
		return err
	}
	if err := host.Watch(ctx, devices.raise); err != nil {
		return err
	}
	if _, err := a.survey(); err != nil {
		return err
	}
	if a.cache, err = watch.Start(ctx, api, options.NodeName, objects.raise); err != nil {
		return err
	}
	if a.datapath, err = open(); err != nil {
		return err
	}
	defer func() { _ = a.datapath.Close() }()
	a.status.set("waiting for the first full list from the Kubernetes API")
	if err := a.followNode(); err != nil {
		return err
	}
	if options.HealthAddress != "" {
		server, err := serve(options.HealthAddress, statusHandler(&a.status, a.datapath.Metrics()))
		if err != nil {
			return fmt.Errorf("serve --health-address: %w", err)
		}
		defer func() { _ = server.Close() }()
	}
	a.loop(ctx, objects, devices)
	return nil
}

func (a *agent) loop(ctx context.Context, objects, devices signal) {
	upkeep := time.NewTimer(upkeepInterval)
	defer upkeep.Stop()
	var coalesced <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-devices:
			a.complaints.about("cannot follow the node's devices", a.followNode())
		case <-objects:
			coalesced = a.applyChanges()
		case <-coalesced:
			coalesced = a.applyChanges()
		case <-upkeep.C:
			upkeep.Reset(a.upkeep())
		}
	}
}

func (a *agent) survey() (node kernel.Node, err error) {
	for range surveyAttempts {
		if node, err = host.Survey(a.options.Uplinks); !errors.Is(err, host.ErrChanging) {
			break
		}
	}
	return node, err
}

func (a *agent) followNode() error {
	node, err := a.survey()
	if err != nil || reflect.DeepEqual(node, a.node) {
		return err
	}
	a.node = kernel.Node{}
	if err = a.datapath.SetNode(node); err == nil {
		a.node = node
	}
	return err
}

// applyChanges returns a channel that fires when changes that it put off are due.
func (a *agent) applyChanges() <-chan time.Time {
	events, complete := a.cache.Changes()
	if !complete {
		return nil
	}
	due, next := a.throttle.admit(time.Now(), events)
	if len(due) > 0 || !a.synced {
		for _, source := range due {
			in := a.cache.Intent(source)
			a.complaints.about("ignoring part of "+source.String(), in.Ignored)
			a.datapath.Set(source.String(), in.Claims)
			a.checks.set(source, in.HealthCheck)
		}
		a.synced = true
		a.sync()
	}
	if next.IsZero() {
		return nil
	}
	return time.After(time.Until(next))
}

func (a *agent) sync() {
	// A new pod's device must be hooked before flows are sent to it, and its event may still be on the way.
	a.complaints.about("cannot follow the node's devices", a.followNode())
	failures, err := a.datapath.Sync()
	a.complaints.about("cannot program every Service", summarize(failures))
	a.complaints.about("cannot bring the datapath up to date", err)
	a.complaints.about("cannot serve every health check", a.checks.listen())
	if err != nil {
		a.status.set(err.Error())
	} else if *a.status.trouble.Load() != "" {
		a.status.set("")
		a.log.Info("serving", "node", a.options.NodeName)
	}
}

// summarize names the first failure of each cause.
func summarize(failures []plan.Failure) (err error) {
	counts := map[string]int{}
	for _, f := range failures {
		counts[f.Err.Error()]++
	}
	for _, f := range failures {
		if n := counts[f.Err.Error()]; n > 0 {
			err = errors.Join(err, fmt.Errorf("%w: frontends left as they were: %d, first %s of %s", f.Err, n, f.Frontend, f.Owner))
			delete(counts, f.Err.Error())
		}
	}
	return err
}

// upkeep sweeps and retries, and returns the pause until it is next due.
func (a *agent) upkeep() time.Duration {
	start := time.Now()
	a.datapath.Upkeep(a.complaints.about)
	pause := min(max(sweepDutyCycle*time.Since(start), upkeepInterval), maxUpkeepInterval)
	if a.synced && len(a.complaints.last) > 0 {
		a.sync()
	}
	return pause
}
