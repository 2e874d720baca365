package targets_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/internal/targets"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestEveryKindOfTargetChoosesTheSubsetStrategy(t *testing.T) {
	proxy, file := filepath.Join(t.TempDir(), "kube-proxy"), filepath.Join(t.TempDir(), "target.yaml")
	for path, text := range map[string]string{proxy: "#!/bin/sh\necho Kubernetes v1.34.3\n", file: "name: mine\ncommand: [sh]\nsubset: gke\n"} {
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for spec, want := range map[string][2]string{
		"native":                              {"native:v3", "steady"},
		"native,subset=steady":                {"native:v3,subset=steady", "steady"},
		"native:v2,subset=gke":                {"native:v2,subset=gke", "gke"},
		"kube-proxy:" + proxy + ",subset=gke": {"kube-proxy:iptables,subset=gke", "gke"},
		file:                                  {"mine,subset=gke", "gke"},
	} {
		plan, err := targets.NewPlan(targets.Choice{Target: spec})
		if err != nil {
			t.Fatal(err)
		}
		job, err := plan.Job(&timeline.Timeline{}, 1)
		if err != nil || [2]string{plan.Label, job.Subset} != want || strings.Contains(strings.Join(plan.To.Components[0].Command, " "), "=gke") {
			t.Errorf("%s is %s, runs %v and has the job %+v: %v", spec, plan.Label, plan.To.Components[0].Command, job, err)
		}
	}
	if _, err := targets.Parse("native,subset=best"); err == nil || !strings.Contains(err.Error(), "gke or steady") {
		t.Errorf("an unknown strategy: %v", err)
	}
}
