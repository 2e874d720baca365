package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Cluster is a running cluster.
type Cluster struct {
	Site
	supervisor *Role
	// enclosure is the supervisor's process, if the engine runs in its namespaces.
	enclosure Process
}

// Check says what this machine lacks for such a cluster, and starts nothing.
func Check(options Options) error {
	if os.Geteuid() != 0 {
		return errors.New("root is needed, to open sockets in the pods' network namespaces: run it with sudo")
	}
	if options.Nodes < 2 || options.Nodes > maxNodes {
		return fmt.Errorf("a cluster has from 2 to %d nodes, not %d", maxNodes, options.Nodes)
	}
	engine, err := options.engine()
	if err != nil || options.Image != "" {
		return err
	}
	c, err := findCache()
	if err != nil || c.imported(engine) || exists(c.archive()) {
		return err
	}
	if err := installed(nil, "mmdebstrap", conda(), "go", "unshare", "tar"); err != nil {
		return fmt.Errorf("%w; make kind-tools installs what is needed to assemble the node image, and --image takes a published one", err)
	}
	return nil
}

// Create starts a cluster. It lasts until it is closed or the caller ends; ctx bounds only the start.
func Create(ctx context.Context, options Options) (*Cluster, error) {
	engine, err := options.engine()
	if err != nil {
		return nil, err
	}
	o := order{Site: Site{Engine: engine, Image: options.Image, Dir: "/run/" + name, Nodes: nodeNames(options.Nodes)}}
	if options.Image != "" {
		return o.start(ctx)
	}
	c, err := findCache()
	if err != nil {
		return nil, err
	}
	o.Image, o.Cache, o.Tag = c.image(), c.dir, c.tag
	if o.enclosed() {
		o.Dir = enclosed
	}
	if c.imported(engine) {
		return o.start(ctx)
	}
	if err := os.MkdirAll(c.dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := lockFile(filepath.Join(c.dir, "lock"), 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Close() }()
	if !c.imported(engine) && !exists(c.archive()) {
		if err := c.assemble(ctx); err != nil {
			return nil, fmt.Errorf("cannot assemble the node image: %w", cmp.Or(ctx.Err(), err))
		}
	}
	return o.start(ctx)
}

func (o order) start(ctx context.Context) (*Cluster, error) {
	c := &Cluster{Site: o.Site}
	var err error
	c.supervisor, err = startRole(context.WithoutCancel(ctx), SupervisorRole, func(cmd *exec.Cmd) error {
		if o.enclosed() {
			cmd.SysProcAttr.Cloneflags = enclosureFlags
		}
		return cmd.Start()
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make namespaces: %w; in a container, run with --privileged", err)
	}
	if o.enclosed() {
		c.enclosure = Process(c.supervisor.cmd.Process.Pid)
	}
	talk := func(r *Role) error {
		if err := r.Send(o); err != nil {
			return err
		}
		return r.Receive(new(bool))
	}
	if err := talk(c.supervisor); err != nil {
		return nil, cmp.Or(c.Close(), err)
	}
	if err := c.Converse(ctx, CreatorRole, talk); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot create the cluster: %w", err), c.Close())
	}
	return c, nil
}

// Converse runs a role of the executable, which must call [Serve], beside the engine for as long as talk takes.
func (c *Cluster) Converse(ctx context.Context, role string, talk func(*Role) error) error {
	r, err := startRole(ctx, role, func(cmd *exec.Cmd) error {
		if c.enclosure == 0 {
			return cmd.Start()
		}
		cmd.Env = enclosureEnvironment()
		return c.enclosure.Start(cmd)
	})
	if err != nil {
		return err
	}
	if c.enclosure != 0 {
		err = joinCgroups(c.enclosure, r.cmd.Process.Pid)
	}
	if err == nil {
		err = talk(r)
	}
	// A broken pipe says less than the reason for it.
	if cause := r.close(); err != nil {
		return cmp.Or(ctx.Err(), cause, err)
	}
	return nil
}

// Close removes the cluster, and waits until it is gone.
func (c *Cluster) Close() error { return c.supervisor.close() }
