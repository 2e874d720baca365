package kubeapi

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"
)

func TestMain(m *testing.M) {
	// One of the default handlers sleeps by the real clock, which a test in virtual time cannot follow.
	utilruntime.ErrorHandlers = nil
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

var dualStack = []netip.Prefix{netip.MustParsePrefix("198.18.0.0/24"), netip.MustParsePrefix("2001:db8::/112")}

// pipeListener connects clients to a server in memory, so that tests run in
// virtual time and can tell that nothing more is going to happen.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// listen serves a handler until the test ends.
func listen(t *testing.T, handler http.Handler) *rest.Config {
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(l) }()
	transport := &http.Transport{DialContext: l.dial}
	t.Cleanup(func() {
		_ = server.Close()
		transport.CloseIdleConnections()
	})
	return &rest.Config{Host: "http://api.invalid", Transport: transport, QPS: -1}
}

// cluster is a server and a client that reaches it directly.
type cluster struct {
	*Server
	t       *testing.T
	config  *rest.Config
	client  *kubernetes.Clientset
	changes []Change
}

// run runs a test in virtual time, on a new dual-stack cluster.
func run(t *testing.T, test func(t *testing.T, c *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t}
		c.Server = must(New(Options{ServiceCIDRs: dualStack, OnChange: func(change Change) { c.changes = append(c.changes, change) }}))
		c.config = listen(t, c.Server)
		c.client = kubernetes.NewForConfigOrDie(c.config)
		test(t, c)
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, is func(error) bool, text string) {
	t.Helper()
	if err == nil || !is(err) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want another that holds %q", err, text)
	}
}

func errOf[T any](_ T, err error) error { return err }

func applyYAML(s *Server, text string) (json.RawMessage, error) {
	return s.Apply(must(yaml.YAMLToJSON([]byte(text))))
}

// set stores a ConfigMap that has the value both as data and as a label.
func (c *cluster) set(name, value string) {
	must(c.Apply(mustJSON(configMap(name, value))))
}

func (c *cluster) unset(name string) {
	c.t.Helper()
	succeeds(c.t, c.Delete("v1", "ConfigMap", "default", name))
}

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"value": value}},
		Data:       map[string]string{"value": value},
	}
}

// send makes a request that client-go would not, with headers given as name and value.
func send(t *testing.T, config *rest.Config, method, path, body string, header ...string) (code int, answer string) {
	req := must(http.NewRequestWithContext(t.Context(), method, config.Host+path, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := config.Transport.RoundTrip(req)
	succeeds(t, err)
	defer func() { _ = resp.Body.Close() }()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}
