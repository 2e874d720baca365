package targets

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAFileMaySayOnlyHowToInstall(t *testing.T) {
	inFolder(t, map[string]string{"in/setup": "", "in/old.tar": "", "in/t.yaml": `
name: chart
kind:
  daemonSet: kube-system/proxy
  images: [old.tar, example.test/proxy:2]
  install: [./setup, "$(API_HOST)"]
  rollback: [kubectl, rollout, undo]
`})
	plan, err := NewPlan(Choice{Target: "in/t.yaml"})
	if err != nil {
		t.Fatal(err)
	}
	in, dir := plan.To.Components[0].Installation, plan.To.Components[0].Dir
	got := slices.Concat(in.Images, in.Install, in.Rollback)
	if want := []string{filepath.Join(dir, "old.tar"), "example.test/proxy:2", filepath.Join(dir, "setup"), "$(API_HOST)", "kubectl", "rollout", "undo"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := plan.CheckCommands(); err == nil || !strings.Contains(err.Error(), "only on the tier kind") {
		t.Errorf("on another tier: %v", err)
	}
}

func TestBadInstallations(t *testing.T) {
	for fields, cause := range map[string]string{
		`install: [sh]`:                                        `line 2: kind: daemonSet: "" is not NAMESPACE/NAME`,
		`daemonSet: proxy, install: [sh]`:                      "is not NAMESPACE/NAME",
		`daemonSet: a/b`:                                       "install: missing",
		`daemonSet: a/b, install: [no-such-helm]`:              `install: "no-such-helm" is not found`,
		`daemonSet: a/b, install: [kubectl, "$(NODE_NAME)"]`:   "$(NODE_NAME) is not one of KUBECONFIG, API_HOST",
		`daemonSet: a/b, install: [sh], images: [absent.tar]`:  "absent.tar: no such file",
		`daemonSet: a/b, install: [sh], images: [--output=/x]`: "is no image's name",
		`daemonSet: a/b, install: [sh], chart: x`:              `unknown field "chart"`,
	} {
		inFolder(t, map[string]string{"t.yaml": "name: n\nkind: {" + fields + "}"})
		refused(t, "t.yaml", cause)
	}
}
