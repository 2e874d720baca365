package chart

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/reports/internal/view"
	"github.com/throughline/throughline/scenarios/timeline"
)

func draw(t *testing.T, h *history.History, violations ...view.Violation) *Chart {
	t.Helper()
	d, err := newDrawing(h)
	if err != nil {
		t.Fatal(err)
	}
	return d.flagged(violations)
}

func want(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func answered(pod string) history.Probe {
	return history.Probe{Outcome: history.Answered, Arrivals: []history.Arrival{{Pod: pod}}}
}

// flow sends a probe every millisecond.
func flow(name string, mode timeline.Mode, probes ...history.Probe) history.Flow {
	for i := range probes {
		probes[i].Sent = time.Duration(i) * time.Millisecond
		probes[i].Done = probes[i].Sent
	}
	return history.Flow{Flow: timeline.Flow{Name: name, Mode: mode}, Probes: probes}
}

func TestALaneTellsMovesFromNewSockets(t *testing.T) {
	reopened := answered("web-2")
	reopened.Fresh = true
	c := draw(t, &history.History{Flows: []history.Flow{flow("f", timeline.Held,
		answered("web-2"), answered("web-2"), history.Probe{Outcome: history.Lost}, answered("web-10"),
		history.Probe{Outcome: history.Reset}, reopened, history.Probe{Outcome: history.Pending},
	)}})
	want(t, c.Backends, []string{"web-2", "web-10"})
	want(t, c.Lanes[0].Runs, []Run{
		{Start: 0, End: 2000, State: Answered, Seq: 0, Count: 2, Backends: []int{0}},
		{Start: 2000, End: 3000, State: Lost, Seq: 2, Count: 1},
		{Start: 3000, End: 4000, State: Answered, Seq: 3, Count: 1, Moves: 1, Backends: []int{1}},
		{Start: 4000, End: 5000, State: Reset, Seq: 4, Count: 1},
		{Start: 5000, End: 6000, State: Answered, Seq: 5, Count: 1, Backends: []int{0}},
		{Start: 6000, End: 6000, State: InFlight, Seq: 6, Count: 1},
	})
}

func TestABusyLaneIsShortenedButHidesNoHarm(t *testing.T) {
	harms := map[State]history.Probe{
		Lost: {Outcome: history.Pending, Overdue: true}, Refused: {Outcome: history.Refused},
		Resent: {Outcome: history.Answered, Retransmitted: true}, Corrupt: {Outcome: history.Answered, Corrupt: true},
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		mode := []timeline.Mode{timeline.Held, timeline.New}[seed%2]
		probes, sent, moves, last := make([]history.Probe, 5000), map[State]int{}, 0, ""
		for i := range probes {
			s := Answered
			if random.IntN(200) == 0 {
				s = []State{Lost, Refused, Resent, Corrupt}[random.IntN(4)]
				probes[i] = harms[s]
			} else {
				pod := fmt.Sprint("web-", random.IntN(3))
				if mode == timeline.Held && last != "" && pod != last {
					moves++
				}
				probes[i], last = answered(pod), pod
			}
			sent[s]++
		}
		h := &history.History{Steps: []history.Step{{}, {Start: 1234 * time.Millisecond}}, Flows: []history.Flow{flow("f", mode, probes...)}}
		runs, drawn := draw(t, h).Lanes[0].Runs, map[State]int{}
		for _, r := range runs {
			drawn[r.State] += r.Count
			moves -= r.Moves
		}
		if !maps.Equal(drawn, sent) || moves != 0 || len(runs) > mostRuns {
			t.Errorf("seed %d: %d runs show %v of %v, and lack %d moves", seed, len(runs), drawn, sent, moves)
		}
	}
}

func TestFlagsFindTheirLanes(t *testing.T) {
	canary := flow("canary", timeline.New)
	canary.Canary = true
	c := draw(t, &history.History{Flows: []history.Flow{canary, flow("f", timeline.Held)}},
		view.Violation{Promise: "continuity", Flow: "f", Seconds: 1.5}, view.Violation{Promise: "convergence", Flow: "canary"}, view.Violation{Promise: "economy"})
	want(t, c.Flags, []Flag{{"continuity", 0, 1500000, 0}, {"convergence", 1, 0, 0}, {"economy", -1, 0, 0}})
}
