package scenarios

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Member is one server of a [NetworkService].
type Member struct {
	// Pod is nil for a member whose addresses no host has. Such a one needs a Name, and must never be chosen.
	Pod *Pod
	// Name defaults to the pod's.
	Name string
	// Location runs from the widest area to the narrowest, such as "eu.de.fra".
	Location string
	Unready  bool
	// Families are those in which it has an address. The default is the script's.
	Families []timeline.Family
}

// Members returns a ready member in the location for each pod.
func Members(location string, pods ...*Pod) []Member {
	members := make([]Member, len(pods))
	for i, pod := range pods {
		members[i] = Member{Pod: pod, Location: location}
	}
	return members
}

// Placeholders returns n members that are not ready and have no pods, named name-1 and so on. They fill shards at no cost.
func Placeholders(name string, n int) []Member {
	members := make([]Member, max(n, 0))
	for i := range members {
		members[i] = Member{Name: fmt.Sprintf("%s-%d", name, i+1), Unready: true}
	}
	return members
}

func (m Member) name() string {
	if m.Pod == nil {
		return m.Name
	}
	return cmp.Or(m.Name, m.Pod.name)
}

// NetworkService is a set of members, which the members controller keeps in shards of 100.
type NetworkService struct {
	custom
	families      []timeline.Family
	port, tlsPort uint16
	members       []Member
}

// NetworkService declares one whose members listen on the port, and runs the
// members controller. Its name is "namespace/name", or one in the default namespace.
func (s *Script) NetworkService(name string, port uint16, members ...Member) *NetworkService {
	s.Controller(timeline.MembersController)
	n := &NetworkService{custom: s.custom(membersGroup+"/v1alpha1", "NetworkService", name), families: s.families, port: port}
	n.Set(members...)
	return n
}

// Backend refers to one of its ports, for an HTTPRoute.
func (n *NetworkService) Backend(port uint16) Backend {
	return BackendRef(membersGroup, n.ref.Kind, n.ref.Namespace+"/"+n.ref.Name, port)
}

// Set replaces all members.
func (n *NetworkService) Set(members ...Member) *Step {
	n.members = nil
	n.put(members)
	return n.publish(fmt.Sprintf("list %d members in", len(n.members)))
}

// Put adds members, in place of any of the same names.
func (n *NetworkService) Put(members ...Member) *Step {
	n.put(members)
	return n.publish("put " + describeMembers(members) + " in")
}

func (n *NetworkService) put(members []Member) {
	for _, m := range members {
		if i := n.index(m); i >= 0 {
			n.members[i] = m
		} else {
			n.members = append(n.members, m)
		}
	}
}

// Remove takes members out, by their names. Their pods keep listening.
func (n *NetworkService) Remove(members ...Member) *Step {
	for _, m := range members {
		if i := n.index(m); i >= 0 {
			n.members = slices.Delete(n.members, i, i+1)
		} else {
			n.s.mistake("%s is not in %s", m.name(), n.ref.Name)
		}
	}
	return n.publish("remove " + describeMembers(members) + " from")
}

// TLSPort gives it a second port that asks for TLS, which the controllers must refuse. Zero takes that away.
func (n *NetworkService) TLSPort(port uint16) *Step {
	n.tlsPort = port
	return n.publish(fmt.Sprintf("set to %d the TLS port of", port))
}

func (n *NetworkService) index(m Member) int {
	return slices.IndexFunc(n.members, func(other Member) bool { return other.name() == m.name() })
}

func describeMembers(members []Member) string {
	if len(members) == 1 {
		return members[0].name()
	}
	return fmt.Sprint(len(members), " members")
}

func (n *NetworkService) publish(change string) *Step {
	type port struct {
		Name        string `json:"name"`
		Port        uint16 `json:"port"`
		AppProtocol string `json:"appProtocol,omitempty"`
	}
	type entry struct {
		Name     string `json:"name"`
		IPv4     string `json:"ipv4,omitempty"`
		IPv6     string `json:"ipv6,omitempty"`
		Location string `json:"location,omitempty"`
		Ready    bool   `json:"ready"`
	}
	spec := struct {
		Ports   []port  `json:"ports"`
		Members []entry `json:"members,omitempty"`
	}{Ports: []port{{Name: "http", Port: n.port}}}
	if n.tlsPort != 0 {
		spec.Ports = append(spec.Ports, port{"https", n.tlsPort, "https"})
	}
	if n.port == 0 || n.port == n.tlsPort {
		n.s.mistake("the ports of NetworkService %s must be above zero, and differ", n.ref.Name)
	}
	for _, m := range n.members {
		e, host, families := entry{Name: m.name(), Location: m.Location, Ready: !m.Unready}, "address."+m.name(), m.Families
		if m.Pod != nil {
			host = m.Pod.name
		} else if m.Name == "" {
			n.s.mistake("a member of %s needs a pod or a name", n.ref.Name)
		}
		if len(families) == 0 {
			families = n.families
		}
		n.s.needFamilies(families)
		if slices.Contains(families, timeline.IPv4) {
			e.IPv4 = "$(" + host + ".IPv4)"
		}
		if slices.Contains(families, timeline.IPv6) {
			e.IPv6 = "$(" + host + ".IPv6)"
		}
		spec.Members = append(spec.Members, e)
	}
	return n.apply(spec, change)
}
