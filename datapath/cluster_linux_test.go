package datapath_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

// patience bounds every wait. No test depends on how long anything takes.
const patience = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls for a change to take effect.
func await(t *testing.T, what string, unmet func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		err := unmet()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// cluster is nodes in namespaces of their own, with an API.
type cluster struct {
	t   *testing.T
	net *network.Network
	api *kubeapi.Server
}

func newCluster(t *testing.T) *cluster {
	t.Helper()
	n, err := network.New(true)
	if err != nil {
		t.Fatalf("these tests need root: %v", err)
	}
	api := must(kubeapi.New(kubeapi.Options{ServiceCIDRs: network.ClusterIPs[:]}))
	t.Cleanup(api.Close)
	return &cluster{t, n, api}
}

func (c *cluster) apply(object any) json.RawMessage {
	c.t.Helper()
	stored, err := c.api.Apply(must(json.Marshal(object)))
	check(c.t, err)
	return stored
}

type node struct {
	*cluster
	*network.Host
	name string
	gate *kubeapi.Gate
	env  []string
	// launcher is in the node's network, and in a mount namespace that holds its BPF file system.
	launcher *sandbox.Thread
	agent    *exec.Cmd
	log      sandbox.Log
}

func (c *cluster) addNode(name string) *node {
	n := &node{cluster: c, Host: must(c.net.AddNode()), name: name, gate: kubeapi.NewGate(c.api)}
	bpffs, kubeconfig := c.t.TempDir(), filepath.Join(c.t.TempDir(), "kubeconfig")
	var listener net.Listener
	n.launcher = must(sandbox.NewThread(func() (err error) {
		if err := errors.Join(n.Enter(), unix.Unshare(unix.CLONE_NEWNS)); err != nil {
			return err
		}
		if err := unix.Mount("none", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return err
		}
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		return errors.Join(err, unix.Mount("bpf", bpffs, "bpf", 0, ""))
	}))
	server := &http.Server{Handler: n.gate}
	go func() { _ = server.Serve(listener) }()
	check(c.t, os.WriteFile(kubeconfig, kubeapi.Kubeconfig("http://"+listener.Addr().String()), 0o600))
	n.env = []string{
		agentRole + "=1", "KUBECONFIG=" + kubeconfig, "NODE_NAME=" + name, "DEVICE=" + network.Device, "BPFFS=" + bpffs,
		fmt.Sprintf("CLUSTER_CIDR=%s,%s", network.Pods[0], network.Pods[1]),
	}
	c.t.Cleanup(func() {
		n.kill()
		check(c.t, errors.Join(server.Close(), n.launcher.Do(func() error { return unix.Unmount(bpffs, 0) })))
		if c.t.Failed() {
			c.t.Logf("the agents of %s said:\n%s", name, n.log.String())
		}
	})
	return n
}

func (n *node) command(args ...string) *exec.Cmd {
	cmd := exec.Command(sandbox.Self, args...)
	cmd.Env, cmd.SysProcAttr = n.env, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// launch replaces the node's agent, with no warning to the old one.
func (n *node) launch(args ...string) {
	n.kill()
	n.agent = n.command(args...)
	n.agent.Stdout, n.agent.Stderr = &n.log, &n.log
	check(n.t, n.launcher.Do(n.agent.Start))
}

// start also waits until the new agent is healthy.
func (n *node) start(args ...string) {
	n.t.Helper()
	n.launch(args...)
	n.awaitStatus(healthAddress, "/healthz", http.StatusOK)
}

func (n *node) kill() {
	if n.agent != nil {
		_, _ = n.agent.Process.Kill(), n.agent.Wait() // it may have ended by itself
		n.agent = nil
	}
}

func (n *node) try(args ...string) (string, error) {
	var out bytes.Buffer
	cmd := n.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	err := n.launcher.Do(cmd.Run)
	return out.String(), err
}

func (n *node) run(args ...string) string {
	n.t.Helper()
	out, err := n.try(args...)
	if err != nil {
		n.t.Fatalf("agent %v: %v: %s", args, err, out)
	}
	return out
}

// awaitOutput waits until a subcommand prints the text so many times.
func (n *node) awaitOutput(subcommand, text string, times int) {
	n.t.Helper()
	await(n.t, fmt.Sprintf("%d of %q in %s", times, text, subcommand), func() error {
		if out := n.run(subcommand); strings.Count(out, text) != times {
			return errors.New(out)
		}
		return nil
	})
}

var healthAddress = netip.MustParseAddrPort("127.0.0.1:10256")

func (n *node) awaitStatus(addr netip.AddrPort, path string, want int) (body string) {
	n.t.Helper()
	await(n.t, fmt.Sprint("status ", want, " from ", addr), func() (err error) {
		var status int
		if status, body, err = n.get(n.Host, addr, path); err == nil && status != want {
			err = fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
	return body
}
