package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

func (v *validator) changeFlows(a Action) error {
	if len(a.StartFlows)+len(a.StopFlows) == 0 {
		return errors.New("the list of flows is empty")
	}
	for _, f := range a.StartFlows {
		if err := v.flow(f); err != nil {
			return within("flow "+f.Name, err)
		}
		v.flows[f.Name] = &flowState{Flow: f}
	}
	for _, name := range a.StopFlows {
		f := v.flows[name]
		if f == nil || f.stopped || f.paused {
			return fmt.Errorf("there is no running flow named %q", name)
		}
		f.stopped = true
	}
	return nil
}

func (v *validator) pauseFlows(a Action) error {
	for _, name := range slices.Concat(a.PauseFlows, a.ResumeFlows) {
		f := v.flows[name]
		if f == nil || f.stopped {
			return fmt.Errorf("there is no running flow named %q", name)
		}
		if err := flip(&f.paused, a.PauseFlows != nil, "the flow "+name, "paused", "sending"); err != nil {
			return err
		}
	}
	return nil
}

// These bound a flow's Bulk and Sample.
const maxBulk, maxSample = 256 << 20, 10000

// checkLife checks what a flow does beyond sending probes.
func (f Flow) checkLife(from hostKind) error {
	plainTCP := f.To.Protocol == TCP && f.To.Via != Gateway && f.To.Via != HealthCheck && !f.HalfClose
	switch {
	case f.Ending != "" && (!plainTCP || f.Mode != New || f.SourcePort != 0):
		return errors.New("an ending is for new TCP connections from free ports, which go through no Gateway")
	case (f.Bulk != 0 || f.Strays) && (!plainTCP || f.Mode != Held):
		return errors.New("bulk transfers and stray segments are for held TCP connections, which go through no Gateway")
	case f.Strays && from == nodeHost:
		return errors.New("stray segments are sent from pods and outside hosts")
	case f.ServerFirst && (f.Fresh() || !f.Answered() || f.To.Protocol == SCTP || f.To.Via == Gateway):
		return errors.New("a backend speaks first only to a TCP or UDP socket that is kept and reads, and through no Gateway")
	case f.Bulk < 0 || f.Bulk > maxBulk || f.Sample < 0 || f.Sample > maxSample:
		return fmt.Errorf("a bulk transfer has up to %d bytes, and a sample up to %d probes", maxBulk, maxSample)
	}
	return oneOf("ending", cmp.Or(f.Ending, ClientCloses), Endings()...)
}

func (v *validator) flow(f Flow) error {
	from, err := v.host(f.From, "")
	if err := first(err, oneOf("mode", f.Mode, Held, New, Unconnected, OneWay, OneShot, Malformed), v.destination(f.To), v.cloud.flow(f)); err != nil {
		return err
	}
	udp := f.To.Protocol == UDP
	switch {
	case f.Name == "" || v.flows[f.Name] != nil:
		return errors.New("every flow needs a name of its own")
	case !udp && f.Mode != Held && f.Mode != New:
		return fmt.Errorf("mode %s is for UDP", f.Mode)
	case f.NoChecksum && (!udp || f.To.Family != IPv4):
		return errors.New("only IPv4 UDP can do without a checksum")
	case f.Reordered && (!udp || f.Mode == Malformed || f.Options || f.NoChecksum || from.kind == nodeHost):
		return errors.New("reordered fragments are those of plain UDP, from a pod or an outside host")
	case f.HalfClose && (f.To.Protocol != TCP || f.Mode != New || f.HTTP != nil || f.To.Via == HealthCheck):
		return errors.New("only new TCP connections that carry no HTTP can be half-closed")
	case f.To.Protocol == SCTP && (f.Options || len(f.Sizes) > 0):
		return errors.New("SCTP flows take no options and no sizes")
	case f.To.Via == HealthCheck && (f.Mode != New || f.To.Protocol != TCP):
		return errors.New("a health check opens new TCP connections")
	case from.kind == outsideHost && f.To.Via == ClusterIP:
		return errors.New("a ClusterIP is not promised to hosts outside the cluster: use a node port")
	case from.kind == outsideHost && f.To.Via == Direct:
		return errors.New("hosts outside the cluster have no route to pods: use a node port")
	case f.To.Address == Loopback && f.From != f.To.Node:
		return fmt.Errorf("only node %s can reach its own loopback address", f.To.Node)
	case from.kind == controllerHost:
		return errors.New("a controller sends no probes")
	case from.pod.HostNetwork:
		return errors.New("send from the node, not from a pod on its network")
	case f.Mode == Malformed && from.kind == nodeHost:
		return errors.New("malformed packets are sent from pods and outside hosts")
	}
	for _, size := range f.Sizes {
		if size < MinSize || size > MaxSize {
			return fmt.Errorf("a size of %d is not between %d and %d", size, MinSize, MaxSize)
		}
	}
	return first(f.checkLife(from.kind), v.routed(f))
}

func (v *validator) destination(d Destination) error {
	err := first(oneOf("exposure", d.Via, ClusterIP, NodePort, LoadBalancer, ExternalIP, HealthCheck, OnHost, Direct, Gateway),
		oneOf("family", d.Family, IPv4, IPv6), checkAddress(d.Address))
	if err == nil && d.Via != HealthCheck {
		err = checkPort(d.Protocol, d.Port)
	}
	if err == nil && (d.Via == NodePort || d.Via == HealthCheck || d.Via == OnHost) {
		_, err = v.host(d.Node, nodeHost)
	}
	if err == nil && d.Via == Direct {
		_, err = v.host(d.Pod, podHost)
	}
	state := v.services[d.Service]
	switch {
	case err != nil:
		return err
	case d.Address == Loopback && d.Family == IPv6:
		return errors.New("ports are not published on the IPv6 loopback address")
	case d.Via == OnHost || d.Via == Direct || d.Via == Gateway || d.Via == HealthCheck && d.Service == "" || state == nil && v.applies:
		return nil
	case state == nil:
		return fmt.Errorf("there is no Service named %q", d.Service)
	}
	switch s := state.last; {
	case !slices.Contains(s.Families, d.Family):
		return fmt.Errorf("the Service %s has no %s address", s.Name, d.Family)
	case d.Via == NodePort && (s.Type == ClusterIP || s.Type == ExternalName || s.NoNodePorts || !slices.ContainsFunc(s.Ports, func(p Port) bool { return p.Port == d.Port })):
		return fmt.Errorf("the Service %s has no node port for port %d", s.Name, d.Port)
	case d.Via == LoadBalancer && s.Type != LoadBalancer:
		return fmt.Errorf("the Service %s is not a LoadBalancer", s.Name)
	case d.Via == ExternalIP && !s.ExternalIP:
		return fmt.Errorf("the Service %s has no external IP", s.Name)
	case d.Via == HealthCheck && (s.Type != LoadBalancer || !s.ExternalLocal):
		return fmt.Errorf("the Service %s has no health check, which needs a LoadBalancer with the Local policy", s.Name)
	}
	return nil
}
