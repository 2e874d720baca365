package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/topology/kind/image"
)

func TestAViolationNamesTheComponentThatItBlames(t *testing.T) {
	u := newUser(t)
	u.write("two.yaml", fmt.Sprintf(`
format: 2
name: two
deadline: 2s
components:
  - {name: agent, roles: [proxy], command: [%q, agent], env: {%s: throughline}}
  - {name: idle, roles: [gateway], controllerName: example.test/idle, command: [sleep, "600"]}`, u.self, actAs))
	u.run(1, "run", "--target", "two.yaml", "--focus", "^(service/cluster-ip|gateway/http-grant-revoked|members/.*)$")
	for _, r := range u.report("out").Results {
		switch group, _, _ := strings.Cut(r.Scenario, "/"); {
		case group == "service" && r.Verdict != reports.Pass, group == "members" && r.Verdict != reports.Unsupported,
			group == "gateway" && (r.Verdict != reports.Fail || r.Violations[0].Component != "idle" || r.Violations[0].Rule == ""):
			t.Errorf("%s has the verdict %s and the violations %+v", r.Scenario, r.Verdict, r.Violations)
		}
	}
}

func TestAComponentRunsInItsImageWithItsMountsAndSettings(t *testing.T) {
	u := newUser(t)
	program, err := os.ReadFile(u.self)
	if err != nil {
		t.Fatal(err)
	}
	var archive bytes.Buffer
	if err := image.New(image.Root("/")).Add("proxy", program).Write(&archive, "example.test/proxy:1"); err != nil {
		t.Fatal(err)
	}
	u.write("image.tar", archive.String())
	u.write("marker", "mounted")
	u.write("config.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {colour: '$(NODE_NAME) blue', node: theirs}}")
	u.write("target.yaml", fmt.Sprintf(`
format: 2
name: mine
source: image.tar
command: [proxy, agent]
env: {%s: throughline}
mounts: [{source: marker, target: /etc/deep/marker}]
settings: {configMap: config.yaml, defaults: {colour: red}, fixed: {node: $(NODE_NAME)}}
hooks:
  podAttached: [proxy, expect, /etc/deep/marker, mounted, $(FILES)/settings/colour, $$(NODE_NAME) blue, $(FILES)/settings/node, $(NODE_NAME), /etc/os-release, ""]`, actAs))
	u.run(0, "run", "--target", "target.yaml", "--focus", clusterIP)
	r := u.report("out")
	if build := r.Targets[0].Builds[0]; build.Image == "" || build.Digest != fmt.Sprintf("sha256:%x", sha256.Sum256(program)) {
		t.Errorf("the report has the build %+v", build)
	}
	u.write("marker", "another text")
	u.expectText(u.run(2, "run", "--target", "target.yaml", "--focus", clusterIP), "another text")
}
