package netns

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/runner"
	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
)

// cloudAddress is where the controller finds the cloud's API, in its own namespace.
const cloudAddress = "127.0.0.1:8080"

// addController gives the controller a machine. It is started and stopped like a node's target.
func (w *world) addController(ns *network.Host) (err error) {
	n := &node{host: &host{Host: history.Host{Name: history.CloudHost}, net: ns}, gate: kubeapi.NewGate(w.api)}
	if n.machine, err = w.box.NewMachine(n.Name, ns.Enter); err != nil {
		return err
	}
	n.variables = map[string]string{"KUBECONFIG": filepath.Join(n.machine.Dir, "kubeconfig")}
	w.nodes[n.Name] = n
	// Its delays are a cloud's, scaled down like the simulated one's.
	spec := w.job.Timeline.Cloud
	w.job.Builds[runner.ControllerRole] = runner.Build{Name: "the " + w.job.Subset + " controller", Command: []string{
		runner.ControllerRole, "--kubeconfig=$(KUBECONFIG)", "--cloud=http://" + cloudAddress, "--cluster-id=throughline",
		"--strategy=" + w.job.Subset, "--tcp-drain=" + spec.Drain.String(), fmt.Sprint("--rebalance-budget=", spec.Rebalance),
		fmt.Sprint("--node-health-port=", history.NodeHealthPort), "--node-health-path=",
		"--poll=10ms", "--retry-min=10ms", "--retry-max=200ms", "--rebalance-every=100ms", "--resync=2s",
	}}
	if err := w.serveAPI(n); err != nil {
		return err
	}
	return w.network.In(ns, func() error {
		listener, err := net.Listen("tcp4", cloudAddress)
		if err != nil {
			return fmt.Errorf("serve the cloud's API: %w", err)
		}
		server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: cloudapi.Handler(watchedAPI{w.cloud, w})}
		go func() { _ = server.Serve(listener) }() // until the world ends
		return nil
	})
}

func (w *world) startController() error {
	w.mu.Lock()
	clear(w.cloud.ledger.described)
	w.mu.Unlock()
	return w.Start(history.CloudHost, runner.ControllerRole)
}

// watchedAPI notes which balancers the controller has looked at.
type watchedAPI struct {
	cloudapi.API
	w *world
}

func (a watchedAPI) Describe(ctx context.Context, name string) (cloudapi.Balancer, error) {
	b, err := a.API.Describe(ctx, name)
	a.w.mu.Lock()
	defer a.w.mu.Unlock()
	a.w.cloud.ledger.described[name] = a.w.cloud.ledger.described[name] || err == nil
	return b, err
}

// controllerAtWork reports whether the present controller has looked at every balancer.
func (w *world) controllerAtWork() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, body := range w.cloud.ledger.bodies {
		if body != nil && !w.cloud.ledger.described[name] {
			return false
		}
	}
	return true
}
