package targets

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

const ciliumConfig = "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: cilium-config}\r\ndata:\r\n"

func withMockPeers(t *testing.T) {
	inFolder(t, map[string]string{
		"c/usr/bin/cilium-agent": "#!/bin/sh\necho Cilium 1.2.3 abc go version go1.23.4", "c/opt/cni/bin/cilium-cni": "", "c/var/lib/cilium/bpf/bpf_host.c": "",
		"bare/usr/bin/cilium-agent": "#!/bin/sh\necho Cilium 1.2.3", "bin/traefik-v3": "#!/bin/sh\necho Version: 3.2.1", "kp": mockProxy,
		"chained.yaml": ciliumConfig + "  {cni-chaining-mode: aws-cni, enable-ipv6: 'False', enable-sctp: 'true', devices: ens5, cluster-name: theirs, debug: 'true'}",
		"partial.yaml": ciliumConfig + "  {kube-proxy-replacement: 'false'}", "unquoted.yaml": ciliumConfig + "  {debug: true}",
		"escape.yaml": ciliumConfig + "  {../kubeconfig: x}", "pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}}",
	})
}

func TestFeaturesAndPluginsFollowFromTheUsersConfigMap(t *testing.T) {
	withMockPeers(t)
	plain, chained := parsed(t, "cilium:c"), parsed(t, "cilium:c,config=chained.yaml")
	if plain.Version != "1.2.3" || !plain.Components[0].CNI.Primary || !slices.Contains(plain.Features, timeline.FeatureIPv6) || slices.Contains(plain.Features, timeline.FeatureSCTP) {
		t.Errorf("without a ConfigMap, the target is %+v", plain)
	}
	files := chained.Components[0].Files
	_, named := files["settings/cluster-name"]
	if chained.Components[0].CNI.Primary || slices.Contains(chained.Features, timeline.FeatureIPv6) || !slices.Contains(chained.Features, timeline.FeatureSCTP) ||
		files["settings/devices"] != "$(DEVICE)" || files["settings/debug"] != "true" || named {
		t.Errorf("with one, it has the features %v and the files %v", chained.Features, files)
	}
	if _, err := NewPlan(Choice{From: "cilium:c", To: "cilium:c,config=chained.yaml"}); err == nil || !strings.Contains(err.Error(), "chained network plugins") {
		t.Errorf("a change of the plugins' mode gives the error %v", err)
	}
}

func TestBadSourcesAndSettingsAreNamed(t *testing.T) {
	withMockPeers(t)
	for spec, cause := range map[string]string{
		"cilium": "as in cilium:SOURCE", "cilium:absent": "no such file", "cilium:bin": "no program cilium-agent", "cilium:bare": "var/lib/cilium/bpf",
		"cilium:c,config=partial.yaml": "leaves Services to kube-proxy", "cilium:c,config=unquoted.yaml": "with its quotes", "cilium:c,config=pod.yaml": "must have one ConfigMap",
		"cilium:c,config=escape.yaml": "cannot be a key", "traefik:bin/traefik-v3,config=pod.yaml": "takes no config", "traefik:kp,fast=1": "unknown option",
	} {
		refused(t, spec, cause)
	}
	for text, cause := range map[string]string{
		"mounts: [{source: kp, target: etc}]": "line 3: mounts", "mounts: [{source: $(OTHER), target: /a}]": "$(OTHER) is not one of",
		"cni: {mode: first}": "not primary", "cni: {mode: chained, plugins: [{type: absent}]}": "no network plugin absent",
		"requires: {kernel: [XDP]}": `"XDP" is not one of`, "customResources: [{name: widgets}]": "needs a name such as", "versionCommand: ['true']": "names no version",
	} {
		if err := os.WriteFile("target.yaml", []byte("name: mine\ncommand: [./kp]\n"+text), 0o644); err != nil {
			t.Fatal(err)
		}
		refused(t, "target.yaml", cause)
	}
}

func TestOnlyEmptyRolesAreFilledAndOnlyTheTargetsOwnAreJudged(t *testing.T) {
	withMockPeers(t)
	plan, err := NewPlan(Choice{Target: "traefik:bin/traefik-v3", With: "kube-proxy:kp"})
	if err != nil {
		t.Fatal(err)
	}
	ran := 0
	for _, scenario := range catalog.All() {
		line, err := scenario.Timeline()
		if err != nil {
			t.Fatal(err)
		}
		if plan.Unsupported(line) != "" {
			continue
		}
		ran++
		job, err := plan.Job(line, 1)
		if err != nil {
			t.Fatal(err)
		}
		var builds []string
		for _, c := range job.Builds[job.First] {
			builds = append(builds, c.Build)
		}
		if !strings.HasPrefix(line.Name, "gateway/") || !slices.Equal(builds, []string{"traefik 3.2.1", "kube-proxy v1.2.3 (iptables)"}) {
			t.Errorf("%s would run, with %v", line.Name, builds)
		}
	}
	if ran == 0 {
		t.Error("no scenario would run")
	}
}

func TestAModeAddsToItsFile(t *testing.T) {
	withMockPeers(t)
	const text = "name: mine\ncommand: [./kp]\nfeatures: [ipv6]\nenv: {A: a, B: b}\n" +
		"modes: {plain: {}, more: {roles: [proxy, policy], features: [sctp], env: {B: c}}}\n"
	choose := func(rest string) string {
		if err := os.WriteFile("target.yaml", []byte(text+rest), 0o644); err != nil {
			t.Fatal(err)
		}
		return "target.yaml"
	}
	plain, more := parsed(t, choose("mode: plain")), parsed(t, choose("mode: more"))
	if c := plain.Components[0]; len(c.Roles) != 1 || !slices.Contains(c.Env, "B=b") || slices.Contains(plain.Features, timeline.FeatureSCTP) {
		t.Errorf("the plain mode gives %+v", plain)
	}
	if c := more.Components[0]; len(c.Roles) != 2 || !slices.Contains(c.Env, "A=a") || !slices.Contains(c.Env, "B=c") ||
		!slices.Contains(more.Features, timeline.FeatureSCTP) || !slices.Contains(more.Features, timeline.FeatureIPv6) {
		t.Errorf("the other mode gives %+v", more)
	}
	refused(t, choose("mode: fast"), `"fast" is not one of [more plain]`)
	refused(t, "traefik:bin/traefik-v3,mode=fast", "traefik has no modes")
}
