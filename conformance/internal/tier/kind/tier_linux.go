package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/remote"

	cluster "github.com/throughline/throughline/topology/kind"
)

// WorldRole is the argv[0] by which the executable knows that it is to be a world beside a cluster.
const WorldRole = runner.RolePrefix + "kind-world"

// order begins the talk with a world. After the evidence, the world sends true if the cluster is fit for another job.
type order struct {
	Site cluster.Site
	Job  *runner.Job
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
		t.cluster, t.unable = cluster.Create(ctx, t.options)
		if ctx.Err() != nil {
			t.unable = nil
			return nil, ctx.Err()
		}
	}
	if t.unable != nil {
		return nil, t.unable
	}
	if job, err = t.forCluster(ctx, job); err != nil {
		return nil, err
	}
	var fit bool
	err = t.cluster.Converse(ctx, WorldRole, func(world *cluster.Role) (err error) {
		if err := world.Send(order{t.cluster.Site, job}); err != nil {
			return err
		}
		if files, err = remote.Observe(world, observer); err != nil {
			return err
		}
		return world.Receive(&fit)
	})
	if !fit {
		err = errors.Join(err, t.discard())
	}
	return files, err
}

// forCluster returns the job with each installation's own hooks, and with an archive in place of each image that the user's engine has.
func (t *tier) forCluster(ctx context.Context, job *runner.Job) (*runner.Job, error) {
	changed := *job
	changed.Builds = map[string]runner.Build{}
	for name, build := range job.Builds {
		for _, c := range build {
			if c.Installation != nil {
				in := *c.Installation
				in.Images = nil
				for _, image := range c.Installation.Images {
					file, err := t.cluster.Archive(ctx, image)
					if err != nil {
						return nil, fmt.Errorf("an image of %s: %w", c.Build, err)
					}
					in.Images = append(in.Images, file)
				}
				c.Installation, c.BeforeDowngrade, c.Dump, c.PodAttached, c.Manifests = &in, in.BeforeDowngrade, in.Dump, nil, nil
			}
			changed.Builds[name] = append(changed.Builds[name], c)
		}
	}
	return &changed, nil
}

// ServeWorld is the main function of [WorldRole].
func ServeWorld(caller *cluster.Caller) error {
	// Its probes are better off with a processor while others make system calls.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 4))
	var o order
	if err := caller.Receive(&o); err != nil {
		return err
	}
	s, err := newSubstrate(&o.Site, o.Job)
	if err != nil {
		return err
	}
	fit := false
	err = remote.Play(caller, o.Job, s, func(h *history.History, files runner.Files) {
		// After a fault of the testbed's own, nobody knows what state the cluster is in.
		if h.Error != "" {
			return
		}
		err := s.clear()
		fit = err == nil
		if err != nil {
			files["cluster.txt"] = []byte("The cluster could not be cleared, and was replaced: " + err.Error() + "\n")
		}
	})
	if err != nil {
		return err
	}
	return caller.Send(fit)
}
