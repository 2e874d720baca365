package manifests

import (
	"fmt"
	"strings"
	"testing"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v\nwant one with %s", err, part)
	}
}

func TestBrokenInputGetsPlaceAndCause(t *testing.T) {
	const head = "kind: Service\nmetadata:\n  name: web\nspec:\n"
	const port = head + "  ports:\n  - port: 80\n"
	const slice = "kind: EndpointSlice\nmetadata: {name: web-1}\naddressType: IPv4\nendpoints:\n"
	for _, test := range []struct{ text, want string }{
		{"", "empty, but Kubernetes Services were expected"},
		{"kind: List\nitems: []\n", "empty, but Kubernetes Services were expected"},
		{"kind: Pod\n", "there is no Service in it. Read 0 Services, 0 EndpointSlices and 0 Nodes. Passed over: Pod (1)."},
		{"NAME  TYPE\nweb   ClusterIP\n", `line 1, column 1: a Kubernetes object was expected, not the text "NAME  TYPE`},
		{"metadata: {name: web}\n", "line 1, column 1: kind is missing"},
		{"kind: service\n", `line 1, column 7: kind must be spelled "Service"`},
		{"kind: Service.\n", "line 1, column 7: kind must be a word"},
		{"kind: List\nitems: none\n", `line 2, column 8: items must be a list, not "none"`},
		{"apiVersion: v1\nitems:\n- kind: Pod\n", "line 1, column 1: kind is missing, and kubectl writes it after a list's items: is the file cut short?"},
		{"kind: ServiceList\nmetadata: {continue: abc}\nitems: []\n", "line 2, column 22: metadata.continue says that this is one page"},
		{port + port, `line 7, column 1: kind is given twice, first on line 1: is a "---" line missing`},
		{port + "    port: 81\n", "line 7, column 5: Service default/web: spec.ports[0].port is given twice, first on line 6"},

		{port + " type: NodePort\n\n\n# end\nstatus: {}\n", "line 7: not valid YAML: did not find expected key"},
		{port + "\ttype: NodePort\n", "line 7: not valid YAML: found a tab character that violates indentation (YAML is indented with spaces"},
		{port + "  type: \"NodePort\n  a: b\n  c: d\n", "line 7: not valid YAML: found unexpected end of stream"},
		{port + "  type: *missing\n  a: b\n", "line 7: not valid YAML: unknown anchor 'missing'"},
		{port + "  type: \x1b[0m\n", "line 7: not valid YAML: control characters are not allowed"},
		{"```yaml\n" + port, "line 1: not valid YAML: found character that cannot start any token (remove the Markdown fence)"},
		{"apiVersion:\u00a0v1\n" + port, "no-break space"},
		{head + "  type: {{ .Values.type }}\n", "line 5, column 9: Service default/web: spec.type must be text, not a mapping (if this is a chart's template"},
		{"{\n  \"kind\": \"Service\"\n  \"spec\": {}\n}", `line 3, column 3: not valid JSON: invalid character '"' after object key:value pair`},
		{"// saved\n{\n\"kind\": \"Pod\"}", "line 1, column 1: not valid JSON: invalid character '/'"},
		{"{\"kind\": \"Pod\"}\n{\"kind\": ]}", "line 2, column 10: not valid JSON: invalid character ']'"},
		{"{\n  \"kind\": \"Service\",\n  \"spec\": {\n", "line 3, column 12: not valid JSON: the file ends in the middle"},
		{"{\"kind\": \"Service\",\n \"metadata\": {\"name\": [1]}}", "line 2, column 23: Service: metadata.name must be text, not a list"},

		{"kind: Service\nmetadata: {}\n", "line 2, column 11: Service: metadata.name is missing"},
		{"kind: Service\nmetadata: {name: \"a\\e[2J\"}\n", `metadata.name must be 1 to 63 lower-case letters, digits and dashes, not "a\x1b[2J"`},
		{"kind: Service\nmetadata: {name: a, namespace: ../b}\n", "line 2, column 32: Service: metadata.namespace must be"},
		{head + "  type: Nodeport\n", `line 5, column 9: Service default/web: spec.type must be one of [ClusterIP NodePort LoadBalancer ExternalName], not "Nodeport"`},
		{head + "  type: NodePort\n", "line 5, column 3: Service default/web: spec.ports must list a port"},
		{head + "  ports: {port: 80}\n", "spec.ports must be a list, not a mapping"},
		{head + "  ports: [80]\n", `spec.ports[0] must be a mapping, not "80"`},
		{head + "  ports: [{name: a}]\n", "spec.ports[0].port is missing"},
		{head + "  ports: [{port: 65536}]\n", `spec.ports[0].port must be a whole number from 1 to 65535, not "65536"`},
		{head + "  ports: [{port: 80.5}]\n", `not "80.5"`},
		{head + "  ports: [{port: '80'}]\n", "from 1 to 65535 without quotes"},
		{port + "    targetPort: '80'\n", "line 7, column 17: Service default/web: spec.ports[0].targetPort must be a number without quotes, or the name"},
		{port + "    protocol: udp\n", `spec.ports[0].protocol must be one of [TCP UDP SCTP], not "udp"`},
		{port + "  - port: 81\n", "line 6, column 5: Service default/web: spec.ports[0].name is missing"},
		{head + "  ports: [{name: a, port: 80}, {name: b, port: 80}]\n", "spec.ports[1] repeats port 80/TCP"},
		{head + "  ports: [{name: a, port: 80}, {name: a, port: 81}]\n", `spec.ports[1].name repeats the name "a"`},
		{port + "  clusterIP: none\n", `spec.clusterIP must be an IP address, not "none"`},
		{port + "  loadBalancerSourceRanges: [192.0.2.1]\n", "spec.loadBalancerSourceRanges[0] must be an address range"},
		{port + "  sessionAffinity: ClientIP\n  sessionAffinityConfig: {clientIP: {timeoutSeconds: 0}}\n", "timeoutSeconds must be a whole number from 1 to 86400"},
		{slice + "- addresses: []\n", "line 5, column 14: EndpointSlice default/web-1: endpoints[0].addresses must list an address"},
		{slice + "- addresses: ['2001:db8::1']\n", "endpoints[0].addresses[0] must be an IPv4 address"},
		{slice + "- {addresses: [192.0.2.1], conditions: {ready: maybe}}\n", `endpoints[0].conditions.ready must be true or false, not "maybe"`},
		{"kind: Node\nmetadata: {}\n", "Node: metadata.name is missing"},
		{worker(1, "worker"), "Node worker-1: status.addresses[0].address must be an IP address"},
	} {
		_, err := loadText(test.text)
		wantError(t, err, "standard input: ")
		wantError(t, err, test.want)
	}
}

func TestSyntaxErrorDeepInAList(t *testing.T) {
	item := "- kind: Pod\n  metadata: {name: " + strings.Repeat("x", 1000) + "}\n"
	for items, want := range map[int]string{50: "line 103: not valid YAML", 1100: "near line 220"} {
		_, err := loadText("kind: List\nitems:\n" + strings.Repeat(item, items) + " kind: Pod\n" + strings.Repeat(item, 20))
		wantError(t, err, want)
	}
}

func TestBombsAreRefused(t *testing.T) {
	lists, merges := "l0: &l0 [x, x]\n", "l0: &l0 {a: b}\n"
	for i := 1; i < 40; i++ {
		lists += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d, *l%[2]d]\n", i, i-1)
		merges += fmt.Sprintf("l%d: &l%[1]d {<<: [*l%d, *l%[2]d, *l%[2]d]}\n", i, i-1)
	}
	for _, test := range []struct{ text, want string }{
		{lists, "aliases expand to more than the limit of 5000000 values"},
		{merges, "aliases expand to more than the limit of 5000000 values"},
		{"a: &a " + strings.Repeat("x", 1<<17) + "\nb: [" + strings.Repeat("*a, ", 3000) + "]", "aliases expand"},
		{"&all {kind: List, items: [*all]}", "line 1, column 27: the alias *all contains itself"},
		{"a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "line 1, column 203: nested deeper than the limit of 200 levels"},
		{strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300), "nested deeper than the limit of 200 levels"},
		{strings.Repeat("[", 100_000), "exceeded max depth"},
		{strings.Repeat("- ", 100_000), "exceeded max depth"},
		{"[" + strings.Repeat("0,", standardLimits.entries) + "]", "more than the limit of 12000000 fields and list items"},
	} {
		_, err := loadText(test.text)
		wantError(t, err, test.want)
	}
}

func TestLimitsCountOverAllFiles(t *testing.T) {
	one := web("ports: [{port: 80}]")
	dir := writeAll(t, map[string]string{"a.yaml": one, "b.yaml": strings.Replace(one, "web", "api", 1)})
	exact := standardLimits
	exact.bytes, exact.services, exact.files = 2*len(one), 2, 2
	if _, err := load(nil, exact, dir); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	for want, lower := range map[string]func(*limits){
		"b.yaml: with this file the manifests are larger": func(l *limits) { l.bytes-- },
		"more than the limit of 1 Services":               func(l *limits) { l.services-- },
		"more than the limit of 1 files":                  func(l *limits) { l.files-- },
	} {
		within := exact
		lower(&within)
		_, err := load(nil, within, dir)
		wantError(t, err, want)
	}
}

func TestTenThousandServices(t *testing.T) {
	var text strings.Builder
	for i := range 10_000 {
		text.WriteString(strings.ReplaceAll(web("ports: [{port: 80}]")+webSlice("web", "{port: 8080}", 1, 2, 3), "web", fmt.Sprintf("s%05d", i)))
	}
	cases := must(loadText(text.String())).Cases()
	if len(cases) != 10_000 || cases[9999].Name != "service/default.s09999" {
		t.Fatalf("got %d cases, the last of them %s", len(cases), cases[len(cases)-1].Name)
	}
	wantList(t, "backends", inspect(t, cases[9999]).backends(), "IPv4[{ TCP 8080}] a:ready b:ready a:ready")
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		sample(f, "cluster.yaml"), sample(f, "chart.yaml"),
		web("type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]") + webSlice("a", "{port: 10256}", 1) + worker(1, "192.0.2.1") + worker(2),
		`{"kind":"ServiceList","items":[{"metadata":{"name":"a"},"spec":{"ports":[{"port":1,"protocol":"SCTP"}]}}]} []`,
		"a: &a {ports: [{port: 0x50}]}\nkind: Service\nmetadata: {name: 1a}\nspec: {<<: *a}\n",
		"&a [*a]", "\xff\xfek\x00", "{\"a\":",
	} {
		f.Add(seed)
	}
	within := standardLimits
	within.aliased = 10_000
	f.Fuzz(func(t *testing.T, text string) {
		c, err := load(strings.NewReader(text), within, "-")
		if err == nil {
			checkCases(t, c.Cases())
		} else if message := err.Error(); !strings.HasPrefix(message, "standard input: ") || strings.ContainsFunc(message, func(r rune) bool { return r < ' ' }) {
			t.Fatalf("the error %q must name the input, in plain text", message)
		}
	})
}
