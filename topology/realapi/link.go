package realapi

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"k8s.io/client-go/rest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// newObjects returns a client for which, as for the embedded API's Apply, an unknown field is an error.
func newObjects(transport http.RoundTripper) (*Objects, error) {
	objects, err := NewObjects(&rest.Config{Host: "https://" + apiHost, BearerToken: token, UserAgent: "throughline", Transport: transport, Timeout: patience})
	if err == nil {
		objects.FieldValidation = metav1.FieldValidationStrict
	}
	return objects, err
}
