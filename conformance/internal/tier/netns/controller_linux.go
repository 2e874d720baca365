package netns

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/provider"
	"github.com/throughline/throughline/conformance/internal/runner"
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
	flags, err := provider.ControllerFlags(w.job)
	if err != nil {
		return err
	}
	w.job.Builds[runner.ControllerRole] = runner.Build{
		Name:    provider.ControllerName(w.job),
		Command: append([]string{runner.ControllerRole, "--kubeconfig=$(KUBECONFIG)", "--cloud=http://" + cloudAddress}, flags...),
	}
	if err := w.serveAPI(n); err != nil {
		return err
	}
	return w.network.In(ns, func() error {
		listener, err := net.Listen("tcp4", cloudAddress)
		if err != nil {
			return fmt.Errorf("serve the cloud's API: %w", err)
		}
		server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: cloudapi.Handler(w.cloud)}
		go func() { _ = server.Serve(listener) }() // until the world ends
		return nil
	})
}

func (w *world) startController() error {
	w.cloud.ControllerStarts()
	return w.Start(history.CloudHost, runner.ControllerRole)
}

func (w *world) controllerAtWork() bool { return w.cloud.ControllerAtWork() }
