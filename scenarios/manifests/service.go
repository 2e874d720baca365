package manifests

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/throughline/throughline/scenarios/timeline"
)

const externalName timeline.Exposure = "ExternalName"

const (
	proxyNameLabel = "service.kubernetes.io/service-proxy-name"

	defaultAffinitySeconds, maxAffinitySeconds = 10800, 86400
)

// stackPolicy is a Service's ipFamilyPolicy.
type stackPolicy string

const (
	singleStack stackPolicy = "SingleStack"
	preferDual  stackPolicy = "PreferDualStack"
	requireDual stackPolicy = "RequireDualStack"
)

// service is a Service with its defaults filled in.
type service struct {
	// untestable says why no proxy has anything to do for it. The rest is then unset.
	untestable string

	exposure timeline.Exposure
	ports    []servicePort
	// families are those that it names, and allocated says that the cluster has settled them.
	families  []timeline.Family
	allocated bool
	stack     stackPolicy

	externalFamilies             []timeline.Family
	internalLocal, externalLocal bool
	affinity                     time.Duration
	// restricted means that the source ranges keep some clients out.
	restricted bool
	// ranges says what became of the source ranges, if it has any.
	ranges string
	// distribution is its trafficDistribution, or what its annotation for topology-aware routing amounts to.
	distribution timeline.Distribution
	settings     Settings

	ignored, annotations []string
}

type servicePort struct {
	timeline.Port
	// One of target and targetName is set.
	target      uint16
	targetName  string
	hasNodePort bool
}

func readService(v value) service {
	spec, metadata := v.field("spec"), v.field("metadata")
	s := service{exposure: choice(spec.field("type"), timeline.ClusterIP, timeline.NodePort, timeline.LoadBalancer, externalName)}
	clusterIPs := spec.field("clusterIPs").items()
	if first := spec.field("clusterIP"); len(clusterIPs) == 0 && first.text() != "" {
		clusterIPs = []value{first}
	}
	switch proxy := metadata.field("labels").field(proxyNameLabel); {
	case s.exposure == externalName:
		return service{untestable: "an ExternalName Service is only a DNS record, so no proxy carries its traffic"}
	case len(clusterIPs) > 0 && clusterIPs[0].text() == "None":
		return service{untestable: "a headless Service has no virtual address, so no proxy carries its traffic"}
	case proxy.present():
		return service{untestable: "its label " + proxyNameLabel + " hands it to another proxy, " + printable(proxy.text())}
	}
	s.readFamilies(spec, clusterIPs)
	s.readPorts(spec)
	s.readPolicies(spec)
	s.readDistribution(spec, metadata.field("annotations"))
	s.readLoadBalancer(spec, v.field("status").field("loadBalancer"))

	if spec.field("publishNotReadyAddresses").flag(false) {
		s.settings |= publishesNotReady
		s.ignore("spec.", "publishNotReadyAddresses")
	}
	// Addresses and node ports count as read: each has its counterpart in the testbed.
	s.ignore("spec.", spec.others("type", "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "externalIPs", "ports",
		"internalTrafficPolicy", "externalTrafficPolicy", "healthCheckNodePort", "sessionAffinity", "sessionAffinityConfig",
		"loadBalancerSourceRanges", "allocateLoadBalancerNodePorts", "publishNotReadyAddresses", "trafficDistribution")...)
	s.ignore("", v.others("apiVersion", "kind", "metadata", "spec", "status")...)
	s.ignored = sortedSet(s.ignored)
	s.annotations = sortedSet(slices.DeleteFunc(metadata.field("annotations").others(), func(name string) bool {
		return slices.Contains(topologyAnnotations, name) || name == "kubectl.kubernetes.io/last-applied-configuration" || strings.HasPrefix(name, "meta.helm.sh/")
	}))
	if s.ranges == "" && !metadata.field("annotations").field(rangesAnnotation).empty() {
		s.ranges = "Its source ranges are not tested: they are in an annotation, which cloud providers read and kube-proxy does not."
	}
	return s
}

const rangesAnnotation = "service.beta.kubernetes.io/load-balancer-source-ranges"

var topologyAnnotations = []string{"service.kubernetes.io/topology-mode", "service.kubernetes.io/topology-aware-hints"}

func (s *service) readDistribution(spec, annotations value) {
	switch value := timeline.Distribution(spec.field("trafficDistribution").text()); value {
	case timeline.SameZone, timeline.PreferSameZone:
		s.distribution = timeline.SameZone
	case timeline.SameNode:
		s.distribution = value
	case "":
	default:
		s.ignore("spec.", "trafficDistribution")
	}
	for _, name := range topologyAnnotations {
		if strings.EqualFold(annotations.field(name).text(), "auto") {
			s.distribution = timeline.SameZone
		}
	}
}

func (s *service) ignore(prefix string, fields ...string) {
	for _, name := range fields {
		s.ignored = append(s.ignored, prefix+name)
	}
}

func (s *service) readFamilies(spec value, clusterIPs []value) {
	s.stack = choice(spec.field("ipFamilyPolicy"), singleStack, preferDual, requireDual)
	for _, item := range spec.field("ipFamilies").items() {
		s.families = withFamily(s.families, choice(item, timeline.IPv4, timeline.IPv6))
	}
	for _, item := range clusterIPs {
		if !item.variable() {
			s.families, s.allocated = withFamily(s.families, familyOf(item.address())), true
		}
	}
	for _, item := range spec.field("externalIPs").items() {
		first := append(slices.Clip(s.families), timeline.IPv4)[0]
		s.externalFamilies = withFamily(s.externalFamilies, familyOf(item.addressOr(first)))
	}
}

func (s *service) readPorts(spec value) {
	items := spec.field("ports").items()
	if len(items) == 0 {
		spec.field("ports").fail("must list a port, unless the Service is headless or an ExternalName")
	}
	allocates := spec.field("allocateLoadBalancerNodePorts").flag(true) || s.exposure != timeline.LoadBalancer
	if !allocates {
		s.settings |= withoutNodePorts
		s.ignore("spec.", "allocateLoadBalancerNodePorts")
	}
	names, numbers := map[string]bool{}, map[timeline.Port]bool{}
	for _, item := range items {
		p := servicePort{Port: timeline.Port{Protocol: protocolOf(item), Port: item.field("port").port()}}
		if numbers[p.Port] {
			item.fail("repeats port %d/%s", p.Port.Port, p.Protocol)
		}
		numbers[p.Port] = true
		name := item.field("name")
		if name.text() != "" || len(items) > 1 {
			p.Name = label(name)
		}
		if names[p.Name] {
			name.fail("repeats the name %q", p.Name)
		}
		names[p.Name] = true
		p.readTarget(item.field("targetPort"))
		p.hasNodePort = (item.field("nodePort").optionalPort() != 0 || allocates) && s.exposure != timeline.ClusterIP
		s.ignore("spec.ports[].", item.others("name", "protocol", "port", "targetPort", "nodePort")...)
		s.ports = append(s.ports, p)
	}
}

func (p *servicePort) readTarget(target value) {
	switch text := target.text(); {
	case text == "":
		p.target = p.Port.Port
	case target.node.ShortTag() != "!!str":
		p.target = cmp.Or(target.optionalPort(), p.Port.Port)
	case len(validation.IsValidPortName(text)) == 0:
		p.targetName = text
	default:
		target.want("a number without quotes, or the name of a container's port")
	}
}

func (s *service) readPolicies(spec value) {
	s.internalLocal = choice(spec.field("internalTrafficPolicy"), "Cluster", "Local") == "Local"
	s.externalLocal = choice(spec.field("externalTrafficPolicy"), "Cluster", "Local") == "Local"
	if choice(spec.field("sessionAffinity"), "None", "ClientIP") == "ClientIP" {
		seconds := defaultAffinitySeconds
		if timeout := spec.field("sessionAffinityConfig").field("clientIP").field("timeoutSeconds"); timeout.present() {
			seconds = timeout.number(1, maxAffinitySeconds)
		}
		s.affinity = time.Duration(seconds) * time.Second
	}
}

func (s *service) readLoadBalancer(spec, status value) {
	var ranges []netip.Prefix
	for _, item := range spec.field("loadBalancerSourceRanges").items() {
		ranges = append(ranges, item.prefix())
	}
	if s.exposure != timeline.LoadBalancer {
		if len(ranges) > 0 {
			s.ranges = "Its source ranges are not tested: they apply only to the type LoadBalancer."
		}
		return
	}
	open := map[timeline.Family]bool{}
	for _, p := range ranges {
		open[familyOf(p.Addr())] = open[familyOf(p.Addr())] || p.Bits() == 0
	}
	s.restricted = slices.Contains(slices.Collect(maps.Values(open)), false)
	switch {
	case s.restricted:
		s.ranges = "Its source ranges became one allowed client and one that must be kept out."
	case len(ranges) > 0:
		s.ranges = "Its source ranges allow every client, so none is tested for being kept out."
	}
	ingress := status.field("ingress").items()
	proxied := len(ingress) > 0 && !slices.ContainsFunc(ingress, func(in value) bool {
		return in.field("ip").text() != "" && choice(in.field("ipMode"), "VIP", "Proxy") == "VIP"
	})
	s.settings |= settingIf(proxied, proxiedBalancer)
}

func protocolOf(port value) timeline.Protocol {
	return choice(port.field("protocol"), timeline.TCP, timeline.UDP, timeline.SCTP)
}

func familyOf(addr netip.Addr) timeline.Family {
	if addr.Is4() {
		return timeline.IPv4
	}
	return timeline.IPv6
}

// withFamily adds a family to a list that keeps its order, and never changes the one given.
func withFamily(families []timeline.Family, family timeline.Family) []timeline.Family {
	if slices.Contains(families, family) {
		return families
	}
	return append(slices.Clip(families), family)
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
