package kind

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/topology/kubeapi"
)

// Ports in the nodes. Controllers' gates are on the control plane's address, from firstControllerPort on.
const (
	gatePort            = 6444
	admissionPort       = 6445
	cloudPort           = 6446
	firstControllerPort = 6450
)

// doorway leads targets to the API server. It speaks with that server's certificate and has no
// credentials of its own, so each request is allowed or refused by the target's own account.
type doorway struct {
	certificate tls.Certificate
	authority   []byte
	proxy       *httputil.ReverseProxy

	mu sync.Mutex
	// forbidden has the requests that the target's role does not allow.
	forbidden map[string]bool
}

func newDoorway(config *rest.Config, controlPlane *machine) (*doorway, error) {
	const pki = "/etc/kubernetes/pki/"
	d := &doorway{authority: config.CAData, forbidden: map[string]bool{}}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	if d.certificate, err = tls.LoadX509KeyPair(controlPlane.process.Path(pki+"apiserver.crt"), controlPlane.process.Path(pki+"apiserver.key")); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(d.authority)
	d.proxy = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(server) },
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), ModifyResponse: d.note,
	}
	return d, nil
}

func (d *doorway) note(r *http.Response) error {
	if r.StatusCode == http.StatusForbidden {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.forbidden[fmt.Sprintf("%s %s (forbidden)", r.Request.Method, r.Request.URL.Path)] = true
	}
	return nil
}

func (d *doorway) unserved() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.forbidden))
}

// serve answers at an address inside a node, until the world ends. With a certificate, it speaks TLS.
func (w *world) serve(m *machine, address string, handler http.Handler, certificates ...tls.Certificate) error {
	return w.network.In(m.net, func() error {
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

// gate is one process's way through the doorway, on which its events can be held.
type gate struct {
	*kubeapi.Gate
	address   string
	contacted atomic.Bool
}

func (w *world) openGate(m *machine, address string) (*gate, error) {
	g := &gate{Gate: kubeapi.NewGate(w.doorway.proxy), address: address}
	return g, w.serve(m, address, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		g.contacted.Store(true)
		g.ServeHTTP(rw, r)
	}), w.doorway.certificate)
}

// kubeconfig leads a pod through the gate, as its own account.
func (g *gate) kubeconfig(path string) error {
	return os.WriteFile(path, fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: gate
contexts: [{name: gate, context: {cluster: gate, user: pod}}]
clusters: [{name: gate, cluster: {server: "https://%s", certificate-authority: %s/ca.crt}}]
users: [{name: pod, user: {tokenFile: %[2]s/token}}]
`, g.address, "/var/run/secrets/kubernetes.io/serviceaccount"), 0o644)
}
