package agent

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/plan"
	"github.com/throughline/throughline/datapath/internal/watch"
)

// coalesceWindow is how long a Service's further events wait after one was applied.
const coalesceWindow = 50 * time.Millisecond

// Host is the machine that an agent serves.
type Host interface {
	Survey() (kernel.Node, error)
	// Serve answers HTTP on an address until the result is closed.
	Serve(address string, handler http.Handler) (io.Closer, error)
}

// Core is all that an agent decides. It has no goroutine and no clock, so that
// [Drive] and a simulation run the same code. It is not safe for concurrent use.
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
	// littered means that many sources were applied at once.
	littered bool
}

// NewCore takes over the datapath.
func NewCore(host Host, cache *watch.Cache, datapath Datapath, log *slog.Logger) *Core {
	return &Core{
		host: host, cache: cache, datapath: datapath, log: log, complaints: complaints{log, map[string]string{}},
		throttle: newThrottle[watch.Source](coalesceWindow), checks: newHealthChecks(host),
	}
}

// Begin comes before all else. It lets the last agent's programs serve the devices that appeared since.
func (a *Core) Begin() error {
	a.status.set("waiting for the first full list from the Kubernetes API")
	return a.followNode()
}

// Close ends the health checks, and releases the datapath, whose programs go on serving.
func (a *Core) Close() error {
	a.checks.close()
	return a.datapath.Close()
}

// FollowNode takes in a change of devices or addresses.
func (a *Core) FollowNode() { a.complaints.about("cannot follow the node's devices", a.followNode()) }

// Sweep does the datapath's periodic work.
func (a *Core) Sweep() { a.datapath.Upkeep(a.complaints.about) }

// Retry tries again whatever has failed.
func (a *Core) Retry() {
	if a.synced && len(a.complaints.last) > 0 {
		a.sync()
	}
}

func (a *Core) followNode() error {
	node, err := a.host.Survey()
	if err != nil || reflect.DeepEqual(node, a.node) {
		return err
	}
	a.node = kernel.Node{}
	if err = a.datapath.SetNode(node); err == nil {
		a.node = node
	}
	return err
}

// Apply programs what has changed in the cache. It returns when the changes that it put off are due, or zero.
func (a *Core) Apply(now time.Time) time.Time {
	events, complete := a.cache.Changes()
	if !complete {
		return time.Time{}
	}
	due, next := a.throttle.admit(now, events)
	if len(due) > 0 || !a.synced {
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
	return next
}

func (a *Core) sync() {
	// A new pod's device must be hooked before flows are sent to it, and its event may still be on the way.
	a.FollowNode()
	failures, err := a.datapath.Sync()
	a.complaints.about("cannot program every Service", summarize(failures))
	a.complaints.about("cannot bring the datapath up to date", err)
	a.complaints.about("cannot serve every health check", a.checks.listen())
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
