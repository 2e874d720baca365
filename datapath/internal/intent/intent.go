// Package intent reads from Kubernetes objects what they ask of one node. Its functions are pure.
package intent

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// Intent is what one object asks for.
type Intent struct {
	Claims []plan.Claim
	// HealthCheck has port zero if there is none.
	HealthCheck HealthCheck
	// Ignored says which of the object's fields made no sense. The rest is still served.
	Ignored error
}

// HealthCheck is a Service's health-check node port.
type HealthCheck struct {
	Namespace, Name string
	Port            uint16
	// IPv4 and IPv6 count the ready endpoints on the node.
	IPv4, IPv6 int
}

func (in *Intent) ignore(format string, args ...any) {
	in.Ignored = errors.Join(in.Ignored, fmt.Errorf(format, args...))
}

func (in *Intent) addr(field, text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" {
		in.ignore("%s %q is not an IP address", field, text)
		return addr, false
	}
	return addr.Unmap(), true
}

// addrs reads addresses that each stand for one host.
func (in *Intent) addrs(field string, texts ...string) (addrs []netip.Addr) {
	for _, text := range texts {
		switch addr, ok := in.addr(field, text); {
		case !ok:
		case !addr.IsGlobalUnicast() && !addr.IsLinkLocalUnicast():
			in.ignore("%s %s is unspecified, loopback or multicast", field, addr)
		default:
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func (in *Intent) port(field string, number int32) (uint16, bool) {
	if number < 1 || number > math.MaxUint16 {
		in.ignore("%s %d is not a port", field, number)
		return 0, false
	}
	return uint16(number), true
}

func (in *Intent) protocol(name corev1.Protocol) (plan.Protocol, bool) {
	switch name {
	case corev1.ProtocolTCP, "":
		return plan.TCP, true
	case corev1.ProtocolUDP:
		return plan.UDP, true
	case corev1.ProtocolSCTP:
		return plan.SCTP, true
	}
	in.ignore("protocol %q is not TCP, UDP or SCTP", name)
	return 0, false
}

func (in *Intent) claim(object *metav1.ObjectMeta, kind plan.Kind, frontend plan.Frontend, entry plan.Entry) {
	entry.Kind = kind
	entry.Owner = plan.Owner{Name: object.Namespace + "/" + object.Name, Incarnation: digest(object.UID)}
	in.Claims = append(in.Claims, plan.Claim{Frontend: frontend, Entry: entry, Created: object.CreationTimestamp.Time})
}

func digest(parts ...any) uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprintln(h, parts...) // a hash takes every write
	return h.Sum64()
}

// everywhere stands for all the node's addresses of the family of like.
func everywhere(like netip.Addr) netip.Addr {
	if like.Is4() {
		return netip.IPv4Unspecified()
	}
	return netip.IPv6Unspecified()
}
