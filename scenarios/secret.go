package scenarios

import (
	"fmt"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Secret holds a certificate and its key, which the testbed makes when the scenario runs.
type Secret struct {
	custom
	hostname string
	// issued counts its certificates.
	issued int
}

// Secret declares one for a hostname, by "namespace/name" or by its name in the default namespace.
func (s *Script) Secret(name, hostname string) *Secret {
	secret := &Secret{custom: s.custom("v1", "Secret", name), hostname: hostname}
	secret.Rotate()
	return secret
}

// Rotate gives the Secret a new certificate.
func (c *Secret) Rotate() *Step {
	c.issued++
	certificate := fmt.Sprintf("%s-%s-%d.%s", c.ref.Namespace, c.ref.Name, c.issued, c.hostname)
	return c.write(timeline.Action{Apply: fmt.Appendf(nil,
		`{"apiVersion":"v1","kind":"Secret","metadata":{"namespace":%q,"name":%q},"type":"kubernetes.io/tls","data":{"tls.crt":"$(certificate.%s)","tls.key":"$(key.%[3]s)"}}`,
		c.ref.Namespace, c.ref.Name, certificate)}, "rotate the certificate of")
}

func (c *Secret) applyToGrant(spec *gatewayv1.ReferenceGrantSpec) {
	GrantTo("", c.ref.Kind, c.ref.Name).applyToGrant(spec)
}

func (g *Gateway) applyToGrant(spec *gatewayv1.ReferenceGrantSpec) {
	GrantFrom(gatewayv1.GroupName, g.ref.Kind, g.ref.Namespace).applyToGrant(spec)
}
