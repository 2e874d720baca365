package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/throughline/throughline/controlplane/policy/policyapi"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/datapath/policy/internal/filter"
)

// protocolNumbers has zero, which is any, for a rule that names none.
var protocolNumbers = map[corev1.Protocol]uint8{"": 0, corev1.ProtocolTCP: 6, corev1.ProtocolUDP: 17, corev1.ProtocolSCTP: 132}

// checkRules refuses what the definition's schema does, since a rule that is misread could allow too much.
func checkRules(p policyapi.SharedPolicy) error {
	for _, d := range []*policyapi.Direction{p.Ingress, p.Egress} {
		for i := 0; d != nil && i < len(d.Rules); i++ {
			r := d.Rules[i]
			_, known := protocolNumbers[r.Protocol]
			numbered, named := r.Port != 0, r.PortName != ""
			if !known || (numbered || named) && r.Protocol == "" || named && (numbered || d == p.Egress && r.Peers == "") ||
				r.Port < 0 || max(r.Port, r.EndPort) > math.MaxUint16 || r.EndPort != 0 && (!numbered || r.EndPort < r.Port) {
				return fmt.Errorf("the rule %+v is not valid", r)
			}
		}
	}
	return nil
}

// ruleset is all that applies to one pod. A direction in which it is not isolated is nil.
type ruleset struct {
	ingress, egress []filter.Rule
	sets            map[string][]policyapi.Member
	// unclaimed marks the rules of an address whose pod is not known yet.
	unclaimed bool
}

// compile leaves out the rules whose sets are missing, and says so.
func (v *view) compile(p *pod) (rs ruleset, missing error) {
	rs.sets = map[string][]policyapi.Member{}
	for _, name := range p.objects() {
		file, err := v.render(name)
		missing = errors.Join(missing, err)
		maps.Copy(rs.sets, file.members)
		rs.ingress = file.appendRules(rs.ingress, file.Ingress, p.Pod)
		rs.egress = file.appendRules(rs.egress, file.Egress, nil)
	}
	for _, rules := range []*[]filter.Rule{&rs.ingress, &rs.egress} {
		slices.SortFunc(*rules, filter.Rule.Compare)
		*rules = slices.Compact(*rules)
	}
	return rs, missing
}

// appendRules takes the numbers of named ports from the destination, or with none from the members of the set.
func (f *file) appendRules(rules []filter.Rule, d *policyapi.Direction, destination *policyapi.Pod) []filter.Rule {
	if d == nil {
		return rules
	}
	rules = append(make([]filter.Rule, 0, len(rules)+len(d.Rules)), rules...)
	for _, r := range d.Rules {
		rule, port := filter.Rule{Protocol: protocolNumbers[r.Protocol], LastPort: math.MaxUint16}, uint16(r.Port)
		if r.Peers != "" {
			if _, rendered := f.members[r.Peers]; !rendered {
				continue
			}
			rule.Set = filter.SetID(r.Peers)
		}
		if rule.ByPort = r.PortName != "" && destination == nil; r.PortName != "" && !rule.ByPort {
			if port = destination.Port(r.Protocol, r.PortName); port == 0 {
				continue
			}
		}
		if port != 0 {
			rule.FirstPort, rule.LastPort = port, max(port, uint16(r.EndPort))
		}
		rules = append(rules, rule)
	}
	return rules
}

// closed isolates in the same directions, and allows nothing. It needs no room in any map but that of subjects.
func (rs ruleset) closed() ruleset { return ruleset{ingress: rs.ingress[:0], egress: rs.egress[:0]} }

// quarantine shuts each direction in which a pod that has no address yet is isolated. A pod runs for
// a while before its object has its address, and until then any new route may be its.
func (v *view) quarantine() (rs ruleset, needed bool) {
	rs.unclaimed = true
	for p := range v.starting {
		for u := range p.uses {
			if v.objects[u.object].Ingress != nil {
				rs.ingress = []filter.Rule{}
			}
			if v.objects[u.object].Egress != nil {
				rs.egress = []filter.Rule{}
			}
		}
	}
	return rs, rs.ingress != nil || rs.egress != nil
}

// planPod brings one address up to date. What it enforces changes in one write, once all that this needs is in place.
func (a *Agent) planPod(addr netip.Addr) []func() error {
	owner, device := a.owner(addr), a.routes[addr]
	subject, listed := a.maps.Subjects[addr]
	if listed && device == 0 && owner != nil { // its route may come back
		device = int(subject.Device)
	}
	attach := func() error { return a.maps.attach(device) }
	enforced := listed && int(subject.Device) == device
	install := func(rs ruleset) func() error { return func() error { return a.maps.install(addr, device, rs) } }
	if a.unclaimed[addr] {
		if rs, needed := a.quarantine(); needed && owner == nil && device != 0 {
			return []func() error{attach, install(rs), func() error { return a.maps.guard(device) }}
		}
		delete(a.unclaimed, addr)
	}
	switch {
	case owner == nil && enforced && !subject.Unclaimed:
		// The pod still runs, though its object is gone. It keeps its last rules.
		return []func() error{attach}
	case owner == nil:
		delete(a.tried, addr)
		return []func() error{func() error { return a.maps.removeSubject(addr) }, a.maps.prune, a.maps.releaseDevices}
	case device == 0:
		if len(owner.uses) > 0 {
			a.log.Warn("a pod is not protected until its address has a route to a device of its own", "pod", owner.name.String(), "address", addr)
		}
		return nil
	}

	rules, missing := a.compile(owner)
	if enforced && missing != nil {
		return []func() error{attach, failing(missing)}
	}
	steps := []func() error{attach}
	if !enforced && a.tried[addr] {
		// A new pod whose rules could not be written is better cut off than open.
		steps = append(steps, install(rules.closed()))
	}
	a.tried[addr] = true
	steps = append(steps, install(rules), func() error { return a.guard(owner, device) }, a.maps.prune)
	if listed && !enforced {
		steps = append(steps, a.maps.releaseDevices)
	}
	return append(steps, func() error {
		delete(a.tried, addr)
		return missing
	})
}

// guard waits for the last of the pod's addresses, since the others would pass for forged.
func (a *Agent) guard(p *pod, device int) error {
	if slices.ContainsFunc(p.Addrs, func(addr netip.Addr) bool {
		return a.routes[addr] == device && int(a.maps.Subjects[addr].Device) != device
	}) {
		return nil
	}
	return a.maps.guard(device)
}

// planSet follows a change of members in a set that some pod's rules cite.
func (a *Agent) planSet(key reconcile.Key) []func() error {
	id := filter.SetID(key.Name)
	if a.maps.cited[id] == 0 || a.sets[key.Name] == nil {
		return nil
	}
	members, err := a.members(key.Name)
	switch {
	case err != nil:
		return []func() error{failing(err)}
	case key.Kind == growKind:
		return []func() error{func() error { return a.maps.grow(id, members) }}
	}
	return []func() error{func() error { return a.maps.shrink(id, members) }}
}
