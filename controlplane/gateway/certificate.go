package gateway

import (
	"cmp"
	"crypto/tls"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/reconcile"
)

// secure reports whether the listener's clients speak TLS.
func secure(l gatewayv1.Listener) bool {
	return l.Protocol == gatewayv1.HTTPSProtocolType || l.Protocol == gatewayv1.TLSProtocolType
}

// terminates reports whether the listener is the other end of that.
func terminates(l gatewayv1.Listener) bool {
	return secure(l) && (l.TLS == nil || ptr.Deref(l.TLS.Mode, gatewayv1.TLSModeTerminate) == gatewayv1.TLSModeTerminate)
}

func certificateTargets(g *gatewayv1.Gateway, l gatewayv1.Listener) (targets []target) {
	if !terminates(l) || l.TLS == nil {
		return nil
	}
	for _, ref := range l.TLS.CertificateRefs {
		name := typed.Name{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(g.Namespace))), Name: string(ref.Name)}
		targets = append(targets, target{string(ptr.Deref(ref.Group, "")), string(ptr.Deref(ref.Kind, "Secret")), name})
	}
	return targets
}

// resolveCertificates gives the listener all of its certificates, or none. It asks for a grant first, so that a denial tells nothing of what exists.
func (p *Planner) resolveCertificates(g *gatewayv1.Gateway, l *listener) {
	targets := certificateTargets(g, l.Listener)
	if terminates(l.Listener) && len(targets) == 0 {
		l.unresolved, l.whyUnresolved = gatewayv1.ListenerReasonInvalidCertificateRef, "It names no certificate."
	}
	for _, t := range targets {
		switch {
		case !p.permitted(gateways.Kind, g.Namespace, t):
			l.unresolved, l.whyUnresolved = gatewayv1.ListenerReasonRefNotPermitted, t.String()+": no ReferenceGrant permits the reference."
		case !t.is(secrets) || p.certificates[t.name] == nil:
			l.unresolved, l.whyUnresolved = gatewayv1.ListenerReasonInvalidCertificateRef, t.String()+": it is no Secret of the type kubernetes.io/tls with a certificate and its key."
		default:
			l.certificates = append(l.certificates, *p.certificates[t.name])
			continue
		}
		l.certificates = nil
		return
	}
}

func (p *Planner) observeSecret(before, after reconcile.Object) []reconcile.Key {
	name := typed.NameOf(cmp.Or(after, before))
	delete(p.certificates, name)
	if secret := typed.Read[corev1.Secret](after); secret != nil {
		if pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]); err == nil {
			p.certificates[name] = &pair
		}
	}
	return p.certificateHolders(func(secret typed.Name) bool { return secret == name })
}

// certificateHolders returns the keys of the Gateways that name such a Secret.
func (p *Planner) certificateHolders(such func(secret typed.Name) bool) (keys []reconcile.Key) {
	for _, name := range typed.Sorted(p.gateways) {
		g := p.gateways[name]
		if slices.ContainsFunc(g.Spec.Listeners, func(l gatewayv1.Listener) bool {
			return slices.ContainsFunc(certificateTargets(g, l), func(t target) bool { return such(t.name) })
		}) {
			keys = append(keys, name.Key(gateways))
		}
	}
	return keys
}
