package realapi

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/topology/kubeclient"
)

// Both programs listen in the server's own network namespace, which nothing else can reach.
// So the token is no secret, and the certificate needs no check.
const (
	etcdURL = "http://127.0.0.1:2379"
	apiHost = "127.0.0.1:6443"
	token   = "throughline"
)

// Dial opens a connection inside the server's network namespace.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// transport speaks HTTP/1.1, which gives each watch a connection and so no limit on their number.
func (d Dial) transport() *http.Transport {
	return &http.Transport{
		DialContext: d, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 16, DisableCompression: true,
	}
}

// roundTripper is a function that sends requests.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// newKubeClient returns a client for which, as for the embedded API's Apply, an unknown field is an error.
func newKubeClient(next http.RoundTripper) (*kubeclient.Client, error) {
	strict := func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPost || r.Method == http.MethodPut {
			r = r.Clone(r.Context())
			r.URL.RawQuery = "fieldValidation=Strict"
		}
		return next.RoundTrip(r)
	}
	return kubeclient.New(&rest.Config{Host: "https://" + apiHost, BearerToken: token, UserAgent: "throughline", Transport: roundTripper(strict)})
}
