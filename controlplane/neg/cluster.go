package neg

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/controlplane/cloudapi"
	"github.com/throughline/throughline/controlplane/subset"
)

// cluster indexes the API objects, so that an event costs little however many there are.
type cluster struct {
	options Options
	namer   namer
	nodes   map[string]node
	// pools is by network. Each is built when a Service first needs it.
	pools map[string]*pool
	// services and slices are by balancer; owners gives each slice's.
	services map[string]service
	slices   map[string]map[string][]backend
	owners   map[string]string
}

// pool is the candidates of all Cluster-policy Services in one network.
type pool struct {
	subset.Candidates
	places map[place]int
}

func (p *pool) add(n node) {
	p.Add(n.zone, n.endpoint.Node)
	p.places[n.place]++
}

func (p *pool) remove(n node) {
	p.Remove(n.zone, n.endpoint.Node)
	if p.places[n.place]--; p.places[n.place] == 0 {
		delete(p.places, n.place)
	}
}

func newCluster(o Options) cluster {
	return cluster{
		options: o, namer: newNamer(o.ClusterID), nodes: map[string]node{}, pools: map[string]*pool{},
		services: map[string]service{}, slices: map[string]map[string][]backend{}, owners: map[string]string{},
	}
}

// observe applies one version of a Service or a slice, and returns the balancers that it may change.
func (c *cluster) observe(object any, deleted bool) []string {
	switch o := object.(type) {
	case *corev1.Service:
		return c.observeService(o, deleted)
	case *discoveryv1.EndpointSlice:
		return c.observeSlice(o, deleted)
	}
	return nil
}

// observeNode applies one version of a node, and returns the zones that it was in and is in, unless nothing changed.
func (c *cluster) observeNode(n *corev1.Node, deleted bool) (zones []string) {
	old, known := c.nodes[n.Name]
	now := readNode(n, c.options.DefaultSubnet)
	if deleted && !known || !deleted && known && now == old {
		return nil
	}
	for network, p := range c.pools {
		if known && old.eligible(network, false) {
			p.remove(old)
		}
		if !deleted && now.eligible(network, false) {
			p.add(now)
		}
	}
	c.nodes[n.Name] = now
	if deleted {
		delete(c.nodes, n.Name)
	}
	if known && old.zone != now.zone {
		zones = append(zones, old.zone)
	}
	return append(zones, now.zone)
}

func (c *cluster) observeService(s *corev1.Service, deleted bool) []string {
	name := c.namer.name(s.Namespace, s.Name, "")
	_, known := c.services[name]
	switch v, ours := readService(s, c.options); {
	case ours && !deleted:
		c.services[name] = v
	case known:
		delete(c.services, name)
	default:
		return nil
	}
	return []string{name}
}

func (c *cluster) observeSlice(s *discoveryv1.EndpointSlice, deleted bool) []string {
	key := s.Namespace + "/" + s.Name
	var touched []string
	if old, known := c.owners[key]; known {
		delete(c.owners, key)
		delete(c.slices[old], key)
		if len(c.slices[old]) == 0 {
			delete(c.slices, old)
		}
		touched = append(touched, old)
	}
	if owner := s.Labels[discoveryv1.LabelServiceName]; owner != "" && !deleted {
		name := c.namer.name(s.Namespace, owner, "")
		if c.slices[name] == nil {
			c.slices[name] = map[string][]backend{}
		}
		c.owners[key], c.slices[name][key] = name, readSlice(s)
		touched = append(touched, name)
	}
	return slices.DeleteFunc(slices.Compact(touched), func(name string) bool { _, ours := c.services[name]; return !ours })
}

func (c *cluster) pool(network string) *pool {
	p := c.pools[network]
	if p == nil {
		p = &pool{places: map[place]int{}}
		for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
			if n := c.nodes[name]; n.eligible(network, false) {
				p.add(n)
			}
		}
		c.pools[network] = p
	}
	return p
}

// desired returns what a Service asks of its balancer. It is valid until the next event.
func (c *cluster) desired(name string, s service) desired {
	p := c.pool(s.network)
	d := desired{
		name: name, frontend: s.frontend, strategy: c.options.Strategy, salt: s.name + "/" + s.namespace,
		candidates: &p.Candidates, cancelDetach: s.local && c.options.CancelDetach, groups: map[cloudapi.GroupID]bool{},
	}
	endpoints, hosts := map[string]bool{}, subset.Zones{}
	for _, backends := range c.slices[name] {
		for _, b := range backends {
			endpoints[b.id] = true
			if n, known := c.nodes[b.node]; s.local && known && n.eligible(s.network, c.options.KeepDraining) {
				hosts[n.zone] = append(hosts[n.zone], b.node)
			}
		}
	}
	if s.local {
		d.candidates = subset.NewCandidates(hosts)
	}
	d.size = size{internal: s.internal, local: s.local, zones: len(p.Zones()), places: len(p.places), endpoints: len(endpoints)}

	groupAt := func(at place) cloudapi.GroupID {
		if at.subnet == "" {
			return cloudapi.GroupID{Zone: at.zone, Name: name}
		}
		return cloudapi.GroupID{Zone: at.zone, Name: c.namer.name(s.namespace, s.name, at.subnet)}
	}
	for at := range p.places {
		d.groups[groupAt(at)] = true
	}
	d.locate = func(nodeName string) (member, bool) {
		n := c.nodes[nodeName]
		e, _ := n.in(s.network)
		return member{groupAt(n.place), e}, e.Addr().IsValid()
	}
	return d
}
