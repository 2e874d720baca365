// Package agent drives the planner from the Kubernetes API and the node's devices.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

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
	// HealthAddress serves /healthz and /metrics, unless it is empty.
	HealthAddress string
	Datapath      kernel.Config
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

// Drive serves the node with the datapath that open returns, until ctx ends. It ignores options.Datapath.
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
	core := NewCore(node, options.NodeName, log)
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
	handler := statusHandler(&core.status, registry)
	wait := func() error { return nil }
	if options.Beside != nil {
		companion, err := options.Beside()
		if err != nil {
			return err
		}
		registry.MustRegister(companion)
		handler = withCompanion(handler, companion)
		ended := make(chan error, 1)
		go func() {
			defer cancel()
			ended <- companion.Run(ctx, api)
		}()
		wait = func() error { return <-ended }
	}
	if options.HealthAddress != "" {
		server, err := node.Serve(options.HealthAddress, handler)
		if err != nil {
			return fmt.Errorf("serve --health-address: %w", err)
		}
		defer func() { _ = server.Close() }()
	}
	loop.Run(ctx, log)
	return wait()
}

func withCompanion(handler http.Handler, c Companion) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if trouble := c.Trouble(); trouble != "" && r.URL.Path == "/healthz" {
			http.Error(w, trouble, http.StatusServiceUnavailable)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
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
