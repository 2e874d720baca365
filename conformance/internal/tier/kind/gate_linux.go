package kind

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"sync"
	"sync/atomic"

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

// apiProxy leads targets to the API server. It speaks with that server's certificate and has no
// credentials of its own, so each request is allowed or refused by the target's own account.
type apiProxy struct {
	certificate tls.Certificate
	authority   []byte
	proxy       *httputil.ReverseProxy

	mu sync.Mutex
	// forbidden has the requests that the target's role does not allow.
	forbidden map[string]bool
}

func newAPIProxy(config *rest.Config, controlPlane *machine) (*apiProxy, error) {
	const pki = "/etc/kubernetes/pki/"
	p := &apiProxy{authority: config.CAData, forbidden: map[string]bool{}}
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	if p.certificate, err = tls.LoadX509KeyPair(controlPlane.process.Path(pki+"apiserver.crt"), controlPlane.process.Path(pki+"apiserver.key")); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.authority)
	p.proxy = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(server) },
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0), ModifyResponse: p.noteForbidden,
	}
	return p, nil
}

func (p *apiProxy) noteForbidden(r *http.Response) error {
	if r.StatusCode == http.StatusForbidden {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.forbidden[fmt.Sprintf("%s %s (forbidden)", r.Request.Method, r.Request.URL.Path)] = true
	}
	return nil
}

func (p *apiProxy) unserved() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.forbidden))
}

// gate is one process's way through the API proxy, on which its events can be held.
type gate struct {
	*kubeapi.Gate
	address   string
	contacted atomic.Bool
}

func (p *apiProxy) openGate(m *machine, address string) (*gate, error) {
	g := &gate{Gate: kubeapi.NewGate(p.proxy), address: address}
	return g, m.serve(address, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		g.contacted.Store(true)
		g.ServeHTTP(rw, r)
	}), p.certificate)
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
