package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/reports"
)

func TestAFreezeTurnsAFailureIntoAnError(t *testing.T) {
	for pause, want := range map[time.Duration]reports.Verdict{time.Second: reports.Fail, 20 * time.Second: reports.Error} {
		h := &history.History{
			Steps:     []history.Step{{End: time.Minute}},
			Processes: []history.Process{{Node: "a", Build: "mine", End: time.Minute, Exit: "lost its lease"}},
			Pauses:    []history.Pause{{Start: time.Second, End: time.Second + pause}},
		}
		result := judge(reports.Result{}, h, nil, 0)
		explained := strings.Contains(result.Reason, "frozen for 20s") && strings.Contains(result.Reason, "lost its lease")
		if result.Verdict != want || want == reports.Error && !explained {
			t.Errorf("after a pause of %s, the verdict is %s: %s", pause, result.Verdict, result.Reason)
		}
	}
}
