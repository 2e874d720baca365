package members

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/internal/oracle"
	"github.com/throughline/throughline/conformance/internal/rules/service"
	"github.com/throughline/throughline/conformance/internal/rules/status"
)

// The names by which NetworkServices are used.
const (
	Group = "networking.throughline.test"
	Kind  = "NetworkService"
	// LocationLabel says where a Gateway is.
	LocationLabel = Group + "/location"
)

// Model knows the NetworkServices.
type Model struct {
	*oracle.Record
	objects oracle.Store[networkService]
	status  status.Memo
}

// New makes the record keep NetworkServices.
func New(record *oracle.Record) *Model {
	return &Model{Record: record, objects: oracle.Keep[networkService](record, Group, Kind)}
}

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

// Resolve returns the backends of a port, if it may be valid, and whether it may be missing. Plain reports
// whether a port can take plain requests.
//
// It goes by the NetworkService itself, not by its shards. Those change one by one, so while
// it changes any of its ready members may serve, if none that is ready throughout is nearer.
func (m *Model) Resolve(w *oracle.Window, namespace, name string, number int32, location string, plain func(port, appProtocol string) bool) (_ *service.Backends, missing bool) {
	b := service.Backends{Candidates: oracle.Set{}, Serving: oracle.Set{}, Listed: oracle.Set{}}
	// steady has the least nearness of each member that is ready in every version, and best the most of any backend.
	var steady map[string]int
	best, valid := map[netip.AddrPort]int{}, false
	for _, s := range oracle.SpecsOf(w, m.objects, namespace, name) {
		ports := oracle.ValueOr(s, networkService{}).Spec.Ports
		i := slices.IndexFunc(ports, func(p memberPort) bool { return p.Port == number })
		missing = missing || i < 0
		ready, nearest, top := map[string]int{}, oracle.Set{}, 0
		if i >= 0 && plain(ports[i].Name, ports[i].AppProtocol) {
			valid = true
			addresses := s.addresses()
			for _, m := range s.Spec.Members {
				if addr, has := addresses[m.Name]; has && oracle.ValueOr(m.Ready, true) {
					backend, near := netip.AddrPortFrom(addr, uint16(number)), sharedArea(location, m.Location)
					// A port that is renamed has no members until its shards follow.
					ready[ports[i].Name+"/"+m.Name], best[backend], b.Serving[backend] = near, max(best[backend], near), true
					if near > top {
						top, nearest = near, oracle.Set{}
					}
					nearest.Include(backend, near == top)
				}
			}
		}
		b.Eligible = b.Eligible.Meet(nearest)
		if steady == nil {
			steady = ready
		}
		for name, near := range steady {
			now, still := ready[name]
			steady[name] = min(near, now)
			if !still {
				delete(steady, name)
			}
		}
	}
	floor := slices.Max(append(slices.Collect(maps.Values(steady)), 0))
	for backend, near := range best {
		b.Candidates.Include(backend, near >= floor)
	}
	b.AlwaysUsable = len(steady) > 0
	if !valid {
		return nil, missing
	}
	return &b, missing
}
