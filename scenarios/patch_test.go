package scenarios_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestPatchesBuildOnEachOtherAndCanBeSaved(t *testing.T) {
	settings := timeline.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}
	patching := func(applied string) *scenarios.Scenario {
		return scenarios.New("test/patch", "A ConfigMap changes.", func(s *scenarios.Script) {
			start(s)
			s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + applied + "}, data: {kept: a, dropped: b}}")
			s.Patch(settings, "data: {dropped: null}")
			s.Patch(settings, `{"data": {"added": "c"}}`)
		})
	}
	path := filepath.Join(t.TempDir(), "timeline.json")
	if err := patching("settings").Save(path); err != nil {
		t.Fatal(err)
	}
	saved, err := timeline.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	if last := asJSON(saved.Steps[len(saved.Steps)-1].Do[0].Apply); !strings.Contains(last, `"kept":"a"`) || !strings.Contains(last, `"added":"c"`) || strings.Contains(last, "dropped") {
		t.Errorf("the last version is %s", last)
	}
	if err := patching("other").Save(path); err == nil || !strings.Contains(err.Error(), "no ConfigMap named settings has been applied") {
		t.Errorf("a patch of nothing gives %v", err)
	}
}
