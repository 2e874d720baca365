package gateway

import (
	"crypto/tls"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/certificate"
	"github.com/throughline/throughline/conformance/internal/oracle"
)

func speaksTLS(l gatewayv1.Listener) bool {
	return l.Protocol == gatewayv1.HTTPSProtocolType || l.Protocol == gatewayv1.TLSProtocolType
}

// certificates is what a listener may show, by common name, over all mixes of the versions in a span.
type certificates struct {
	due map[string]bool
	// ungranted are those that it names, and that no grant lets it have.
	ungranted map[string]bool
	// faults are the reasons for which its references may be invalid. Then it may show a certificate of the implementation's own.
	faults []string
}

// certificatesOf adds what one version of a listener may show.
func (d *derivation) certificatesOf(g *gatewayv1.Gateway, l gatewayv1.Listener, c *certificates) {
	config := oracle.ValueOr(l.TLS, gatewayv1.ListenerTLSConfig{})
	if oracle.ValueOr(config.Mode, gatewayv1.TLSModeTerminate) == gatewayv1.TLSModePassthrough {
		c.due[certificate.OfBackends] = true
		return
	}
	for _, ref := range orDefault(config.CertificateRefs) {
		to := referent{
			string(oracle.ValueOr(ref.Group, "")), string(oracle.ValueOr(ref.Kind, "Secret")),
			string(oracle.ValueOr(ref.Namespace, gatewayv1.Namespace(g.Namespace))), string(ref.Name),
		}
		granted := d.granted("Gateway", g.Namespace, to)
		if !granted.Must {
			c.faults = append(c.faults, string(gatewayv1.ListenerReasonRefNotPermitted))
		}
		versions := oracle.Versions(&d.Window, d.model.secrets, func(s *corev1.Secret) bool { return to == referent{"", "Secret", s.Namespace, s.Name} })
		for _, secret := range orDefault(slices.Concat(versions...)) {
			data := oracle.ValueOr(secret, corev1.Secret{}).Data
			switch pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]); {
			case err != nil:
				c.faults = append(c.faults, string(gatewayv1.ListenerReasonInvalidCertificateRef))
			case granted.May:
				c.due[pair.Leaf.Subject.CommonName] = true
			default:
				c.ungranted[pair.Leaf.Subject.CommonName] = true
			}
		}
	}
}

func noCertificates() certificates {
	return certificates{due: map[string]bool{}, ungranted: map[string]bool{}}
}

func (c certificates) same(o certificates) bool {
	return maps.Equal(c.due, o.due) && maps.Equal(c.ungranted, o.ungranted) && slices.Equal(c.faults, o.faults)
}

// handshake judges the certificate that a new connection was shown. Where no route is due, an implementation may show its own.
func (j judge) handshake(p *history.Probe, r *routing) {
	switch c := r.certificates; {
	case p.Certificate == "" || c.due[p.Certificate]:
	case c.ungranted[p.Certificate]:
		j.Find(grantsAreNeeded, "the certificate %s was shown, though no ReferenceGrant permits its Secret", p.Certificate)
	case len(c.faults) > 0 || len(c.due) == 0 || r.unrouted && len(p.Arrivals) == 0:
	case j.starting(p):
		j.Find(startsWithRoutes, "the certificate %.80s was shown, where %v was due", p.Certificate, slices.Sorted(maps.Keys(c.due)))
	default:
		j.Find(certificateIsCurrent, "the certificate %.80s was shown, where %v was due", p.Certificate, slices.Sorted(maps.Keys(c.due)))
	}
}
