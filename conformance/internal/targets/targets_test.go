package targets

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// inFolder moves the test into a new folder with the given files, which are executable.
func inFolder(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func parsed(t *testing.T, spec string) *Target {
	t.Helper()
	target, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func refused(t *testing.T, spec, cause string) {
	t.Helper()
	if _, err := Parse(spec); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%s: got the error %v, want %q", spec, err, cause)
	}
}

const mockProxy = "#!/bin/sh\ncase $1 in --version) echo Kubernetes v1.2.3;; *) echo 'NFTablesProxyMode=true|false (ALPHA - default=false)';; esac\n"

func TestBadNamesOfTargets(t *testing.T) {
	inFolder(t, map[string]string{"kp": mockProxy, "other": "#!/bin/sh\necho hello\n", "pod.yaml": "kind: Pod", "empty/file": ""})
	for spec, cause := range map[string]string{
		"native:v4": "not v1, v2 or v3", "native,fast=1": `unknown option "fast"`, "native,proto-diff": "needs a value",
		"native,proto-diff=maybe": "not true or false", "native,max-flows=1,max-flows=2": "twice",
		"kube-proxy": "give the program's path", "kube-proxy:./absent": "no such file", "kube-proxy:other": `says "hello"`,
		"kube-proxy:empty": "no kube-proxy in it", "kube-proxy:kp,mode=userspace": `mode "userspace"`,
		"kube-proxy:kp,config=pod.yaml": `pod.yaml: the kind is "Pod"`, "absent.yaml": "no target file",
	} {
		refused(t, spec, cause)
	}
}

func TestKubeProxyIsNamedWithoutItsPath(t *testing.T) {
	inFolder(t, map[string]string{"prefix/bin/kube-proxy": mockProxy})
	target := parsed(t, "kube-proxy:prefix,mode=nftables")
	if target.Label != "kube-proxy:nftables" || target.Version != "v1.2.3" || !strings.HasPrefix(target.describe().Digest, "sha256:") ||
		!slices.Contains(target.Components[0].Command, "--feature-gates=NFTablesProxyMode=true") || slices.Contains(target.Features, timeline.FeatureNodePortLoopback) {
		t.Errorf("got %+v", target)
	}
}

func TestAKubeProxyConfigurationIsHonouredButMovedIn(t *testing.T) {
	inFolder(t, map[string]string{"kp": mockProxy, "map.yaml": `
kind: ConfigMap
data:
  config.conf: |
    kind: KubeProxyConfiguration
    clusterCIDR: 192.0.2.0/24
    clientConnection: {kubeconfig: /theirs, qps: 7}
    conntrack: {maxPerCore: 32768}
    metricsBindAddress: 192.0.2.1:10249
    nodePortAddresses: [192.0.2.0/24]
    iptables: {masqueradeAll: true, minSyncPeriod: 10s}
`})
	target := parsed(t, "kube-proxy:kp,config=map.yaml")
	config := target.Components[0].Files["config.yaml"]
	for _, want := range []string{"qps: 7", "kubeconfig: $(KUBECONFIG)", "maxPerCore: 0", "masqueradeAll: true", "mode: iptables"} {
		if !strings.Contains(config, want) || !strings.Contains(strings.Join(target.describe().Settings, "\n"), want) {
			t.Errorf("%q is not in effect, or not reported:\n%s", want, config)
		}
	}
	if strings.Contains(config, "192.0.2.") || target.Deadline < 30*time.Second ||
		slices.Contains(target.Features, timeline.FeaturePodSource) || slices.Contains(target.Features, timeline.FeatureNodePortSecondary) {
		t.Errorf("got %+v", target)
	}
}

const minimalFile = "name: mine\ncommand: [sh]\n"

func TestBadTargetFilesGiveTheLineAndTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                        "empty",
		"- a":                                     "line 1: a target file is a mapping",
		"name: [":                                 "line 1",
		"command: [sh]":                           "name: missing",
		"name: mine":                              "command: missing",
		"name: mine\ncommand: sh -c x":            "line 2: a list",
		"name: mine\ncommand: [./absent]":         "line 2: command: cannot run",
		"name: mine\ncommand: [absent]":           "not found on PATH",
		"name: mine\ncommand: [sh, $(NODE)]":      "$(NODE) is not one of",
		minimalFile + "name: again":               "line 3",
		minimalFile + "---\nname: second":         "line 4: a target file has one document",
		minimalFile + "format: 3\nnovel: 1":       "upgrade throughline",
		minimalFile + "hooks: {dmp: [sh]}":        `line 3: unknown field "dmp"`,
		minimalFile + "features: [ipv5]":          `line 3: features: unknown feature "ipv5"`,
		minimalFile + "env: {A B: c}":             "not the name of a variable",
		minimalFile + "stopSignal: SIGNAP":        "not one of SIGTERM",
		minimalFile + "deadline: 15":              "not a duration",
		minimalFile + "objects: [{kind: Pod}]":    "object 1 needs",
		minimalFile + "ready: {http: 'http://x'}": "not a URL in the node",
		minimalFile + "hooks: {dump: [./absent]}": "hooks: dump: cannot run",
	} {
		inFolder(t, map[string]string{"t.yaml": text})
		refused(t, "t.yaml", "t.yaml: ")
		refused(t, "t.yaml", cause)
	}
}

func TestAProgramIsFoundBesideItsTargetFile(t *testing.T) {
	inFolder(t, map[string]string{
		"sub/my-proxy": "", "sub/t.yaml": "\ufeff---\r\n---\r\nname: my-proxy\r\ncommand: [./my-proxy, \"--node=$(NODE_NAME)\", 80]\r\nenv: {LEVEL: 4}\r\n",
	})
	target := parsed(t, "sub/t.yaml")
	if want, _ := filepath.Abs("sub/my-proxy"); !slices.Equal(target.Components[0].Command, []string{want, "--node=$(NODE_NAME)", "80"}) || target.Components[0].Env[0] != "LEVEL=4" {
		t.Errorf("got %+v", target)
	}
}

func FuzzTargetFile(f *testing.F) {
	f.Add([]byte(minimalFile + "env: {A: b}\nobjects: [&a {kind: Pod}, *a]\nhooks: {inspect: {flows: [sh]}}\n---\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if file, lines, err := decode(data); (err == nil) != (file != nil && lines != nil) {
			t.Errorf("got %v and %v", file, err)
		}
	})
}

func TestPlansPickBuildsAndShareFeatures(t *testing.T) {
	inFolder(t, map[string]string{"t.yaml": minimalFile + "features: [ipv6]"})
	starts := func(pin string, builds ...string) *timeline.Timeline {
		line := &timeline.Timeline{Build: pin}
		for _, build := range builds {
			line.Steps = append(line.Steps, timeline.Step{Do: []timeline.Action{{Start: &timeline.Start{Build: build}}}})
		}
		return line
	}
	upgrade, pinned := starts("", "", timeline.To, timeline.From), starts("native:v1", "native:v3,max-flows=9")
	for _, c := range []struct {
		target, from, to string
		line             *timeline.Timeline
		first            string
	}{
		{"", "", "", upgrade, "native:v2"}, {"native", "", "", starts("", ""), "native:v3"}, {"", "", "", pinned, "native:v1"},
		{"native:v3", "", "", upgrade, "native:v3"}, {"native:v3", "", "", pinned, ""},
		{"", "t.yaml", "native", upgrade, "mine"}, {"", "t.yaml", "native", starts("", timeline.From), "native:v3"},
		{"", "t.yaml", "native", &timeline.Timeline{Requires: []timeline.Feature{timeline.FeatureIPv6}}, "native:v3"},
		{"", "t.yaml", "native", &timeline.Timeline{Requires: []timeline.Feature{timeline.FeatureSCTP}}, ""},
	} {
		plan, err := NewPlan(Choice{Target: c.target, From: c.from, To: c.to})
		if err != nil {
			t.Fatal(err)
		}
		first := ""
		if job, err := plan.Job(c.line, 1); err == nil && plan.Unsupported(c.line) == "" {
			first = job.Builds[job.First].Proxy().Build
		}
		if first != c.first {
			t.Errorf("%+v starts with %q", c, first)
		}
	}
}

func TestKubeadmsFileIsAConfiguration(t *testing.T) {
	const proxy = "kind: KubeProxyConfiguration\nnodePortAddresses: [0.0.0.0/0]\niptables: {masqueradeAll: true, masqueradeBit: 14}\n"
	inFolder(t, map[string]string{"kp": mockProxy, "kubeadm.yaml": "kind: InitConfiguration\n---\n" + proxy + "---\nkind: KubeletConfiguration\n", "twice.yaml": proxy + "---\n" + proxy})
	refused(t, "kube-proxy:kp,config=twice.yaml", "2 documents")
	target := parsed(t, "kube-proxy:kp,config=kubeadm.yaml")
	if config := target.Components[0].Files["config.yaml"]; !strings.Contains(config, "- 0.0.0.0/0") ||
		!slices.Contains(target.Features, timeline.FeatureNodePortSecondary) || !slices.Contains(target.Features, timeline.FeatureNodePortLoopback) {
		t.Errorf("node ports are not on every address: %v\n%s", target.Features, config)
	}
	for mode, want := range map[string][]string{
		"iptables": nil,
		"nftables": {"The setting iptables.masqueradeAll: true stops applying, since nftables mode reads nftables.masqueradeAll."},
	} {
		plan := Plan{From: target, To: parsed(t, "kube-proxy:kp,config=kubeadm.yaml,mode="+mode)}
		if got := plan.Untuned(); !slices.Equal(got, want) {
			t.Errorf("on to %s: got %q, want %q", mode, got, want)
		}
	}
}
