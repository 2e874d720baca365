// Package intent reads from Kubernetes objects what they ask of one node. Its functions are pure.
package intent

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/datapath/internal/plan"
)

// Intent is what one object asks for.
type Intent struct {
	Claims []plan.Claim
	// HealthCheck has port zero if there is none.
	HealthCheck HealthCheck
	faults
}

// faults reads fields, and collects what is wrong with them.
type faults struct {
	// Ignored says which of the object's fields made no sense. The rest is still served.
	Ignored error
}

// origin is the object behind claims.
type origin struct {
	owner   plan.Owner
	created time.Time
}

func originOf(object *metav1.ObjectMeta) origin {
	return origin{plan.Owner{Name: object.Namespace + "/" + object.Name, Incarnation: digest(object.UID)}, object.CreationTimestamp.Time}
}

// HealthCheck is a Service's health-check node port.
type HealthCheck struct {
	Namespace, Name string
	Port            uint16
	// IPv4 and IPv6 count the ready endpoints on the node.
	IPv4, IPv6 int
}

func (f *faults) ignore(format string, args ...any) {
	f.Ignored = errors.Join(f.Ignored, fmt.Errorf(format, args...))
}

func (f *faults) addr(field, text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(text)
	if err != nil || addr.Zone() != "" {
		f.ignore("%s %q is not an IP address", field, text)
		return addr, false
	}
	return addr.Unmap(), true
}

// addrs reads addresses that each stand for one host.
func (f *faults) addrs(field string, texts ...string) (addrs []netip.Addr) {
	for _, text := range texts {
		switch addr, ok := f.addr(field, text); {
		case !ok:
		case !addr.IsGlobalUnicast() && !addr.IsLinkLocalUnicast():
			f.ignore("%s %s is unspecified, loopback or multicast", field, addr)
		default:
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func (f *faults) port(field string, number int32) (uint16, bool) {
	if number < 1 || number > math.MaxUint16 {
		f.ignore("%s %d is not a port", field, number)
		return 0, false
	}
	return uint16(number), true
}

func (f *faults) protocol(name corev1.Protocol) (plan.Protocol, bool) {
	switch name {
	case corev1.ProtocolTCP, "":
		return plan.TCP, true
	case corev1.ProtocolUDP:
		return plan.UDP, true
	case corev1.ProtocolSCTP:
		return plan.SCTP, true
	}
	f.ignore("protocol %q is not TCP, UDP or SCTP", name)
	return 0, false
}

func (in *Intent) claim(by origin, kind plan.Kind, frontend plan.Frontend, entry plan.Entry) {
	entry.Kind, entry.Owner = kind, by.owner
	in.Claims = append(in.Claims, plan.Claim{Frontend: frontend, Entry: entry, Created: by.created})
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
