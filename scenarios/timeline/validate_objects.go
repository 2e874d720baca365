package timeline

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// The narrowest link that IPv6 allows, and the width of every other.
const minMTU, maxMTU = 1280, 1500

// The range of node ports that Kubernetes has by default.
const firstNodePort, lastNodePort = 30000, 32767

// maxEndpoints is Kubernetes' limit for one slice.
const maxEndpoints = 1000

func (v *validator) addPod(p Pod) error {
	node, err := v.host(p.Node, nodeHost)
	if err := first(err, p.checkIdentity()); err != nil {
		return err
	}
	if p.AddressOf == "" && !p.HostNetwork {
		if node.pods++; node.pods > maxPods {
			return fmt.Errorf("node %s has room for %d pods", p.Node, maxPods)
		}
	}
	if p.MTU != 0 && (p.MTU < minMTU || p.MTU > maxMTU) {
		return fmt.Errorf("an MTU of %d is not between %d and %d", p.MTU, minMTU, maxMTU)
	}
	if p.HostNetwork && (p.MTU != 0 || p.AddressOf != "" || len(p.HostPorts) > 0) {
		return errors.New("on the host network it has no MTU, address or host ports of its own")
	}
	if p.AddressOf != "" {
		old := v.hosts[p.AddressOf]
		if old == nil || old.kind != podHost || !old.gone || old.reused || old.pod.HostNetwork || old.pod.Node != p.Node {
			return fmt.Errorf("%q must be a killed pod of node %s whose address is free", p.AddressOf, p.Node)
		}
		old.reused = true
	}
	for _, h := range p.HostPorts {
		err := first(checkPort(h.Protocol, h.Port), checkPort(h.Protocol, h.TargetPort), checkAddress(h.Address),
			oneOf("family", cmp.Or(h.Family, IPv4), IPv4, IPv6))
		if err != nil {
			return within("host port", err)
		}
	}
	return v.addHost(p.Name, &hostState{kind: podHost, pod: p})
}

func (v *validator) endPod(a Action) error {
	name := a.ClosePod + a.DeletePod + a.KillPod
	h, err := v.host(name, podHost)
	switch {
	case err != nil:
		return err
	case a.DeletePod != "" && h.deleted:
		return errDeleted(name)
	case a.DeletePod != "":
		h.deleted = true
	case a.KillPod != "":
		return v.destroy(name)
	}
	return nil
}

func errDeleted(pod string) error { return fmt.Errorf("pod %s is already deleted", pod) }

func (v *validator) destroy(host string) error {
	for _, f := range v.flows {
		if f.From == host && !f.stopped {
			return fmt.Errorf("%s still sends: stop its flows first", host)
		}
	}
	v.hosts[host].gone = true
	return nil
}

func (v *validator) putService(s Service) error {
	err := first(checkName("Service", s.Name), checkName("namespace", cmp.Or(s.Namespace, Namespace)), oneOf("type", s.Type, ClusterIP, NodePort, LoadBalancer, ExternalName),
		checkPorts(s.Ports), checkServicePorts(s.Ports), checkLabels(s.Labels),
		oneOf("traffic distribution", cmp.Or(s.Distribution, SameZone), SameZone, PreferSameZone, SameNode), oneOf("family", cmp.Or(s.RangeFamily, IPv4), IPv4, IPv6))
	if err != nil {
		return err
	}
	for _, f := range s.Families {
		if err := oneOf("family", f, IPv4, IPv6); err != nil {
			return err
		}
	}
	old, donor := v.services[s.Name], v.services[s.AddressOf]
	switch affinity := time.Duration(s.Affinity); {
	case len(s.Families) == 0 || len(s.Families) > 2 || len(s.Families) == 2 && s.Families[0] == s.Families[1]:
		return errors.New("it needs one family, or two that differ")
	case old != nil && !old.deleted && old.last.Families[0] != s.Families[0]:
		return errors.New("its first family cannot change")
	case old != nil && old.last.Namespace != s.Namespace:
		return errors.New("its namespace cannot change")
	case len(s.Ports) == 0:
		return errors.New("it needs a port")
	case affinity%time.Second != 0 || affinity < 0 || affinity > 24*time.Hour:
		return fmt.Errorf("an affinity timeout of %s is not a whole number of seconds up to a day", affinity)
	case s.ExternalLocal && s.Type == ClusterIP && !s.ExternalIP:
		return errors.New("an external traffic policy needs a node port, a load balancer or an external IP")
	case len(s.SourceRanges) > 0 && s.Type != LoadBalancer:
		return errors.New("source ranges need the type LoadBalancer")
	case (s.ProxyMode || s.NoNodePorts) && s.Type != LoadBalancer:
		return errors.New("only the type LoadBalancer has an ipMode, or can do without node ports")
	case s.Type == ExternalName && (s.ExternalIP || s.ExternalLocal):
		return errors.New("the type ExternalName has no external IP and no traffic policy")
	case s.SharesWith != "" && (v.services[s.SharesWith] == nil || s.SharesWith == s.Name):
		return fmt.Errorf("there is no other Service named %q to share addresses with", s.SharesWith)
	case s.AddressOf != "" && old == nil && (donor == nil || !donor.deleted):
		return fmt.Errorf("it can only take the address of a deleted Service, which %q is not", s.AddressOf)
	}
	for _, name := range s.SourceRanges {
		if v.hosts[name] == nil {
			return fmt.Errorf("its source ranges name the unknown host %q", name)
		}
	}
	address := s.Name
	if earlier := cmp.Or(old, donor); earlier != nil {
		address = earlier.address
	}
	if holder := v.holders[address]; holder != "" && holder != s.Name {
		return fmt.Errorf("its address is in use by the Service %s", holder)
	}
	v.services[s.Name], v.holders[address] = &serviceState{last: s, address: address}, s.Name
	return nil
}

func (v *validator) deleteService(name string) error {
	s := v.services[name]
	if s == nil || s.deleted {
		return fmt.Errorf("there is no Service named %q to delete", name)
	}
	s.deleted = true
	delete(v.holders, s.address)
	return nil
}

func (v *validator) putSlice(s Slice) error {
	// A slice's name joins a Service's, a group's and a family, so it may be longer than a label.
	switch old, exists := v.slices[s.Name]; {
	case s.Name == "":
		return errors.New("it needs a name")
	case len(validation.IsDNS1123Subdomain(s.Name)) > 0:
		return errors.New("its name must be up to 253 lower-case letters, digits, dashes and dots")
	case exists && old != s.Family:
		return first(oneOf("family", s.Family, IPv4, IPv6), errors.New("its family cannot change"))
	case len(s.Endpoints) > maxEndpoints:
		return fmt.Errorf("%d endpoints: a slice has at most %d", len(s.Endpoints), maxEndpoints)
	}
	err := first(checkName("Service", s.Service), checkName("namespace", cmp.Or(s.Namespace, Namespace)), oneOf("family", s.Family, IPv4, IPv6), checkPorts(s.Ports))
	if err != nil {
		return err
	}
	for _, e := range s.Endpoints {
		// A killed pod may stay listed: slices lag behind in a real cluster too.
		if h := v.hosts[e.Pod]; h == nil || h.kind != podHost {
			return fmt.Errorf("there is no pod named %q", e.Pod)
		}
		if err := oneOf("state", e.State, Ready, Unready, Terminating, Stopping, Unstated, Published, PublishedStopping); err != nil {
			return err
		}
	}
	v.slices[s.Name] = s.Family
	return nil
}

func (v *validator) deleteSlice(name string) error {
	if v.slices[name] == "" {
		return fmt.Errorf("there is no slice named %q to delete", name)
	}
	delete(v.slices, name)
	return nil
}

func (v *validator) rawObject(a Action) error {
	ref := a.Delete
	if ref == nil {
		var object struct {
			ObjectRef
			Metadata struct{ Name string }
		}
		if err := json.Unmarshal(a.Apply, &object); err != nil {
			return fmt.Errorf("the object to apply: %w", err)
		}
		ref = &object.ObjectRef
		ref.Name = object.Metadata.Name
		v.applies = true
		v.noteGateway(a.Apply)
	}
	if ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" {
		return errors.New("an object needs an apiVersion, a kind and a name")
	}
	return nil
}

func checkPorts(ports []Port) error {
	for i, p := range ports {
		if err := checkPort(p.Protocol, p.Port); err != nil {
			return err
		}
		if slices.ContainsFunc(ports[:i], func(q Port) bool { return q.Name == p.Name }) {
			return fmt.Errorf("two ports are named %q", p.Name)
		}
		if p.Name != "" && len(validation.IsDNS1123Label(p.Name)) > 0 {
			return fmt.Errorf("port name %q must be up to 63 lower-case letters, digits and dashes", p.Name)
		}
	}
	return nil
}

// checkServicePorts applies the rules that a slice's ports are free of.
func checkServicePorts(ports []Port) error {
	for i, p := range ports {
		if p.NodePort != 0 && (p.NodePort < firstNodePort || p.NodePort > lastNodePort) {
			return fmt.Errorf("the node port %d is not between %d and %d", p.NodePort, firstNodePort, lastNodePort)
		}
		if p.Name == "" && len(ports) > 1 {
			return errors.New("each of several ports needs a name")
		}
		if slices.ContainsFunc(ports[:i], func(q Port) bool { return q.Port == p.Port && q.Protocol == p.Protocol }) {
			return fmt.Errorf("it has port %d/%s twice", p.Port, p.Protocol)
		}
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...); len(faults) > 0 {
			return fmt.Errorf("its label %q: %s", key, faults[0])
		}
	}
	return nil
}

func checkPort(protocol Protocol, port uint16) error {
	if port == 0 {
		return errors.New("port 0 is not a port")
	}
	return oneOf("protocol", protocol, TCP, UDP, SCTP)
}

func checkAddress(a NodeAddress) error {
	return oneOf("node address", cmp.Or(a, Primary), Primary, Secondary, Loopback, Next)
}
