package checks_test

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/throughline/throughline/conformance/internal/certificate"
	"github.com/throughline/throughline/scenarios/timeline"
)

// secret gives the Secret "vault/shop" a certificate of that name.
func (s *edgeScene) secret(name string) {
	pair, err := certificate.New(name, "shop.test")
	if err != nil {
		s.t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	s.write(timeline.ObjectRef{APIVersion: "v1", Kind: "Secret", Namespace: "vault", Name: "shop"}, "",
		fmt.Sprintf("type: kubernetes.io/tls, data: {tls.crt: %q, tls.key: %q}", encode(pair.Certificate), encode(pair.Key)))
}

func TestTheCertificateThatAListenerShows(t *testing.T) {
	rotate := func(s *edgeScene) { s.secret("second") }
	revoke := func(s *edgeScene) { s.remove("ReferenceGrant", "vault/allow") }
	shows := func(name string, change func(*edgeScene), settled bool) func(*edgeScene) {
		return func(s *edgeScene) {
			s.secret("first")
			s.put("ReferenceGrant", "vault/allow", `{from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: default}], to: [{group: "", kind: Secret}]}`)
			s.listen("{name: https, protocol: HTTPS, port: 80, tls: {certificateRefs: [{namespace: vault, name: shop}]}, allowedRoutes: {namespaces: {from: All}}}")
			s.through("HTTPRoute", timeline.New, toDNS)
			s.h.Flows[0].ServerName = "shop.test"
			s.meet(1, "t1", "t2")
			if change(s); settled {
				s.settle()
			}
			s.meet(1, "t1")
			probes := s.h.Flows[0].Probes
			probes[len(probes)-1].Certificate = name
		}
	}
	runEdgeCases(t, map[string]edgeCase{
		"the new one":                   {"", "", shows("second", rotate, true)},
		"the old one, during a change":  {"", "", shows("first", rotate, false)},
		"the old one, after the change": {"convergence", "[second] was due", shows("first", rotate, true)},
		"one whose grant has gone":      {"isolation", "no ReferenceGrant permits its Secret", shows("first", revoke, true)},
	})
}
