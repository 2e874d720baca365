package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

// edge is a Gateway with a listener and a route of each kind.
type edge struct {
	*scenarios.Gateway
	http, tcp, udp *scenarios.Route
}

// share is a Service that has the ports of kit.App, with a weight.
type share struct {
	service *scenarios.Service
	weight  int32
}

func newEdge(s *kit.Script, shares ...share) edge {
	g := s.Gateway("edge", scenarios.HTTPListener(8080), scenarios.TCPListener(80), scenarios.UDPListener(53))
	return edge{g, g.HTTPRoute("web", divide(80, shares)), g.TCPRoute("stream", divide(80, shares)), g.UDPRoute("datagrams", divide(53, shares))}
}

func (e edge) forward(s *kit.Script, text string, shares ...share) {
	s.Together(text, func() {
		e.http.Set(divide(80, shares))
		e.tcp.Set(divide(80, shares))
		e.udp.Set(divide(53, shares))
	})
}

func divide(port uint16, shares []share) scenarios.Rule {
	var backends []scenarios.Backend
	for _, s := range shares {
		backends = append(backends, s.service.Backend(port).Weight(s.weight))
	}
	return scenarios.Forward(backends...)
}

// service declares a Service with the ports of kit.App, and two pods of its own.
func service(s *kit.Script, namespace, name string) *scenarios.Service {
	pods := s.Pods(name, 2)
	return s.Service(namespace+"/"+name, kit.Web.To(pods), kit.DNS.To(pods))
}

// few keeps one flow of each mode that holds a socket.
var few = scenarios.Count(1)
