//go:build realapi

package realapi

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/throughline/throughline/deploy/crds"
	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/sandbox"
)

func TestANetworkServiceIsValidated(t *testing.T) {
	child := must(sandbox.Spawn(t.Context(), testRole))
	defer func() { _ = child.Close() }()
	if child.Receive(new(any)) != nil {
		t.Fatal(child.Close())
	}
	api := must(Connect(t.Context(), must(DialInto(must(child.Network()))), func(kubeapi.Change) {}))
	must(api.Apply(must(yaml.YAMLToJSON(must(crds.Files.ReadFile("networkservices.yaml"))))))
	apply := func(name, spec string) (string, error) {
		stored, err := api.Apply(must(yaml.YAMLToJSON([]byte(
			"{apiVersion: networking.throughline.test/v1alpha1, kind: NetworkService, metadata: {namespace: default, name: " + name + "}, spec: {" + spec + "}}"))))
		return string(stored), err
	}

	const port = "ports: [{name: http, port: 80}]"
	if stored, err := apply("farm", port+", members: [{name: a, ipv4: 198.19.1.2, ipv6: '2001:db8::1', location: eu.de}]"); !strings.Contains(stored, `"ready":true`) {
		t.Errorf("a sound one is stored as %s: %v", stored, err)
	}
	if _, err := apply(strings.Repeat("a", 64), port); err == nil || !strings.Contains(err.Error(), "metadata.name") {
		t.Errorf("a name too long for a label gives %v", err)
	}
	for spec, want := range map[string]string{
		"members: []": "spec.ports: Required value",
		"ports: []":   "at least 1 items",
		"ports: [{name: a, port: 80}, {name: b, port: 80}]": "each port number may be given once",
		"ports: [{name: a, port: 80}, {name: a, port: 81}]": "spec.ports[1]: Duplicate value",
		"ports: [{name: a, port: 65536}]":                   "spec.ports[0].port",
		"ports: [{name: a, port: 80, appProtocol: ftp}]":    "spec.ports[0].appProtocol",
		port + ", members: [{name: a}, {name: a}]":          "spec.members[1]: Duplicate value",
		port + ", members: [{name: A.b}]":                   "spec.members[0].name",
		port + ", members: [{name: a, ipv4: 198.19.1/24}]":  "spec.members[0].ipv4",
		port + ", members: [{name: a, ipv6: 198.19.1.2}]":   "spec.members[0].ipv6",
		port + ", members: [{name: a, location: eu..de}]":   "spec.members[0].location",
	} {
		if _, err := apply("odd", spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", spec, err, want)
		}
	}
}
