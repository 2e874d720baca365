package timeline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Request makes each probe of a flow the body of an HTTP/1.1 POST.
type Request struct {
	// Host is the Host header. Empty means the address that the flow goes to.
	Host string `json:"host,omitempty"`
	// Path starts with a slash, and may have a query.
	Path    string            `json:"path"`
	Headers map[string]string `json:"headers,omitempty"`
}

// String names the request for people, as in "shop.test/cart[version=2]".
func (r Request) String() string {
	text := r.Host + r.Path
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		text += "[" + name + "=" + r.Headers[name] + "]"
	}
	return text
}

var (
	requestHost = regexp.MustCompile(`^[A-Za-z0-9.-]*(:[0-9]+)?$`)
	requestPath = regexp.MustCompile(`^/([A-Za-z0-9/._~-]|%2F)*(\?[!-~]*)?$`)
	headerName  = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
	headerValue = regexp.MustCompile(`^[!-~]([ -~]*[!-~])?$`)
)

func (r *Request) check() error {
	if !requestHost.MatchString(r.Host) {
		return fmt.Errorf("the host %q is not a name with an optional port", r.Host)
	}
	if _, err := url.ParseRequestURI(r.Path); err != nil || !requestPath.MatchString(r.Path) || strings.Contains(r.Path, "/.") {
		return fmt.Errorf("the path %q is not a plain one such as /cart?item=1", r.Path)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		switch {
		case !headerName.MatchString(name) || !headerValue.MatchString(r.Headers[name]):
			return fmt.Errorf("the header %q needs a name of letters, digits and dashes, and a printable value", name)
		case slices.Contains([]string{"host", "content-length", "transfer-encoding", "connection", "expect", "upgrade"}, strings.ToLower(name)):
			return fmt.Errorf("the header %s is the probe's own", name)
		}
	}
	return nil
}

// noteGateway remembers a Gateway that flows can go to: one in the default namespace that asks for the address of its name.
func (v *validator) noteGateway(object json.RawMessage) {
	var g struct {
		Kind     string
		Metadata struct{ Name, Namespace string }
		Spec     struct{ Addresses []struct{ Value string } }
	}
	if json.Unmarshal(object, &g) != nil || g.Kind != "Gateway" || g.Metadata.Namespace != "" && g.Metadata.Namespace != Namespace {
		return
	}
	for _, address := range g.Spec.Addresses {
		v.gateways[g.Metadata.Name] = append(v.gateways[g.Metadata.Name], address.Value)
	}
}

// routed checks what only flows through a Gateway may do.
func (v *validator) routed(f Flow) error {
	address := fmt.Sprintf("$(address.%s.%s)", f.To.Service, f.To.Family)
	switch {
	case f.To.Via != Gateway && (f.HTTP != nil || f.ServerName != ""):
		return errors.New("HTTP requests go to a Gateway, and so does TLS")
	case f.To.Via != Gateway:
		return nil
	case v.hosts[GatewayController.Host()] == nil:
		return errors.New("a Gateway needs the gateway controller")
	case !slices.Contains(v.gateways[f.To.Service], address):
		return fmt.Errorf("there is no Gateway named %q in the namespace %s that asks for the address %s", f.To.Service, Namespace, address)
	case v.hosts[f.From].kind == outsideHost && v.hosts[f.From].behindCloud:
		return errors.New("a Gateway cannot stand behind a cloud's balancer")
	case f.To.Protocol == SCTP:
		return errors.New("a Gateway has no SCTP listeners")
	case f.ServerName != "" && (f.To.Protocol != TCP || f.HalfClose || len(validation.IsDNS1123Subdomain(f.ServerName)) > 0):
		return fmt.Errorf("TLS goes over TCP, to a server name such as shop.test, and not to %q", f.ServerName)
	case f.ServerName != "" && f.HTTP != nil && f.HTTP.Host != f.ServerName:
		return errors.New("a request over TLS has the server's name as its host")
	case f.HTTP == nil:
		return nil
	case f.To.Protocol != TCP:
		return errors.New("HTTP requests go over TCP")
	}
	return f.HTTP.check()
}

// ofGatewayObject notes what a Gateway or an HTTPRoute uses beyond the core.
func (n needs) ofGatewayObject(object json.RawMessage) {
	var o struct {
		Kind string
		Spec struct {
			Listeners []struct {
				Protocol string
				TLS      struct{ Mode string }
			}
			ParentRefs []struct{ Port int }
			Rules      []struct {
				Matches []struct {
					Method      string
					QueryParams []json.RawMessage
				}
			}
		}
	}
	if !bytes.Contains(object, []byte("gateway.networking.k8s.io/")) || json.Unmarshal(object, &o) != nil {
		return
	}
	for _, l := range o.Spec.Listeners {
		n.when(l.Protocol == "TLS", FeatureGatewayTLS)
		n.when(l.Protocol == "TLS" && l.TLS.Mode != "Passthrough", FeatureGatewayTLSTerminate)
	}
	for _, ref := range o.Spec.ParentRefs {
		n.when(o.Kind == "HTTPRoute" && ref.Port != 0, FeatureGatewayPorts)
	}
	for _, rule := range o.Spec.Rules {
		for _, m := range rule.Matches {
			n.when(m.Method != "", FeatureGatewayMethods)
			n.when(len(m.QueryParams) > 0, FeatureGatewayQueries)
		}
	}
}
