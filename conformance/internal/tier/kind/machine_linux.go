package kind

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/conformance/internal/live"
	"github.com/throughline/throughline/internal/awake"
	cluster "github.com/throughline/throughline/topology/kind"
)

// machine is one of the cluster's nodes, whether the timeline uses it or not.
type machine struct {
	*live.Host
	machines *machines
	name     string
	process  cluster.Process
	// registered is its Node as the job found it, and labels are those that the scenario has added.
	registered *corev1.Node
	labels     map[string]string
	// changed means that its Node is no longer as the job found it.
	changed bool
	// stopped means that it has no power, and cut no network.
	stopped, cut, kubeletStopped bool
}

// run runs one of the node's own programs.
func (m *machine) run(command ...string) (string, error) {
	ctx, cancel := awake.WithTimeout(context.Background(), patience)
	defer cancel()
	return m.process.Run(ctx, nil, command...)
}

func (m *machine) wipe() error {
	ctx, cancel := awake.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := m.process.Run(ctx, strings.NewReader(nodeScript), "sh")
	return err
}

// serve answers at an address inside the node, until the world ends. With a certificate, it speaks TLS.
func (m *machine) serve(address string, handler http.Handler, certificates ...tls.Certificate) error {
	return m.machines.network.In(m.Namespace, func() error {
		listener, err := net.Listen("tcp4", address)
		if err != nil {
			return fmt.Errorf("in the node %s: %w", m.name, err)
		}
		if len(certificates) > 0 {
			listener = tls.NewListener(listener, &tls.Config{Certificates: certificates})
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = server.Serve(listener) }()
		return nil
	})
}

func (m *machine) address(port int) string {
	return net.JoinHostPort(m.Addrs()[0].String(), strconv.Itoa(port))
}

func (m *machine) partition(cut bool) error {
	m.cut = cut
	return m.machines.extension.Partition(m.Namespace, cut)
}

// setKubelet stops or starts the machine's kubelet. Its pods run on.
func (m *machine) setKubelet(running bool) (err error) {
	if m.kubeletStopped == running {
		m.kubeletStopped = !running
		_, err = m.run("systemctl", map[bool]string{false: "stop", true: "start"}[running], "kubelet")
	}
	return err
}

// revive undoes what the scenario did to the node. The next job waits until it is ready.
func (m *machine) revive() (err error) {
	if m.stopped {
		_, err = m.machines.site.Node(m.name)
		return err
	}
	if m.cut {
		err = m.partition(false)
	}
	if err == nil && m.changed {
		err = m.register()
	}
	if err != nil {
		return err
	}
	return m.setKubelet(true)
}
