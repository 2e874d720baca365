package manifests

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

func TestEveryServiceIsACase(t *testing.T) {
	var ports []string
	for i := range maxPorts + 1 {
		ports = append(ports, fmt.Sprintf("{name: p%d, port: %d}", i, i+1))
	}
	scattered := web("ports: [" + strings.Join(ports[:maxGroups+1], ", ") + "]")
	for i, port := range ports[:maxGroups+1] {
		scattered += webSlice(fmt.Sprint("web-", i), port, 1)
	}
	text := sample(t, "cluster.yaml") + scattered +
		strings.Replace(web("ports: ["+strings.Join(ports, ", ")+"]"), "web", "media", 1) +
		strings.Replace(web("ports: [{port: 80}]"), "name: web", "name: mesh, labels: {"+proxyNameLabel+": other}", 1)
	var got []string
	for _, c := range casesOf(t, text) {
		got = append(got, strings.TrimSpace(c.Name+" "+c.Untestable))
	}
	wantList(t, "cases", got,
		"service/default.kubernetes",
		"service/default.media it has 257 ports, and a case covers at most 256",
		"service/default.mesh its label service.kubernetes.io/service-proxy-name hands it to another proxy, other",
		"service/default.web its ports need 17 separate sets of backends, and a case has at most 16",
		"service/kube-system.dns",
		"service/shop.db a headless Service has no virtual address, so no proxy carries its traffic",
		"service/shop.edge",
		"service/shop.payments an ExternalName Service is only a DNS record, so no proxy carries its traffic")
}

func TestCasesCanBeAskedForAgain(t *testing.T) {
	c := must(loadText(sample(t, "cluster.yaml") + sample(t, "chart.yaml") + web("ports: [{port: 80}]") + webSlice("web", "{port: 10256}", 1)))
	first := asJSON(t, c.Cases())
	if again := asJSON(t, c.Cases()); again != first {
		t.Errorf("the second call gave\n%s\nbut the first\n%s", again, first)
	}
}

func TestSteps(t *testing.T) {
	var got []string
	for _, step := range build(t, web("ports: [{port: 80}]")).Timeline.Steps {
		text := step.Text
		for _, a := range step.Do {
			if a.Start != nil {
				text += fmt.Sprintf(" [%s=%s]", a.Start.Node, a.Start.Build)
			}
			if a.PutSlice != nil {
				text += strings.ReplaceAll(fmt.Sprint(" ", a.PutSlice.Endpoints), "  }", "}") // without empty hints
			}
		}
		got = append(got, text)
	}
	const shrink = "replace churn-1 and churn-2 with churn-3 [{backend-1 ready} {backend-2 ready} {churn-3 ready}]"
	const grow = "replace churn-3 with churn-1 and churn-2 [{backend-1 ready} {backend-2 ready} {churn-1 ready} {churn-2 ready}]"
	wantList(t, "steps", got, "start traffic", shrink, "upgrade a [a=to]", grow, "upgrade b [b=to]",
		"hold more flows, opened on the new build", shrink, "downgrade a [a=from]", grow, "downgrade b [b=from]", shrink)
}

func TestALocalLoadBalancer(t *testing.T) {
	edge := inspect(t, casesOf(t, sample(t, "cluster.yaml"))[3])
	want := `{"name":"edge","type":"LoadBalancer","families":["IPv4"],"ports":[{"name":"https","protocol":"TCP","port":443},` +
		`{"name":"quic","protocol":"UDP","port":443}],"sourceRanges":["outside-a"],"distribution":"PreferClose","externalLocal":true}`
	if got := asJSON(t, edge.service); got != want {
		t.Errorf("got the Service %s\nwant %s", got, want)
	}
	wantList(t, "nodes", edge.Timeline.Nodes, "a", "b", "c")
	wantList(t, "backends", edge.backends(), "IPv4[{https TCP 8443} {quic UDP 8443}] a:ready b:ready a:ready b:ready a:stopping")
	wantList(t, "paths", edge.paths(),
		"client-a>edge:443/TCP", "client-a>edge:443/UDP",
		"outside-a>edge:443/TCP@LoadBalancer", "outside-a>edge:443/UDP@LoadBalancer",
		"outside-a>edge@HealthCheck(a)", "outside-a>edge@HealthCheck(b)", "outside-a>edge@HealthCheck(c)",
		"outside-b>edge:443/TCP@NodePort(b)", "outside-b>edge:443/TCP@NodePort(c)", "outside-b>edge:443/UDP@NodePort(b)",
		"stranger>edge:443/TCP@LoadBalancer")
	wantList(t, "notes", edge.Notes,
		"Its source ranges became one allowed client and one that must be kept out.",
		"Each node has a zone of its own, and each endpoint a hint for where it runs.",
		"Invented 3 ready endpoints for 443/TCP, 443/UDP, beside the 1 listed, so that a flow that moves is seen.",
		"Invented 3 more endpoints for each set of backends, which come and go around each swap.",
		"Ignored fields: spec.ports[].appProtocol, spec.selector.")
}

func TestAChartsServices(t *testing.T) {
	cases := casesOf(t, sample(t, "chart.yaml"))
	lobby, match := inspect(t, cases[0]), inspect(t, cases[1])
	if lobby.service.Affinity != timeline.Duration(3*time.Hour) {
		t.Errorf("got an affinity of %s, want Kubernetes' default", lobby.service.Affinity)
	}
	wantList(t, "backends", lobby.backends(), "IPv4[{ TCP 8000}] a:ready b:ready")
	lobby.wantNote(t, `Invented the number 8000 for the target port "http".`)
	lobby.wantNote(t, "Invented 2 ready endpoints for 80/TCP: the manifests have no EndpointSlice")
	wantList(t, "paths", match.paths(),
		"client-a>match:7777/TCP", "client-a>match:7777/TCP6", "client-a>match:7777/UDP", "client-a>match:7777/UDP6",
		"outside-b>match:7777/TCP@ExternalIP", "outside-b>match:7777/UDP@ExternalIP")
}

func TestBackendsFollowTheSlices(t *testing.T) {
	one := web("ports: [{port: 80}]")
	two := web("ports: [{name: t, port: 53}, {name: u, port: 53, protocol: UDP}]")
	const tcp, udp = "{name: t, port: 1053}", "{name: u, port: 1053, protocol: UDP}"
	many := one
	for i := range usualGroups + 2 {
		many += webSlice(fmt.Sprint("web-", i), fmt.Sprintf("{port: %d}", 81+i), i+1)
	}
	for name, test := range map[string]struct {
		text, note string
		want       []string
	}{
		"slices of one set join": {
			one + webSlice("a", "{port: 81}", 1, 2) + webSlice("b", "{port: 81}", 2, 3), "come and go",
			[]string{"IPv4[{ TCP 81}] a:ready b:ready a:ready"},
		},
		"a large set shrinks": {
			one + webSlice("a", "{port: 81}", 1, 2, 3, 4, 5, 6), "Rebuilt 4 of the 6 ready endpoints for 80/TCP.",
			[]string{"IPv4[{ TCP 81}] a:ready b:ready a:ready b:ready"},
		},
		"protocols keep their own pods": {
			two + webSlice("a", tcp, 1, 2) + webSlice("b", udp, 3, 4, 5), "come and go",
			[]string{"IPv4[{u UDP 1053}] a:ready b:ready a:ready", "IPv4[{t TCP 1053}] a:ready b:ready"},
		},
		"a port that no slice serves": {
			two + webSlice("a", tcp+", {name: u, port: 1053}", 1, 2), "Invented 2 ready endpoints for 53/UDP: its EndpointSlices list none.",
			[]string{"IPv4[{t TCP 1053}] a:ready b:ready", "IPv4[{u UDP 53}] a:ready b:ready"},
		},
		"none is ready": {
			one + strings.Replace(webSlice("a", "{port: 81}", 1), "nodeName", "conditions: {ready: false}, nodeName", 1), "its EndpointSlices list none",
			[]string{"IPv4[{ TCP 81}] a:ready b:ready a:unready"},
		},
		"a slice that does not pair": {
			one + webSlice("a", "{name: other, port: 81}", 1), "Ignored 1 EndpointSlice with no port",
			[]string{"IPv4[{ TCP 80}] a:ready b:ready"},
		},
		"a slice in another namespace": {
			one + strings.Replace(webSlice("a", "{port: 81}", 1), "name: a", "name: a, namespace: other", 1), "no EndpointSlice",
			[]string{"IPv4[{ TCP 80}] a:ready b:ready"},
		},
		"named ports share their numbers": {
			web("ports: [{name: a, port: 8000, targetPort: x}, {name: b, port: 2, targetPort: z}, {name: c, port: 3, targetPort: x}]"), `8002 for the target port "z"`,
			[]string{"IPv4[{a TCP 8001} {b TCP 8002} {c TCP 8001}] a:ready b:ready"},
		},
		"too many target ports": {
			many, "Left out 2 more sets of endpoints",
			[]string{"IPv4[{ TCP 81}] a:ready b:ready", "IPv4[{ TCP 82}] a:ready b:ready", "IPv4[{ TCP 83}] a:ready b:ready", "IPv4[{ TCP 84}] a:ready b:ready"},
		},
		"one family's slices": {
			web("ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]") + webSlice("a", "{port: 81}", 1, 2), "list only IPv4",
			[]string{"IPv4[{ TCP 81}] a:ready b:ready", "IPv6[{ TCP 81}] a:ready b:ready"},
		},
		"a host port that the target may use": {
			one + webSlice("a", "{port: 10256}", 1) + worker(1, "192.0.2.1"), "Moved the host-network target port 10256 to 8000",
			[]string{"IPv4[{ TCP 8000}] a:ready(host) b:ready(host)"},
		},
		"two sets on one host port": {
			two + webSlice("a", tcp, 1) + webSlice("b", udp, 1) + worker(1, "192.0.2.1"), "Moved the host-network target port 1053 to 8000",
			[]string{"IPv4[{t TCP 1053}] a:ready(host) b:ready(host)", "IPv4[{u UDP 8000}] a:ready(host) b:ready(host)"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := build(t, test.text)
			wantList(t, "backends", b.backends(), test.want...)
			b.wantNote(t, test.note)
		})
	}
}

func TestFamilies(t *testing.T) {
	v4, v6, dual := worker(1, "192.0.2.1"), worker(1, "2001:db8::1"), worker(1, "2001:db8::1", "192.0.2.1")
	for _, test := range []struct{ spec, cluster, want string }{
		{"type: ClusterIP", "", "[IPv4]"},
		{"type: ClusterIP", v6, "[IPv6]"},
		{"type: ClusterIP", dual, "[IPv6]"},
		{"type: ClusterIP", dual + webSlice("a", "{port: 80}", 9), "[IPv4]"},
		{"clusterIP: '2001:db8::a'", v4, "[IPv6]"},
		{"ipFamilies: [IPv6, IPv4]", "", "[IPv6 IPv4]"},
		{"ipFamilyPolicy: RequireDualStack", v4, "[IPv4 IPv6]"},
		{"ipFamilyPolicy: PreferDualStack", "", "[IPv4 IPv6]"},
		{"ipFamilyPolicy: PreferDualStack", v4, "[IPv4]"},
		{"ipFamilyPolicy: PreferDualStack", dual, "[IPv6 IPv4]"},
		{"ipFamilyPolicy: PreferDualStack, clusterIP: 198.51.100.1", dual, "[IPv4]"},
	} {
		if got := fmt.Sprint(build(t, web(test.spec+", ports: [{port: 80}]")+test.cluster).service.Families); got != test.want {
			t.Errorf("%s in the cluster %q: got %s, want %s", test.spec, test.cluster, got, test.want)
		}
	}
}

func TestWaysIn(t *testing.T) {
	const a, b = "client-a>web:80/TCP", "client-b>web:80/TCP"
	idle := webSlice("a", "{port: 80}", 9) + worker(1) + worker(2)
	for spec, want := range map[string][]string{
		"type: ClusterIP":              {a, b},
		"internalTrafficPolicy: Local": {a, b, "client-c>web:80/TCP"},
		"type: NodePort":               {a, "outside-b>web:80/TCP@NodePort(b)"},
		"type: LoadBalancer, allocateLoadBalancerNodePorts: false": {a, b, "outside-a>web:80/TCP@LoadBalancer"},
		"externalIPs: [203.0.113.1], externalTrafficPolicy: Local": {a, b, "outside-b>web:80/TCP@ExternalIP", "outside-c>web:80/TCP@ExternalIP"},
	} {
		wantList(t, spec, build(t, web(spec+", ports: [{port: 80}]")+idle).paths(), want...)
	}
}

func TestWhatIsNotRebuiltIsNoted(t *testing.T) {
	for _, test := range []struct{ text, note string }{
		{web("ports: [{port: 80, protcol: UDP}], trafficDistribution: PreferFar"), "Ignored fields: spec.ports[].protcol, spec.trafficDistribution."},
		{web("ports: [{port: 80}], externalTrafficPolicy: Local, loadBalancerSourceRanges: [192.0.2.0/24]"), "Ignored fields: spec.externalTrafficPolicy."},
		{web("ports: [{port: 80}], loadBalancerSourceRanges: [192.0.2.0/24]"), "Its source ranges are not tested"},
		{web("ports: [{port: 80}], type: LoadBalancer, loadBalancerSourceRanges: [0.0.0.0/0]"), "Its source ranges allow every client"},
		{strings.Replace(web("ports: [{port: 80}]"), "name: web", "name: web, annotations: {example.test/tier: gold}", 1), "Ignored annotations: example.test/tier."},
		{web(`ports: [{port: 80}], "\e[2J": x`), `spec."\x1b[2J"`},
		{web("ports: [{port: 80}], externalIPs: ['2001:db8::1']"), "external IPs in a family"},
		{web("ports: [{port: 80}], ipFamilyPolicy: PreferDualStack"), "Tested in both families"},
		{web("ports: [{port: 80}], type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: lb.example.com}]}"), "Invented a load balancer address"},
		{strings.Replace(web("ports: [{port: 80}]"), "web", "3scale", 1), `Renamed to "service"`},
		{strings.Replace(web("ports: [{port: 80}]"), "web", timeline.ReservedPrefix+"web", 1), `Renamed to "service"`},
		{web("ports: [{port: 80}]") + "---\n{kind: EndpointSlice, addressType: FQDN, metadata: {labels: {" + serviceNameLabel + ": web}}}", "Ignored 1 EndpointSlice"},
	} {
		build(t, test.text).wantNote(t, test.note)
	}
}
