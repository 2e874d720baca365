// Package agent drives the planner from the Kubernetes API and the node's devices.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/throughline/throughline/datapath/internal/cni"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/internal/host"
	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/internal/plan"
)

const surveyAttempts = 10

// Options configure an agent.
type Options struct {
	Kubeconfig, NodeName string
	// Uplinks name the devices that lead to other nodes.
	Uplinks []string
	// HealthAddress serves /healthz, /livez and /metrics, unless it is empty. Without PublicMetrics, only the node itself gets the last.
	HealthAddress string
	PublicMetrics bool
	// Admissions takes the requests of the network plugin, unless it is nil.
	Admissions net.Listener
	Datapath   kernel.Config
	// Beside, if set, opens a further part of the agent, once the datapath is open.
	Beside func() (Companion, error)
}

// Companion is a part of the agent that runs beside the proxy, and shares its health and metrics.
type Companion interface {
	prometheus.Collector
	// Run returns when its context ends, or with an error that ends the agent.
	Run(context.Context, *rest.Config) error
	// Trouble says why the node is not ready, or is empty.
	Trouble() string
	// Admit returns nil once it has done all that must be done before the pod starts.
	Admit(context.Context, cni.Pod) error
}

// Datapath is what an agent drives: a table of Services with its programs.
type Datapath interface {
	// Set and Sync are those of a plan.Reconciler.
	Set(source string, claims []plan.Claim)
	Sync() ([]plan.Failure, error)
	SetNode(kernel.Node) error
	// Upkeep does periodic work, and reports how each part of it went. It returns whether new flows were refused since the last call.
	Upkeep(report func(subject string, err error)) (refusing bool)
	// Serves reports whether packets meet any programs, the last agent's included.
	Serves() bool
	// Metrics returns a new registry of what the datapath counts.
	Metrics() *prometheus.Registry
	Close() error
}

// Drive serves the node with the datapath that open returns, until ctx ends. Of options.Datapath, it reads only ClusterCIDRs.
func Drive(ctx context.Context, options Options, open func() (Datapath, error), log *slog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	putOffFirstCollection()
	api, err := reconcile.Connect(options.Kubeconfig)
	if err != nil {
		return err
	}
	api.UserAgent = "throughline-agent"
	node := liveNode(options.Uplinks)
	if _, err := node.Survey(); err != nil {
		return err
	}
	log = log.With("node", options.NodeName)
	core := NewCore(node, options.NodeName, len(options.Datapath.ClusterCIDRs) == 0, log)
	controller := core.Controller()
	sweep := controller.Upkeep
	controller.Upkeep = func() {
		sweep()
		core.shedGarbage()
	}
	// The lists are read while the programs load.
	loop, err := reconcile.Start(ctx, api, controller)
	if err != nil {
		return err
	}
	if err := host.Watch(ctx, loop.Trigger(core.FollowNode)); err != nil {
		return err
	}
	datapath, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = core.Close() }()
	if err := core.Begin(datapath); err != nil {
		return err
	}
	registry := datapath.Metrics()
	wait := func() error { return nil }
	admit := func(ctx context.Context, _ cni.Pod) error { return loop.Call(ctx, core.Admit) }
	if options.Beside != nil {
		companion, err := options.Beside()
		if err != nil {
			return err
		}
		registry.MustRegister(companion)
		core.status.beside = companion.Trouble
		admit = func(ctx context.Context, pod cni.Pod) error {
			return cmp.Or(loop.Call(ctx, core.Admit), companion.Admit(ctx, pod))
		}
		ended := make(chan error, 1)
		go func() {
			defer cancel()
			ended <- companion.Run(ctx, api)
		}()
		wait = func() error { return <-ended }
	}
	if options.HealthAddress != "" {
		server, err := node.Serve(options.HealthAddress, statusHandler(&core.status, registry, options.PublicMetrics))
		if err != nil {
			return fmt.Errorf("serve --health-address: %w", err)
		}
		defer func() { _ = server.Close() }()
	}
	if options.Admissions != nil {
		defer cni.Serve(options.Admissions, admit, log)()
	}
	loop.Run(ctx, log)
	return wait()
}

// liveNode is the machine that the process runs on, by the names of its uplinks.
type liveNode []string

func (uplinks liveNode) Survey() (node kernel.Node, err error) {
	for range surveyAttempts {
		if node, err = host.Survey(uplinks); !errors.Is(err, host.ErrChanging) {
			break
		}
	}
	return node, err
}

func (liveNode) Serve(address string, handler http.Handler) (io.Closer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // it ends with Close, and outlasts temporary errors
	return server, nil
}
