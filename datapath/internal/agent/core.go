package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/plan"
	"github.com/throughline/throughline/datapath/internal/watch"
)

const (
	// coalesceWindow is how long a Service's further events wait after one was applied.
	coalesceWindow = 50 * time.Millisecond
	// sweepInterval paces the datapath's periodic work, and retryInterval what has failed.
	sweepInterval, retryInterval = time.Second, time.Second
)

// Host is the machine that an agent serves.
type Host interface {
	Survey() (kernel.Node, error)
	// Serve answers HTTP on an address until the result is closed.
	Serve(address string, handler http.Handler) (io.Closer, error)
}

// Core is all that an agent decides. It has no goroutine and no clock, so that
// a node and a simulation run the same code. It is not safe for concurrent use.
type Core struct {
	host       Host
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
	// failed means that the next sync has something to try again, which is due at retry.
	failed bool
	retry  time.Time
	// littered means that many sources were applied at once.
	littered bool
}

// NewCore returns the agent of a node. Its watches may start at once, but its loop only after Begin.
// With findsRanges, it reads the pods' ranges from the Nodes.
func NewCore(host Host, node string, findsRanges bool, log *slog.Logger) *Core {
	return &Core{
		host: host, cache: watch.New(node, findsRanges), log: log, complaints: complaints{log, map[string]string{}},
		throttle: newThrottle[watch.Source](coalesceWindow), checks: newHealthChecks(host),
	}
}

// Controller returns the agent as a loop takes it.
func (a *Core) Controller() reconcile.Controller {
	sweep := func() { a.status.refusing.Store(a.datapath.Upkeep(a.complaints.about)) }
	return reconcile.Controller{Watches: a.cache.Watches(), Sync: a.apply, Upkeep: sweep, UpkeepInterval: sweepInterval}
}

// Begin takes over the datapath. It lets the last agent's programs serve the devices that appeared since.
func (a *Core) Begin(datapath Datapath) error {
	a.datapath = datapath
	a.status.set("waiting for the first full list from the Kubernetes API")
	return a.followNode()
}

// Close ends the health checks, and releases the datapath, whose programs go on serving.
func (a *Core) Close() error {
	a.checks.close()
	return a.datapath.Close()
}

// FollowNode takes in a change of devices or addresses. It logs what fails, and tries that again.
func (a *Core) FollowNode() { a.report("cannot follow the node's devices", a.followNode()) }

// Admit returns nil once every device of the node has programs, as a new pod's must before it starts.
func (a *Core) Admit() error {
	if !a.datapath.Serves() {
		return kernel.ErrNoPrograms
	}
	err := a.followNode()
	a.report("cannot follow the node's devices", err)
	return err
}

// report is for the failures that a later sync may mend.
func (a *Core) report(subject string, err error) {
	a.complaints.about(subject, err)
	a.failed = a.failed || err != nil
}

func (a *Core) followNode() error {
	node, err := a.host.Survey()
	node.PodRanges = a.cache.PodRanges()
	if err != nil || reflect.DeepEqual(node, a.node) {
		return err
	}
	a.node = kernel.Node{}
	if err = a.datapath.SetNode(node); err == nil {
		a.node = node
	}
	return err
}

// apply programs what has changed in the cache. It returns when a retry, or a change that it put off, is due.
func (a *Core) apply(_ context.Context, now time.Time) (time.Time, []error) {
	a.status.leaving.Store(a.cache.Node().Leaving)
	due, next := a.throttle.admit(now, a.cache.Changes())
	moved := !a.failed && !slices.Equal(a.cache.PodRanges(), a.node.PodRanges)
	if len(due) > 0 || !a.synced || moved || !a.retry.IsZero() && !a.retry.After(now) {
		slices.SortFunc(due, watch.Source.Compare)
		for _, source := range due {
			in, name := a.cache.Intent(source), source.String()
			if in.Ignored != nil || len(a.complaints.last) > 0 {
				a.complaints.about("ignoring part of "+name, in.Ignored)
			}
			a.datapath.Set(name, in.Claims)
			a.checks.set(source, in.HealthCheck)
		}
		a.synced, a.littered = true, a.littered || len(due) >= bulk
		a.sync()
	}
	if a.failed && a.retry.IsZero() {
		a.retry = now.Add(retryInterval)
	}
	return reconcile.Earliest(next, a.retry), nil
}

func (a *Core) sync() {
	a.failed, a.retry = false, time.Time{}
	// A new pod's device must be hooked before flows are sent to it, and its event may still be on the way.
	a.FollowNode()
	failures, err := a.datapath.Sync()
	a.report("cannot program every Service", summarize(failures))
	a.report("cannot bring the datapath up to date", err)
	a.report("cannot serve every health check", a.checks.listen())
	if err != nil {
		a.status.set(err.Error())
	} else if *a.status.trouble.Load() != "" {
		a.status.set("")
		a.log.Info("serving")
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
