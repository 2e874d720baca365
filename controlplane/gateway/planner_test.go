package gateway

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/plannertest"
	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/internal/shares"
)

var testOptions = Options{
	AddressRanges:  []netip.Prefix{netip.MustParsePrefix("198.18.32.0/20"), netip.MustParsePrefix("2001:db8:32::/112")},
	ProxyAddresses: []netip.Addr{netip.MustParseAddr("198.18.2.1")},
}

func object(kind, name, spec string) string {
	namespace, name, _ := strings.Cut(name, "/")
	return fmt.Sprintf("{apiVersion: gateway.networking.k8s.io/v1, kind: %s, metadata: {namespace: %q, name: %s}, spec: %s}", kind, namespace, name, spec)
}

func gatewayAt(name, address, listeners string) string {
	return object("Gateway", "default/"+name, "{gatewayClassName: ours, addresses: ["+address+"], listeners: ["+listeners+"]}")
}

func routeTo(kind, rules string) string {
	return object(kind, "default/route", "{parentRefs: [{name: edge}], rules: ["+rules+"]}")
}

func serviceIn(namespace, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: %s}, spec: {ipFamilies: [IPv4], ports: [{name: web, port: 80}]}}", namespace, name)
}

func sliceOf(namespace, service, name, endpoint string) string {
	return fmt.Sprintf("{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {namespace: %s, name: %s, labels: {kubernetes.io/service-name: %s}},"+
		" addressType: IPv4, ports: [{name: web, port: 8080}], endpoints: [%s]}", namespace, name, service, endpoint)
}

const (
	edgeAddress  = "{value: 198.18.32.1}"
	httpListener = "{name: http, protocol: HTTP, port: 8080}"
	tcpListener  = "{name: tcp, protocol: TCP, port: 80}"
	toApp        = "backendRefs: [{name: app, port: 80}]"
)

// newCluster has the Gateway "edge", with an HTTP and a TCP listener, and the Service "app".
func newCluster(t *testing.T, p *Planner) *plannertest.Cluster {
	c := plannertest.New(t, p)
	c.Apply(object("GatewayClass", "/ours", "{controllerName: "+ControllerName+"}"), gatewayAt("edge", edgeAddress, httpListener+","+tcpListener),
		serviceIn("default", "app"), sliceOf("default", "app", "app", "{addresses: [198.19.1.2]}"))
	c.Settle()
	return c
}

func summary(conditions []metav1.Condition) string {
	var parts []string
	for _, c := range conditions {
		parts = append(parts, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
	}
	return strings.Join(parts, " ")
}

func published(c *plannertest.Cluster) []discoveryv1.EndpointSlice {
	return slices.DeleteFunc(plannertest.List[discoveryv1.EndpointSlice](c, "EndpointSlice"), func(s discoveryv1.EndpointSlice) bool { return s.OwnerReferences == nil })
}

func TestAGatewaySaysWhyItIsNotServed(t *testing.T) {
	for name, test := range map[string]struct{ gateway, want string }{
		"sound":              {gatewayAt("other", "{value: 198.18.32.2}", tcpListener), "Accepted=True/Accepted Programmed=True/Programmed"},
		"no address":         {gatewayAt("other", "", tcpListener), "Accepted=True/Accepted Programmed=True/Programmed"},
		"a taken address":    {gatewayAt("other", edgeAddress, tcpListener), "Accepted=True/Accepted Programmed=False/AddressNotUsable"},
		"a foreign address":  {gatewayAt("other", "{value: 198.19.0.1}", tcpListener), "Accepted=True/Accepted Programmed=False/AddressNotUsable"},
		"a hostname":         {gatewayAt("other", "{type: Hostname, value: edge.test}", tcpListener), "Accepted=False/UnsupportedAddress Programmed=False/Invalid"},
		"no certificate":     {gatewayAt("other", "", "{name: tls, protocol: HTTPS, port: 443}"), "Accepted=True/Accepted Programmed=False/Invalid"},
		"only QUIC":          {gatewayAt("other", "", "{name: quic, protocol: example.test/quic, port: 443}"), "Accepted=False/ListenersNotValid Programmed=False/Invalid"},
		"also QUIC":          {gatewayAt("other", "", tcpListener+",{name: quic, protocol: example.test/quic, port: 443}"), "Accepted=True/ListenersNotValid Programmed=True/Programmed"},
		"no proxy in IPv6":   {gatewayAt("other", "{value: '2001:db8:32::1'}", httpListener), "Accepted=False/ListenersNotValid Programmed=False/Invalid"},
		"another controller": {object("Gateway", "default/other", "{gatewayClassName: theirs, listeners: ["+tcpListener+"]}"), ""},
	} {
		c := newCluster(t, New(testOptions))
		c.Apply(test.gateway)
		c.Settle()
		served := len(plannertest.List[corev1.Service](c, "Service")) == 3
		if got := summary(plannertest.List[gatewayv1.Gateway](c, "Gateway")[1].Status.Conditions); got != test.want || served != strings.HasSuffix(got, "/Programmed") {
			t.Errorf("%s: the status is %q and served is %t, want %q", name, got, served, test.want)
		}
	}
}

func TestWithoutFlagsAnHTTPGatewayIsRefusedAndMakesNoService(t *testing.T) {
	c := newCluster(t, New(Options{}))
	c.Apply(gatewayAt("edge", "", httpListener))
	writes := c.Settle()
	if got := plannertest.List[gatewayv1.Gateway](c, "Gateway")[0].Status.Listeners[0].Conditions[0]; len(writes) != 1 || !strings.Contains(got.Message, "--proxy-address") {
		t.Errorf("the condition is %v, after the writes %v", got, writes)
	}
}

func TestAnAddressPassesToTheNextGatewayThatAsksForIt(t *testing.T) {
	c := newCluster(t, New(testOptions))
	c.Apply(gatewayAt("heir", edgeAddress, tcpListener))
	c.Settle()
	c.Delete("Gateway", "default", "edge")
	c.Settle()
	if got := plannertest.List[corev1.Service](c, "Service"); len(got) != 2 || got[1].OwnerReferences[0].Name != "heir" || len(published(c)) != 0 {
		t.Errorf("the Services are %v, and the slices %v", got, published(c))
	}
}

func TestARouteSaysWhatIsWrongWithIt(t *testing.T) {
	const accepted, mirror = "Accepted=True/Accepted ", "filters: [{type: RequestMirror, requestMirror: {backendRef: {name: app, port: 80}}}]"
	tls := object("BackendTLSPolicy", "default/tls", `{targetRefs: [{group: "", kind: Service, name: app}]}`)
	for name, test := range map[string]struct{ rules, also, want string }{
		"no port":          {"{backendRefs: [{name: app}]}", "", accepted + "ResolvedRefs=False/UnsupportedValue"},
		"a policy for TLS": {"{" + toApp + "}", tls, accepted + "ResolvedRefs=False/UnsupportedProtocol"},
		"one odd filter":   {"{" + toApp + "}, {" + mirror + "}", "", accepted + "ResolvedRefs=True/ResolvedRefs PartiallyInvalid=True/UnsupportedValue"},
		"only a pattern":   {"{matches: [{path: {type: RegularExpression, value: .*}}]}", "", "Accepted=False/UnsupportedValue ResolvedRefs=True/ResolvedRefs"},
	} {
		c := newCluster(t, New(testOptions))
		c.Apply(routeTo("HTTPRoute", test.rules))
		c.Settle()
		if test.also != "" {
			c.Apply(test.also)
			c.Settle()
		}
		if got := summary(plannertest.List[gatewayv1.HTTPRoute](c, "HTTPRoute")[0].Status.Parents[0].Conditions); got != test.want {
			t.Errorf("%s: the status is %q, want %q", name, got, test.want)
		}
	}
}

func TestAnotherControllersStatusIsKept(t *testing.T) {
	c := newCluster(t, New(testOptions))
	c.Apply(strings.TrimSuffix(routeTo("TCPRoute", "{"+toApp+"}"), "}") + ", status: {parents: [{parentRef: {name: theirs}, controllerName: example.test/other}]}}")
	for _, want := range []int{2, 1} {
		c.Settle()
		if got := plannertest.List[gatewayv1.TCPRoute](c, "TCPRoute")[0].Status.Parents; len(got) != want || got[0].ControllerName != "example.test/other" {
			t.Fatalf("the parents are %v, want %d", got, want)
		}
		if want == 2 {
			c.Delete("Gateway", "default", "edge")
		}
	}
}

func TestMovingARouteNeverLeavesAShareWithoutEndpoints(t *testing.T) {
	c := newCluster(t, New(testOptions))
	c.Apply(routeTo("TCPRoute", "{"+toApp+"}"), serviceIn("default", "next"), sliceOf("default", "next", "next", "{addresses: [198.19.1.3]}"))
	for i := range 8 {
		for _, service := range []string{"app", "next"} {
			c.Apply(sliceOf("default", service, fmt.Sprint(service, i), "{addresses: [198.19.1.9], conditions: {ready: false}}"))
		}
	}
	c.Settle()
	c.AfterWrite = func() {
		serving := map[string]bool{}
		for _, s := range published(c) {
			_, rank := usable(s.Endpoints[0])
			serving[s.Annotations[shares.Name]] = serving[s.Annotations[shares.Name]] || rank > 0
		}
		for share, ok := range serving {
			if !ok || len(serving) < 2 {
				t.Fatalf("the share %s of %v has no endpoint", share, serving)
			}
		}
	}
	c.Apply(routeTo("TCPRoute", "{backendRefs: [{name: next, port: 80}]}"))
	if writes := c.Settle(); len(writes) < 18 {
		t.Errorf("the move took only %v", writes)
	}
}

func TestARefusedServiceDoesNotHoldUpARevocation(t *testing.T) {
	c := newCluster(t, New(testOptions))
	c.Apply(serviceIn("team", "api"), sliceOf("team", "api", "api", "{addresses: [198.19.1.7]}"), routeTo("TCPRoute", "{backendRefs: [{namespace: team, name: api, port: 80}]}"),
		object("ReferenceGrant", "team/allow", `{from: [{group: gateway.networking.k8s.io, kind: TCPRoute, namespace: default}], to: [{group: "", kind: Service}]}`))
	listed := func() bool {
		c.Settle()
		return strings.Contains(fmt.Sprint(published(c)), "198.19.1.7")
	}
	granted := listed()
	c.Refuse = func(w reconcile.Write) error {
		if w.Resource == reconcile.Services {
			return errors.New("denied by a quota")
		}
		return nil
	}
	c.Apply(gatewayAt("edge", edgeAddress, tcpListener))
	c.Delete("ReferenceGrant", "team", "allow")
	if !granted || listed() {
		t.Errorf("the backend was listed with the grant: %t; and without it: %t", granted, listed())
	}
}

// busyPorts refuses the first few ports that it is asked for.
type busyPorts struct {
	refusals int
	open     []uint16
}

func (b *busyPorts) Open(port uint16) error {
	if b.refusals--; b.refusals >= 0 {
		return errors.New("address already in use")
	}
	b.open = append(b.open, port)
	return nil
}

func (b *busyPorts) Close(port uint16) {
	b.open = slices.DeleteFunc(b.open, func(p uint16) bool { return p == port })
}

func TestARestartKeepsTheProxysPortAndWritesNothing(t *testing.T) {
	first, second, options := &busyPorts{refusals: 3}, &busyPorts{}, testOptions
	options.Sockets = first
	c := newCluster(t, New(options))
	options.Sockets = second
	c.Restart(New(options))
	if writes := c.Settle(); len(writes) > 0 || len(first.open) != 1 || !slices.Equal(first.open, second.open) {
		t.Errorf("the ports were %v and are %v, after the writes %v", first.open, second.open, writes)
	}
	c.Apply(gatewayAt("edge", edgeAddress, tcpListener))
	c.Settle()
	if len(second.open) > 0 {
		t.Errorf("%v stays open without a listener", second.open)
	}
}

func TestAListenerSaysWhenTheProxyCannotListen(t *testing.T) {
	options := testOptions
	options.Sockets = &busyPorts{refusals: 1 << 20}
	got := plannertest.List[gatewayv1.Gateway](newCluster(t, New(options)), "Gateway")[0].Status.Listeners[0].Conditions[0]
	if got.Reason != "PortUnavailable" || !strings.Contains(got.Message, "address already in use") {
		t.Errorf("the condition is %v", got)
	}
}

func TestEveryGatewayHasAValidServiceName(t *testing.T) {
	seen := map[typed.Name]bool{}
	for _, name := range []string{"edge", "ed.ge", "1", "1-2.a", strings.Repeat("a", 253), strings.Repeat("a", 252)} {
		got := serviceName(typed.Name{Name: name})
		if faults := validation.IsDNS1035Label(got.Name); len(faults) > 0 || seen[got] || !isDerived(got.Name) {
			t.Errorf("%s gets %s: %v", name, got, faults)
		}
		seen[got] = true
	}
}
