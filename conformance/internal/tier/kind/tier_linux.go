package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	cluster "github.com/throughline/throughline/topology/kind"
)

// role is the argv[0] by which the executable knows that it is to be a world beside a cluster.
const role = runner.RolePrefix + "kind-world"

func init() {
	if os.Args[0] == role {
		cluster.Serve(serve)
	}
}

// The caller sends an order. The world sends a message as each step begins, and one with the history. The caller
// sends a runner.Wanted, and gets the files. Last comes true, if the cluster is fit for another job.
type order struct {
	Site cluster.Site
	Job  *runner.Job
}

type message struct {
	Step    int              `json:",omitempty"`
	Text    string           `json:",omitempty"`
	History *history.History `json:",omitempty"`
}

// tier is a runner.Tier.
type tier struct {
	options cluster.Options
	// turn is held by the job that has the cluster.
	turn    chan struct{}
	cluster *cluster.Cluster
	// unable is why no cluster can be made. Nothing is tried twice.
	unable error
}

// Open checks that this machine can run a cluster, which the first job then starts. With an image, the user's own engine runs it.
func Open(image string) (runner.Tier, error) {
	nodes, err := strconv.Atoi(cmp.Or(os.Getenv(nodesVariable), strconv.Itoa(defaultNodes)))
	if err != nil {
		return nil, fmt.Errorf("%s is %q, not a number", nodesVariable, os.Getenv(nodesVariable))
	}
	t := &tier{options: cluster.Options{Image: image, Nodes: nodes}, turn: make(chan struct{}, 1)}
	if err := cluster.Check(t.options); err != nil {
		return nil, fmt.Errorf("the tier kind: %w", err)
	}
	return t, nil
}

func (t *tier) Unsupported(job *runner.Job) string { return unsupported(job, t.options.Nodes) }
func (t *tier) Parallelism() int                   { return 1 }

func (t *tier) Close() error {
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	return t.discard()
}

func (t *tier) discard() (err error) {
	if t.cluster != nil {
		err, t.cluster = t.cluster.Close(), nil
	}
	return err
}

func (t *tier) Run(ctx context.Context, job *runner.Job, observer runner.Observer) (files runner.Files, err error) {
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t.cluster == nil && t.unable == nil {
		observer.Step(0, "create the cluster")
		if t.cluster, t.unable = cluster.Create(ctx, t.options); ctx.Err() != nil {
			t.unable = nil
			return nil, ctx.Err()
		}
	}
	if t.unable != nil {
		return nil, t.unable
	}
	if job, err = t.withArchives(ctx, job); err != nil {
		return nil, err
	}
	var fit bool
	err = t.cluster.Converse(ctx, role, func(world *cluster.Role) error {
		if err := world.Send(order{t.cluster.Site, job}); err != nil {
			return err
		}
		for {
			var m message
			if err := world.Receive(&m); err != nil {
				return err
			}
			if m.History != nil {
				if err := world.Send(observer.Judge(m.History)); err != nil {
					return err
				}
				if err := world.Receive(&files); err != nil {
					return err
				}
				return world.Receive(&fit)
			}
			observer.Step(m.Step, m.Text)
		}
	})
	if !fit {
		err = errors.Join(err, t.discard())
	}
	return files, err
}

// withArchives returns the job with an archive in place of each image that the user's engine has.
func (t *tier) withArchives(ctx context.Context, job *runner.Job) (*runner.Job, error) {
	changed := *job
	changed.Builds = maps.Clone(job.Builds)
	for name, b := range job.Builds {
		if b.Installation == nil {
			continue
		}
		in := *b.Installation
		in.Images = nil
		for _, image := range b.Installation.Images {
			file, err := t.cluster.Archive(ctx, image)
			if err != nil {
				return nil, fmt.Errorf("an image of %s: %w", b.Name, err)
			}
			in.Images = append(in.Images, file)
		}
		b.Installation = &in
		changed.Builds[name] = b
	}
	return &changed, nil
}

func serve(caller *cluster.Caller) error {
	// Its probes are better off with few collections, and with a processor while others make system calls.
	debug.SetGCPercent(400)
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 4))
	var o order
	if err := caller.Receive(&o); err != nil {
		return err
	}
	w, err := newWorld(&o.Site, o.Job)
	if err != nil {
		return err
	}
	h := runner.Run(o.Job, w, func(step int, text string) {
		_ = caller.Send(message{Step: step, Text: text}) // without a caller, the world is ending already
		if step == 1 {
			w.dumpState("before")
		}
	})
	if err := w.conclude(h); err != nil && h.Error == "" {
		h.Error = err.Error()
	}
	var wanted runner.Wanted
	if err := caller.Send(message{History: h}); err != nil {
		return err
	}
	if err := caller.Receive(&wanted); err != nil {
		return err
	}
	files := w.evidence(wanted)
	// After a fault of the testbed's own, nobody knows what state the cluster is in.
	fit := h.Error == ""
	if fit {
		if err := w.clear(); err != nil {
			fit, files["cluster.txt"] = false, []byte("The cluster could not be cleared, and was replaced: "+err.Error()+"\n")
		}
	}
	if err := caller.Send(files); err != nil {
		return err
	}
	return caller.Send(fit)
}
