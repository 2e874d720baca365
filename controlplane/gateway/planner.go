// Package gateway is the controller of Gateways, their routes and ReferenceGrants. It publishes each Gateway as a
// Service with weighted EndpointSlices, which the node agent serves. For a TCP or UDP listener the slices list the
// backends; for any other they list the controller's own reverse proxy.
//
// It is not a promised API.
package gateway

import (
	"crypto/tls"
	"net/netip"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/internal/multimap"
)

const (
	// ControllerName is what a GatewayClass names to have its Gateways served here.
	ControllerName = members.Group + "/gateway"
	// locationLabel says where a Gateway is, in the terms of NetworkServices' members.
	locationLabel = members.Group + "/location"
)

func gatewayResource(kind, plural string, optional bool) reconcile.Resource {
	return reconcile.Resource{GroupVersionResource: schema.GroupVersionResource{Group: gatewayv1.GroupName, Version: "v1", Resource: plural}, Kind: kind, Optional: optional}
}

var (
	classes     = gatewayResource("GatewayClass", "gatewayclasses", false)
	gateways    = gatewayResource("Gateway", "gateways", false)
	httpRoutes  = gatewayResource("HTTPRoute", "httproutes", true)
	tcpRoutes   = gatewayResource("TCPRoute", "tcproutes", true)
	udpRoutes   = gatewayResource("UDPRoute", "udproutes", true)
	tlsRoutes   = gatewayResource("TLSRoute", "tlsroutes", true)
	grants      = gatewayResource("ReferenceGrant", "referencegrants", true)
	tlsPolicies = gatewayResource("BackendTLSPolicy", "backendtlspolicies", true)

	secrets         = reconcile.Resource{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("secrets"), Kind: "Secret"}.Where("type", string(corev1.SecretTypeTLS))
	networkServices = reconcile.Resource{GroupVersionResource: members.Services.GroupVersionResource, Kind: members.Services.Kind, Optional: true}
)

// Options say where the controller runs.
type Options struct {
	// AddressRanges hold the addresses that Gateways may ask for.
	AddressRanges []netip.Prefix
	// ProxyAddresses are where nodes reach the HTTP proxy, one for each family. A family without one has no HTTP listeners.
	ProxyAddresses []netip.Addr
	// Sockets is nil where nothing really listens, as in a simulation.
	Sockets Sockets
}

// Sockets opens and closes the HTTP proxy's ports.
type Sockets interface {
	Open(port uint16) error
	Close(port uint16)
}

// Planner is the controller. [Planner.Decide] may be called from any goroutine.
type Planner struct {
	options Options

	classes         typed.Store[gatewayv1.GatewayClass]
	gateways        typed.Store[gatewayv1.Gateway]
	routes          map[reconcile.Key]*route
	namespaces      typed.Store[corev1.Namespace]
	services        typed.Store[corev1.Service]
	networkServices typed.Store[members.NetworkService]
	slices          typed.Store[discoveryv1.EndpointSlice]
	// certificates has those of the Secrets that hold a valid one.
	certificates map[typed.Name]*tls.Certificate
	// grants and tlsPolicies are by namespace.
	grants      map[string]typed.Store[gatewayv1.ReferenceGrant]
	tlsPolicies map[string]typed.Store[gatewayv1.BackendTLSPolicy]

	// children has the routes that name each Gateway, users those that name each backend, and residents those of each namespace.
	children  multimap.Map[typed.Name, reconcile.Key]
	users     multimap.Map[target, reconcile.Key]
	residents multimap.Map[string, reconcile.Key]
	// slicesOf has the slices of each backend, and published those of each Gateway.
	slicesOf  multimap.Map[target, typed.Name]
	published multimap.Map[typed.Name, typed.Name]

	// ports has the proxy's port for each Gateway's ports that it serves, and tables a *table for each of the proxy's.
	ports  map[typed.Name]map[gatewayv1.PortNumber]uint16
	tables sync.Map
}

// New returns a planner that knows no object.
func New(options Options) *Planner {
	return &Planner{
		options: options, certificates: map[typed.Name]*tls.Certificate{},
		classes: typed.Store[gatewayv1.GatewayClass]{}, gateways: typed.Store[gatewayv1.Gateway]{}, routes: map[reconcile.Key]*route{},
		namespaces: typed.Store[corev1.Namespace]{}, services: typed.Store[corev1.Service]{},
		networkServices: typed.Store[members.NetworkService]{}, slices: typed.Store[discoveryv1.EndpointSlice]{},
		grants: map[string]typed.Store[gatewayv1.ReferenceGrant]{}, tlsPolicies: map[string]typed.Store[gatewayv1.BackendTLSPolicy]{},
		children: multimap.Map[typed.Name, reconcile.Key]{}, users: multimap.Map[target, reconcile.Key]{}, residents: multimap.Map[string, reconcile.Key]{},
		slicesOf: multimap.Map[target, typed.Name]{}, published: multimap.Map[typed.Name, typed.Name]{},
		ports: map[typed.Name]map[gatewayv1.PortNumber]uint16{},
	}
}

// Resources implements reconcile.Planner.
func (*Planner) Resources() []reconcile.Resource {
	return []reconcile.Resource{classes, gateways, httpRoutes, tcpRoutes, udpRoutes, tlsRoutes, grants, tlsPolicies, secrets, reconcile.Namespaces, reconcile.Services, networkServices, reconcile.EndpointSlices}
}

// Plan implements reconcile.Planner. Gateways sort before routes, so traffic changes before a route's status says so.
func (p *Planner) Plan(key reconcile.Key, now time.Time) []reconcile.Write {
	name := typed.Name{Namespace: key.Namespace, Name: key.Name}
	switch key.Kind {
	case classes.Kind:
		return p.planClass(name, now)
	case gateways.Kind:
		return p.planGateway(name, now)
	}
	return p.planRoute(key, now)
}

// own returns the Gateway if it exists and is this controller's to serve.
func (p *Planner) own(name typed.Name) *gatewayv1.Gateway {
	g := p.gateways[name]
	if g == nil || g.DeletionTimestamp != nil {
		return nil
	}
	if class := p.classes[typed.Name{Name: string(g.Spec.GatewayClassName)}]; class == nil || class.Spec.ControllerName != ControllerName {
		return nil
	}
	return g
}
