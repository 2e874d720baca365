package kubeapi

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var specPath = field.NewPath("spec")

// problems collects what is wrong with an object.
type problems field.ErrorList

func (p *problems) add(errs ...*field.Error) { *p = append(*p, errs...) }

// invalid adds each message that a validation function returned.
func (p *problems) invalid(path *field.Path, value any, messages ...string) {
	for _, message := range messages {
		p.add(field.Invalid(path, value, message))
	}
}

func (p *problems) forbidIf(present bool, path *field.Path, why string) {
	if present {
		p.add(field.Forbidden(path, why))
	}
}

func (p *problems) portNumber(path *field.Path, port int32) {
	p.invalid(path, port, validation.IsValidPortNum(int(port))...)
}

func (p *problems) protocol(path *field.Path, protocol corev1.Protocol) {
	p.add(oneOf(path, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)...)
}

// address returns the zero Addr for text that is no plain IP address.
func (p *problems) address(path *field.Path, text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" || addr.Is4In6() {
		p.invalid(path, text, "must be a valid IP address")
		return netip.Addr{}
	}
	return addr
}

// routableAddress is address for a place that traffic is sent to.
func (p *problems) routableAddress(path *field.Path, text string) netip.Addr {
	addr := p.address(path, text)
	if addr.IsUnspecified() || addr.IsLoopback() || addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() {
		p.invalid(path, text, "may not be unspecified, loopback or link-local")
	}
	return addr
}

func oneOf[T ~string](path *field.Path, value T, allowed ...T) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}

// unique adds value to seen, and objects if it was there.
func unique[T comparable](seen sets.Set[T], path *field.Path, value T) field.ErrorList {
	if seen.Has(value) {
		return field.ErrorList{field.Duplicate(path, value)}
	}
	seen.Insert(value)
	return nil
}
