package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("gateway/tls-terminated",
		"A TLS listener that ends TLS shows its Secret's present certificate, and its connections outlive a rotation.",
		func(s *kit.Script) {
			a := s.Node("a")
			secret := s.Secret("db", "db.test")
			edge := s.Gateway("edge", scenarios.TLSListener(8443).Terminating(secret))
			edge.TLSRoute("db", scenarios.Hostnames("db.test"), scenarios.Forward(service(s, "default", "db").Backend(80)))
			s.Hold(s.Client(a), edge, few)
			secret.Rotate()
		})
}
