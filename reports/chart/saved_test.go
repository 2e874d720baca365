package chart

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports/internal/view"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestASavedDrawingServesOnlyItsOwnHistory(t *testing.T) {
	run := func(pod string) *history.History {
		return &history.History{Version: history.Version, Flows: []history.Flow{
			flow("e", timeline.Held, answered(pod)),
			flow("f", timeline.Held, answered(pod), history.Probe{Outcome: history.Lost}, answered("web-9")),
		}}
	}
	path := filepath.Join(t.TempDir(), "history.json.gz")
	violation := view.Violation{Promise: "continuity", Flow: "f", Seconds: 0.001}
	after := func(err error, shown *history.History) {
		t.Helper()
		c, loadErr := Load(path, []view.Violation{violation})
		if err := errors.Join(err, loadErr); err != nil {
			t.Fatal(err)
		}
		want(t, c, draw(t, shown, violation))
	}
	after(files.WriteJSON(path, run("web-1")), run("web-1"))
	after(Save(path, run("web-2")), run("web-2")) // so the history was not read
	after(files.WriteJSON(path, run("web-3")), run("web-3"))
	after(errors.Join(Save(path, run("web-4")), os.Truncate(path+Suffix, 100)), run("web-3"))
}
