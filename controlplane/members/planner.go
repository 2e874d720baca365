package members

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/throughline/throughline/controlplane/internal/typed"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/internal/multimap"
)

const (
	// serviceLabel lets people find a NetworkService's shards. The controller goes by their owner.
	serviceLabel = Group + "/network-service"
	managerName  = "members." + Group
	shardInfix   = ".shard-"
)

// Planner is the controller.
type Planner struct {
	services typed.Store[NetworkService]
	slices   typed.Store[discoveryv1.EndpointSlice]
	// owned has the slices of each NetworkService, and of earlier ones of its name.
	owned multimap.Map[typed.Name, typed.Name]
}

// New returns a planner that knows no object.
func New() *Planner {
	return &Planner{services: typed.Store[NetworkService]{}, slices: typed.Store[discoveryv1.EndpointSlice]{}, owned: multimap.Map[typed.Name, typed.Name]{}}
}

// Resources implements reconcile.Planner.
func (*Planner) Resources() []reconcile.Resource {
	return []reconcile.Resource{Services, reconcile.EndpointSlices}
}

// Observe implements reconcile.Planner.
func (p *Planner) Observe(r reconcile.Resource, before, after reconcile.Object) (keys []reconcile.Key) {
	if r == Services {
		name, _, _ := p.services.Observe(before, after)
		return []reconcile.Key{name.Key(Services)}
	}
	name, old, now := p.slices.Observe(before, after)
	for _, slice := range []*discoveryv1.EndpointSlice{old, now} {
		if slice == nil {
			continue
		}
		if owner, ours := typed.OwnerOf(slice, Services); ours {
			p.owned.Set(owner, name, slice == now)
			keys = append(keys, owner.Key(Services))
		}
	}
	// Whoever owns the slice, it takes or frees the name of a shard.
	if at := strings.LastIndex(name.Name, shardInfix); at > 0 {
		keys = append(keys, typed.Name{Namespace: name.Namespace, Name: name.Name[:at]}.Key(Services))
	}
	return keys
}

func shardName(service typed.Name, number int) typed.Name {
	return typed.Name{Namespace: service.Namespace, Name: fmt.Sprint(service.Name, shardInfix, number)}
}

// Plan implements reconcile.Planner. It writes shards before it prunes any, and the status last.
func (p *Planner) Plan(key reconcile.Key, now time.Time) (writes []reconcile.Write) {
	name := typed.Name{Namespace: key.Namespace, Name: key.Name}
	service := p.services[name]
	var l layout
	if service != nil && service.DeletionTimestamp == nil {
		l = p.layOut(service)
	}
	for _, shard := range l.shards {
		have := p.slices[typed.NameOf(shard)]
		if have != nil && have.AddressType != shard.AddressType { // and so it is empty
			have, writes = nil, append(writes, typed.Write(reconcile.Delete, reconcile.EndpointSlices, have))
		}
		writes = append(writes, typed.WriteSlice(have, shard)...)
	}
	for _, owned := range typed.Sorted(p.owned[name]) {
		if !slices.ContainsFunc(l.shards, func(s *discoveryv1.EndpointSlice) bool { return s.Name == owned.Name }) {
			writes = append(writes, typed.Write(reconcile.Delete, reconcile.EndpointSlices, p.slices[owned]))
		}
	}
	if len(l.shards) == 0 || l.provisional {
		return writes
	}
	updated := *service
	updated.Status = Status{
		Family: l.family, Endpoints: int32(l.endpoints), Shards: int32(len(l.shards)),
		Conditions: typed.Stamp(service.Status.Conditions, service.Generation, now, l.condition(service)),
	}
	if !equality.Semantic.DeepEqual(updated.Status, service.Status) {
		writes = append(writes, typed.Write(reconcile.UpdateStatus, Services, &updated))
	}
	return writes
}

// layout is the shards that a NetworkService should have next.
type layout struct {
	family    discoveryv1.AddressType
	shards    []*discoveryv1.EndpointSlice
	endpoints int
	// unaddressable are the members that are left out.
	unaddressable []string
	// conflict means that another owner's slice has the name of shard zero.
	conflict bool
	// provisional means that shards of the other family hold some names. A slice cannot change its family,
	// so the members wait in spare shards until those are gone.
	provisional bool
}

func (p *Planner) layOut(service *NetworkService) layout {
	name := typed.NameOf(service)
	var present discoveryv1.AddressType
	if owned := typed.Sorted(p.owned[name]); len(owned) > 0 {
		present = p.slices[owned[0]].AddressType
	}
	l := layout{family: chooseFamily(service.Spec.Members, present)}
	endpoints, names := map[string]discoveryv1.Endpoint{}, map[string]bool{}
	for _, m := range service.Spec.Members {
		if m.address(l.family).IsValid() {
			endpoints[m.Name], names[m.Name] = m.endpoint(l.family), true
		} else {
			l.unaddressable = append(l.unaddressable, m.Name)
		}
	}
	l.endpoints = len(names)
	var contents [][]string
	for number, count := 0, max((len(names)+shardSize-1)/shardSize, 1); len(l.shards) < count; number++ { // ends, as the slices in the way are finite
		at := shardName(name, number)
		switch have := p.slices[at]; {
		case have != nil && !p.owned[name][at]:
			l.conflict = l.conflict || number == 0
		case have != nil && have.AddressType != l.family && len(have.Endpoints) > 0:
			l.provisional = true
		default:
			l.shards, contents = append(l.shards, emptyShard(service, at.Name, l.family)), append(contents, listed(have))
		}
	}
	for i, members := range place(names, contents) {
		for _, member := range members {
			l.shards[i].Endpoints = append(l.shards[i].Endpoints, endpoints[member])
		}
	}
	return l
}

func (m Member) endpoint(family discoveryv1.AddressType) discoveryv1.Endpoint {
	ready := ptr.Deref(m.Ready, true)
	e := discoveryv1.Endpoint{
		Addresses: []string{m.address(family).String()}, Hostname: &m.Name,
		Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: &ready, Terminating: new(false)},
	}
	if m.Location != "" {
		e.Zone = &m.Location
	}
	return e
}

func listed(shard *discoveryv1.EndpointSlice) (names []string) {
	if shard == nil {
		return nil
	}
	for _, e := range shard.Endpoints {
		names = append(names, ptr.Deref(e.Hostname, ""))
	}
	return names
}

func emptyShard(service *NetworkService, name string, family discoveryv1.AddressType) *discoveryv1.EndpointSlice {
	shard := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: service.Namespace, Name: name, OwnerReferences: typed.Owner(Services, service),
			Labels: map[string]string{serviceLabel: service.Name, discoveryv1.LabelManagedBy: managerName},
		},
		AddressType: family, Endpoints: []discoveryv1.Endpoint{},
	}
	for _, port := range service.Spec.Ports {
		if !port.wantsTLS() {
			shard.Ports = append(shard.Ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: new(corev1.ProtocolTCP), Port: &port.Port})
		}
	}
	return shard
}

// condition has the gravest failure as its reason, and every one in its message.
func (l layout) condition(service *NetworkService) metav1.Condition {
	var reasons, messages []string
	fail := func(reason, format string, args ...any) {
		reasons, messages = append(reasons, reason), append(messages, fmt.Sprintf(format, args...))
	}
	if l.conflict {
		fail(reasonConflict, "The slice %s belongs to another owner.", shardName(typed.NameOf(service), 0).Name)
	}
	for _, port := range service.Spec.Ports {
		if port.wantsTLS() {
			fail(reasonTLS, "The port %s asks for TLS to the members, which is not supported.", port.Name)
		}
	}
	if n := len(l.unaddressable); n > 0 {
		fail(reasonUnaddressable, "%d of %d members have no usable %s address, first %s.", n, len(service.Spec.Members), l.family, slices.Min(l.unaddressable))
	}
	if len(reasons) == 0 {
		return typed.Condition(programmed, true, programmed, "Every member is in a shard.")
	}
	return typed.Condition(programmed, false, reasons[0], strings.Join(messages, " "))
}
