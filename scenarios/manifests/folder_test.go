package manifests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios/timeline"
)

func folderOf(t *testing.T, contents map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range contents {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestARepositoryIsReadAsItWouldBeDeployed(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"base/kustomization.yaml":      "resources: [web.yaml]",
		"base/web.yaml":                web("ports: [{port: 80}]"),
		"prod/kustomization.yaml":      "namespace: prod\nresources: [../base]\npatches: [{path: type.yaml}]",
		"prod/type.yaml":               web("type: NodePort"),
		"patches/unused.yaml":          web("type: LoadBalancer"),
		"chart/Chart.yaml":             "apiVersion: v2\nname: chart",
		"chart/values.yaml":            "service: {kind: big}",
		"chart/templates/service.yaml": "kind: Service\nmetadata:\n  name: {{ .Release.Name }}",
		"ci.yaml":                      "steps: [unclosed",
	})
	c := must(Load(strings.NewReader(web("ports: [{port: 81}]")), dir, "-"))
	cases := c.Cases()
	if len(cases) != 2 || cases[1].Name != "service/prod.web" || inspect(t, cases[1]).service.Type != timeline.NodePort {
		t.Errorf("the cases are %+v", cases)
	}
	for _, name := range []string{"unused.yaml", "Chart.yaml", "values.yaml", "service.yaml", "ci.yaml"} {
		if notes := strings.Join(c.Notes(), "\n"); !strings.Contains(notes, name) {
			t.Errorf("%s is not named in:\n%s", name, notes)
		}
	}
}

func TestABrokenManifestOrARemoteBaseIsAnError(t *testing.T) {
	for says, contents := range map[string]map[string]string{
		"not valid YAML":        {"a.yaml": web("ports: [{port: 80}]"), "b.yaml": "kind: Service\nspec: [unclosed"},
		"a run fetches nothing": {"kustomization.yaml": "resources: [base]", "base/kustomization.yaml": "resources: ['https://192.0.2.1/web.yaml']"},
		"missing.yaml":          {"kustomization.yaml": "resources: [missing.yaml]"},
	} {
		if _, err := Load(nil, folderOf(t, contents)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestADumpWithLogsAndLegacyEndpoints(t *testing.T) {
	b := build(t, `{"kind": "ServiceList", "apiVersion": "v1", "items": [{"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}}]}
==== START logs for container a of pod default/a ====
{"not closed: [
==== END logs for container a of pod default/a ====
{"kind": "Endpoints", "metadata": {"name": "web"}, "subsets": [{"addresses": [{"ip": "${DB}"}], "notReadyAddresses": [{"ip": "192.0.2.1"}], "ports": [{"port": 5432}]}]}`)
	wantList(t, "backends", b.backends(), "IPv4[{ TCP 5432}] a:ready b:ready a:unready")
}

func TestVariablesHintsAndSourceRanges(t *testing.T) {
	b := build(t, web(`type: LoadBalancer, clusterIP: "${DNS_IP}", externalIPs: ["${IP}"], loadBalancerSourceRanges: ["${OFFICE}"], trafficDistribution: PreferSameZone, ports: [{port: 80}]`))
	if !b.service.ExternalIP || len(b.service.SourceRanges) != 1 || b.slices[0].Endpoints[1].ForZone != "zone-b" || !slices.Contains(b.Timeline.Needs(), timeline.FeatureTopologyZone) {
		t.Errorf("the Service is %+v, with %+v", b.service, b.slices)
	}
	build(t, web("type: LoadBalancer, loadBalancerSourceRanges: [0.0.0.0/0], ports: [{port: 80}]")).wantNote(t, "allow every client")
	build(t, web("loadBalancerSourceRanges: [10.0.0.0/8], ports: [{port: 80}]")).wantNote(t, "source ranges are not tested")
}

func TestAServiceIsTestedOnWhatTheTargetHas(t *testing.T) {
	c := must(loadText(web("ipFamilyPolicy: RequireDualStack, ports: [{name: a, port: 80}, {name: b, port: 80, protocol: SCTP}]")))
	c.Narrow(nil)
	b := inspect(t, c.Cases()[0])
	wantList(t, "needs", b.Timeline.Needs())
	b.wantNote(t, "SCTP ports are not tested")
	b.wantNote(t, "IPv6 addresses are not tested")
}

func TestShapesLeaveOutNamesAndNumbersAndEveryPlanIsSound(t *testing.T) {
	text := sample(t, "cluster.yaml")
	shapes := must(loadText(text)).Survey().Shapes
	for i := range 30 {
		text += fmt.Sprintf("\n---\n{kind: Service, metadata: {name: s%d}, spec: {sessionAffinity: ClientIP, type: NodePort, ports: [{port: %d, protocol: SCTP}]}}\n", i, i+1)
	}
	survey := must(loadText(text)).Survey()
	if survey.Shapes != shapes+1 || len(survey.Meeting(Demand{Protocol: timeline.SCTP, NodePort: true, Features: []timeline.Feature{timeline.FeatureAffinity}})) != 30 {
		t.Errorf("%d shapes became %d", shapes, survey.Shapes)
	}
	ballast, _ := survey.Ballast(100, true)
	for _, b := range survey.Batches {
		for _, line := range []*timeline.Timeline{b.InPlace(ballast), b.Drained()} {
			if err := line.Validate(); err != nil {
				t.Errorf("%s: %v", line.Name, err)
			}
		}
	}
}

func TestARareSettingConcernsOnlyTheServicesThatHaveIt(t *testing.T) {
	rare := strings.Replace(web("ports: [{port: 80}], publishNotReadyAddresses: true"), "web", "rare", 1)
	survey := must(Load(strings.NewReader(web("ports: [{port: 80}]")+"\n---\n"+rare), "-")).Survey()
	line := &timeline.Timeline{Setup: []timeline.Action{{PutService: &timeline.Service{PublishNotReady: true}}}}
	wantList(t, "Services", survey.Meeting(Demand{Settings: SettingsIn(line)}), "default/rare")
}
