package intent_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/datapath/internal/intent"
	"github.com/throughline/throughline/datapath/internal/plan"
)

func parse[T any](t *testing.T, text string) (object T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

// describePool shortens 198.19.0.1:8080 to 1:8080, and marks draining backends with a minus.
func describePool(p plan.Pool) string {
	var words []string
	for _, b := range p.Active {
		words = append(words, b.Addr.String())
	}
	for _, b := range p.Draining {
		words = append(words, "-"+b.Addr.String())
	}
	if p.Silent {
		words = append(words, "silent")
	}
	return strings.ReplaceAll(fmt.Sprint(words), "198.19.0.", "")
}

func describe(in intent.Intent) string {
	var lines []string
	for _, c := range in.Claims {
		line := fmt.Sprint(c.Entry.Kind, " ", c.Frontend, " ", describePool(c.Entry.Inside))
		if c.Entry.Outside.Local != c.Entry.Inside.Local {
			line += " outside " + describePool(c.Entry.Outside)
		}
		if c.Entry.Sources.Restricted {
			line += fmt.Sprint(" from ", c.Entry.Sources.Ranges)
		}
		if c.Entry.Affinity.Timeout > 0 {
			line += fmt.Sprint(" for ", c.Entry.Affinity.Timeout)
		}
		lines = append(lines, line)
	}
	if check := in.HealthCheck; check.Port != 0 {
		lines = append(lines, fmt.Sprint("health ", check.Port, check.IPv4, check.IPv6))
	}
	if in.Ignored != nil {
		lines = append(lines, strings.Split(in.Ignored.Error(), "\n")...)
	}
	return strings.Join(lines, "; ")
}

func TestOfService(t *testing.T) {
	const (
		plain = `clusterIP: 198.18.64.1, ports: [{port: 80}]`
		ipv4  = `addressType: IPv4, ports: [{port: 8080}]`
		here  = `{addresses: [198.19.0.1], nodeName: here}`
		there = `{addresses: [198.19.0.2], nodeName: there}`
		dying = `{addresses: [198.19.0.3], nodeName: here, conditions: {ready: false, serving: true, terminating: true}}`
		dead  = `{addresses: [198.19.0.4], conditions: {ready: false, serving: false, terminating: true}}, {addresses: [198.19.0.5], conditions: {ready: false}}`
	)
	slice := func(endpoints ...string) string {
		return `{` + ipv4 + `, endpoints: [` + strings.Join(endpoints, ",") + `]}`
	}
	for name, c := range map[string]struct{ service, slices, want string }{
		"headless":      {`spec: {clusterIP: None, ports: [{port: 80}]}`, ``, ``},
		"another proxy": {`metadata: {labels: {service.kubernetes.io/service-proxy-name: ""}}, spec: {` + plain + `}`, ``, ``},
		"conditions":    {`spec: {` + plain + `}`, slice(there, dying, dead), `ClusterIP 198.18.64.1:80/TCP [2:8080 -3:8080]`},
		"names":         {`spec: {` + plain + `}`, `{addressType: FQDN, ports: [{port: 8080}], endpoints: [{addresses: [a.example]}]}`, `ClusterIP 198.18.64.1:80/TCP []`},
		"fallback":      {`spec: {` + plain + `}`, slice(dying, dead), `ClusterIP 198.18.64.1:80/TCP [3:8080]`},
		"many slices": {
			`spec: {` + plain + `}`, slice(there, dying) + "," + slice(here, there, `{addresses: [198.19.0.3]}`),
			`ClusterIP 198.18.64.1:80/TCP [1:8080 2:8080 3:8080]`,
		},
		"internal policy": {
			`spec: {clusterIP: 198.18.64.1, internalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30080}]}`, slice(there),
			`ClusterIP 198.18.64.1:80/TCP [silent]; NodePort 0.0.0.0:30080/TCP [2:8080]`,
		},
		"external policy": {
			`spec: {` + plain + `, externalTrafficPolicy: Local, healthCheckNodePort: 31000, externalIPs: [198.18.32.1]}`, slice(there, dying),
			`ClusterIP 198.18.64.1:80/TCP [2:8080 -3:8080]; ExternalIP 198.18.32.1:80/TCP [2:8080 -3:8080] outside [3:8080]; health 31000 0 0`,
		},
		"ports by name and protocol": {
			`spec: {clusterIP: 198.18.64.1, sessionAffinity: ClientIP, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]}`,
			`{addressType: IPv4, ports: [{name: a, port: 1}, {name: b, port: 2}, {name: c}], endpoints: [` + here + `]},
			 {addressType: IPv4, ports: [{name: b, port: 3, protocol: UDP}], endpoints: [` + there + `]}`,
			`ClusterIP 198.18.64.1:53/TCP [1:1] for 3h0m0s; ClusterIP 198.18.64.1:53/UDP [2:3] for 3h0m0s`,
		},
		"dual stack with ranges of one family": {
			`spec: {` + plain + `, type: LoadBalancer, clusterIPs: [198.18.64.1, "2001:db8::1"], loadBalancerSourceRanges: [" 198.18.2.9/24"], healthCheckNodePort: 31000},
			 status: {loadBalancer: {ingress: [{ip: 198.18.16.1}, {ip: "2001:db8::2"}, {ip: 198.18.16.2, ipMode: Proxy}, {hostname: lb.example}]}}`,
			slice(here), `ClusterIP 198.18.64.1:80/TCP [1:8080]; LoadBalancer 198.18.16.1:80/TCP [1:8080] from [198.18.2.0/24]; ` +
				`ClusterIP [2001:db8::1]:80/TCP []; LoadBalancer [2001:db8::2]:80/TCP []; health 31000 1 0`,
		},
		"hints for the node come first": {
			`spec: {` + plain + `}`, slice(hinted(1, "east", "here"), hinted(2, "east", "there"), hinted(3, "west", "far")),
			`ClusterIP 198.18.64.1:80/TCP [1:8080 -2:8080 -3:8080]`,
		},
		"hints for the zone": {
			`spec: {` + plain + `}`, slice(hinted(2, "east", "there"), hinted(4, "west", "far"), dying),
			`ClusterIP 198.18.64.1:80/TCP [2:8080 -3:8080 -4:8080]`,
		},
		"hints for others": {
			`spec: {` + plain + `}`, slice(hinted(2, "north", "there"), hinted(3, "west", "far")), `ClusterIP 198.18.64.1:80/TCP [2:8080 3:8080]`,
		},
		"hints on some endpoints": {
			`spec: {` + plain + `}`, slice(hinted(1, "east", "here"), there), `ClusterIP 198.18.64.1:80/TCP [1:8080 2:8080]`,
		},
		"nonsense": {
			`spec: {clusterIP: 198.18.64.1, externalIPs: [0.0.0.0], ports: [{port: 80}, {port: 70000}, {port: 81, protocol: QUIC}]}`,
			slice(here, `{addresses: [x]}`, `{addresses: []}`), `ClusterIP 198.18.64.1:80/TCP [1:8080]; external IP 0.0.0.0 is unspecified, loopback or multicast; ` +
				`port 70000 is not a port; protocol "QUIC" is not TCP, UDP or SCTP; endpoint "x" is not an IP address`,
		},
	} {
		var read []*intent.Slice
		for _, slice := range parse[[]*discoveryv1.EndpointSlice](t, "["+c.slices+"]") {
			read = append(read, intent.ReadSlice("here", slice))
		}
		in := intent.OfService(intent.ReadService(parse[*corev1.Service](t, "{"+c.service+"}")), read, "east")
		if got := describe(in); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOfPod(t *testing.T) {
	const (
		ips  = `podIPs: [{ip: 198.19.0.1}, {ip: "2001:db8::1"}]`
		port = `ports: [{hostPort: 80, containerPort: 8080, hostIP: 127.0.0.1}, {containerPort: 9}]`
	)
	for pod, want := range map[string]string{
		`spec: {nodeName: here, containers: [{ports: [{hostPort: 80, containerPort: 8080, protocol: UDP}]}]}, status: {` + ips + `}`: `HostPort 0.0.0.0:80/UDP [1:8080]; HostPort [::]:80/UDP [[2001:db8::1]:8080]`,

		`spec: {nodeName: here, initContainers: [{restartPolicy: Always, ` + port + `}]}, status: {` + ips + `}`: `HostPort 127.0.0.1:80/TCP [1:8080]`,

		`spec: {nodeName: here, initContainers: [{` + port + `}]}, status: {` + ips + `}`:                ``,
		`spec: {nodeName: there, containers: [{` + port + `}]}, status: {` + ips + `}`:                   ``,
		`spec: {nodeName: here, hostNetwork: true, containers: [{` + port + `}]}, status: {` + ips + `}`: ``,
		`spec: {nodeName: here, containers: [{` + port + `}]}, status: {phase: Failed, ` + ips + `}`:     ``,
	} {
		if got := describe(intent.OfPod("here", parse[*corev1.Pod](t, "{"+pod+"}"))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", pod, got, want)
		}
	}
}

func hinted(n int, zone, node string) string {
	return fmt.Sprintf(`{addresses: [198.19.0.%d], hints: {forZones: [{name: %s}], forNodes: [{name: %s}]}}`, n, zone, node)
}
