package netns

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/objects"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const (
	// apiAddress is inside each node, so that the API stays in reach whatever becomes of the network.
	apiAddress = "127.0.0.1:6443"
	// maxTaps bounds the nodes whose packets are kept as evidence.
	maxTaps = 8
)

// node is a host with a machine, in which the target runs.
type node struct {
	*host
	machine   *sandbox.Machine
	gate      *kubeapi.Gate
	tap       *network.Tap
	variables map[string]string
	// probed means that probes use the node's own sockets.
	probed bool

	build     runner.Build
	target    *target
	log       sandbox.Log
	contacted atomic.Bool
	ready     bool
	// unattached are pods that the PodAttached hook has not been run for.
	unattached []*host
}

func (w *world) addNode(name string) error {
	ns, err := w.network.AddNode()
	if err != nil {
		return err
	}
	n := &node{gate: kubeapi.NewGate(w.api)}
	if n.machine, err = w.box.NewMachine(name, ns.Enter); err != nil {
		return err
	}
	n.host = w.addHost(history.Host{Name: name, Kind: history.Node, Node: name, Secondary: ns.Secondary}, ns, n.machine.Sockets)
	if w.nodes[name] = n; len(w.nodes) <= maxTaps {
		if n.tap, err = w.network.Tap(ns); err != nil {
			return err
		}
	}
	files := filepath.Join(n.machine.Dir, "files")
	n.variables = map[string]string{
		"KUBECONFIG": filepath.Join(n.machine.Dir, "kubeconfig"), "NODE_NAME": name, "DEVICE": network.Device,
		"NODE_IP": ns.Addrs[0].String(), "NODE_IPS": objects.Join(ns.Addrs),
		"POD_CIDR": objects.Join(ns.PodRanges), "CLUSTER_CIDR": objects.Join(network.Pods[:w.network.Families]),
		"STATE_DIR": n.machine.State, "BPFFS": n.machine.BPFFS, "CGROUP_ROOT": n.machine.Cgroup, "FILES": files,
		"PATH": runner.Path(), "HOME": n.machine.State, "NETNS_DIR": filepath.Join(n.machine.Dir, "netns"),
	}
	if err := errors.Join(os.Mkdir(files, 0o755), os.Mkdir(n.variables["NETNS_DIR"], 0o755)); err != nil {
		return err
	}
	if err := w.serveAPI(n); err != nil || w.job.Timeline.IsLate(name) {
		return err
	}
	return w.apply(w.book.Node(name, ns.PodRanges))
}

func (w *world) serveAPI(n *node) error {
	var listener net.Listener
	err := w.network.In(n.net, func() (err error) {
		listener, err = net.Listen("tcp4", apiAddress)
		return err
	})
	if err != nil {
		return fmt.Errorf("serve the API: %w", err)
	}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			n.contacted.Store(true)
			n.gate.ServeHTTP(rw, r)
		}),
	}
	go func() { _ = server.Serve(listener) }() // until the world ends
	return os.WriteFile(n.variables["KUBECONFIG"], kubeapi.Kubeconfig("http://"+apiAddress), 0o600)
}

func (w *world) Contacted(node string) bool {
	return w.nodes[node].contacted.Load() && (node != history.CloudHost || w.controllerAtWork())
}
