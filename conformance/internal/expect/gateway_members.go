package expect

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// shardCapacity is the most members in one shard.
const shardCapacity = 100

// networkService is a NetworkService, as its definition describes it.
type networkService struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Ports   []memberPort
		Members []listedMember
	}
	Status struct{ Conditions []metav1.Condition }
}

type memberPort struct {
	Name, AppProtocol string
	Port              int32
}

type listedMember struct {
	Name, IPv4, IPv6, Location string
	Ready                      *bool
}

// addresses returns each member's address in the one family that counts: IPv6 if any member has it.
func (s *networkService) addresses() map[string]netip.Addr {
	v4, v6 := map[string]netip.Addr{}, map[string]netip.Addr{}
	for _, m := range s.Spec.Members {
		if addr, err := netip.ParseAddr(m.IPv4); err == nil && addr.Is4() && addr.IsGlobalUnicast() {
			v4[m.Name] = addr
		}
		if addr, err := netip.ParseAddr(m.IPv6); err == nil && !addr.Unmap().Is4() && addr.IsGlobalUnicast() {
			v6[m.Name] = addr
		}
	}
	if len(v6) > 0 {
		return v6
	}
	return v4
}

// sharedArea counts the parts of a location that another has too, from the widest on.
func sharedArea(location, other string) (parts int) {
	for area := ""; location != ""; parts++ {
		var part string
		if part, location, _ = strings.Cut(location, "."); !strings.HasPrefix(other+".", area+part+".") {
			break
		}
		area += part + "."
	}
	return parts
}

// resolveMembers goes by the NetworkService itself, not by its shards. Those change one by one, so while
// it changes any of its ready members may serve, if none that is ready throughout is nearer.
func (d *derivation) resolveMembers(r *reference, to referent, number int32, location string) {
	b := backends{candidates: Set{}, serving: Set{}, listed: Set{}}
	// steady has the least nearness of each member that is ready in every version, and best the most of any backend.
	var steady map[string]int
	best, valid := map[netip.AddrPort]int{}, false
	for _, s := range specsOf(d, d.gateways.members, to.namespace, to.name) {
		ports := valueOr(s, networkService{}).Spec.Ports
		i := slices.IndexFunc(ports, func(p memberPort) bool { return p.Port == number })
		if i < 0 {
			r.faults = append(r.faults, gatewayv1.RouteReasonBackendNotFound)
		}
		ready, nearest, top := map[string]int{}, Set{}, 0
		if i >= 0 && r.plain(d.needsTLS(to, ports[i].Name, ports[i].AppProtocol)) {
			valid = true
			addresses := s.addresses()
			for _, m := range s.Spec.Members {
				if addr, has := addresses[m.Name]; has && valueOr(m.Ready, true) {
					backend, near := netip.AddrPortFrom(addr, uint16(number)), sharedArea(location, m.Location)
					// A port that is renamed has no members until its shards follow.
					ready[ports[i].Name+"/"+m.Name], best[backend], b.serving[backend] = near, max(best[backend], near), true
					if near > top {
						top, nearest = near, Set{}
					}
					include(nearest, backend, near == top)
				}
			}
		}
		if b.eligible = b.eligible.meet(nearest); steady == nil {
			steady = ready
		}
		for name, near := range steady {
			now, still := ready[name]
			if steady[name] = min(near, now); !still {
				delete(steady, name)
			}
		}
	}
	floor := slices.Max(append(slices.Collect(maps.Values(steady)), 0))
	for backend, near := range best {
		include(b.candidates, backend, near >= floor)
	}
	if b.alwaysUsable = len(steady) > 0; valid {
		r.valid = append(r.valid, b)
	}
}

// ShardZero names the one shard that a NetworkService always has.
func ShardZero(service string) string { return service + ".shard-0" }

// controlledBy reports whether the object's controller is of the kind, and returns its name.
func controlledBy(o metav1.Object, kind string) (string, bool) {
	ref := valueOr(metav1.GetControllerOfNoCopy(o), metav1.OwnerReference{})
	return ref.Name, ref.Kind == kind
}

// misSharded says why a NetworkService's shards and status are not what it asks for, or is nil.
func (m *Model) misSharded(s *networkService, t history.Time) *Finding {
	fault := func(promise timeline.Promise, format string, args ...any) *Finding {
		return &Finding{Promise: promise, Text: "the NetworkService " + s.Name + " " + fmt.Sprintf(format, args...)}
	}
	want, addresses := map[string]int{}, s.addresses()
	for _, member := range s.Spec.Members {
		if addr, has := addresses[member.Name]; has {
			want[describeEndpoint(addr.String(), member.Location, valueOr(member.Ready, true))]++
		}
	}
	var shards []*discoveryv1.EndpointSlice
	for _, slice := range m.slices.present(t) {
		if owner, owned := controlledBy(slice, "NetworkService"); owned && owner == s.Name && slice.Namespace == s.Namespace {
			shards = append(shards, slice)
		}
	}
	for _, shard := range shards {
		if len(shard.Endpoints) > shardCapacity {
			return fault(timeline.Membership, "has %d members in the shard %s", len(shard.Endpoints), shard.Name)
		}
		for _, e := range shard.Endpoints {
			text := describeEndpoint(strings.Join(e.Addresses, ","), valueOr(e.Zone, ""), valueOr(e.Conditions.Ready, true))
			if want[text]--; want[text] < 0 {
				return fault(timeline.Membership, "lists %s in the shard %s, which is no member or is listed twice", text, shard.Name)
			}
		}
	}
	for _, text := range slices.Sorted(maps.Keys(want)) {
		if want[text] > 0 {
			return fault(timeline.Availability, "has the member %s in no shard", text)
		}
	}
	zero := m.slices.at(s.Namespace+"/"+ShardZero(s.Name), t)
	switch count := max((len(addresses)+shardCapacity-1)/shardCapacity, 1); {
	case zero == nil:
		return fault(timeline.Convergence, "has no shard zero")
	case len(shards) != count:
		return fault(timeline.Economy, "has %d shards for %d members", len(shards), len(addresses))
	}
	// The gravest failure is the one to be told.
	reason := "Programmed"
	switch {
	case !slices.Contains(shards, zero):
		reason = "Conflict"
	case slices.ContainsFunc(s.Spec.Ports, func(p memberPort) bool { return p.AppProtocol == "https" }):
		reason = "BackendTLSUnsupported"
	case len(addresses) < len(s.Spec.Members):
		reason = "MembersUnaddressable"
	}
	if why := unmetCondition(s.Status.Conditions, s.Generation, "Programmed", reason == "Programmed", reason); why != "" {
		return fault(timeline.Convergence, "%s", why)
	}
	return nil
}

func describeEndpoint(address, location string, ready bool) string {
	return fmt.Sprintf("%s (location %q, ready %t)", address, location, ready)
}

// KeptFamily reports whether one NetworkService existed throughout the span, and never had addresses that count of another family.
func (m *Model) KeptFamily(namespace, name string, family timeline.Family, span Span) bool {
	return !slices.ContainsFunc(specsOf(&derivation{Model: m, span: span}, m.gateways.members, namespace, name), func(s *networkService) bool {
		return s == nil || slices.ContainsFunc(slices.Collect(maps.Values(s.addresses())), func(a netip.Addr) bool { return a.Is6() != (family == timeline.IPv6) })
	})
}
