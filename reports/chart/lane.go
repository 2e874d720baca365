package chart

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/printable"
)

// Lane is one flow.
type Lane struct {
	Name string `json:"name"`
	// Route is the client's address and the one that it sent to.
	Route  string `json:"route,omitempty"`
	Canary bool   `json:"canary,omitempty"`
	Runs   []Run  `json:"runs"`
}

// State is what became of a probe. The page knows the states by number.
type State int

// The states.
const (
	Answered State = iota
	// InFlight was on its way, and not overdue, when its flow stopped.
	InFlight
	Refused
	Reset
	Lost
	// Resent was answered only because TCP sent it again.
	Resent
	Corrupt
)

// Run is probes of one state that went to one backend or, in a lane with too
// many changes to draw, that were sent in one slice of time.
type Run struct {
	Start, End int64
	State      State
	// Seq is the first probe, and Count the number of them.
	Seq, Count int
	// Moves counts the probes that reached another backend than their socket's last did.
	Moves    int
	Backends []int
}

// MarshalJSON writes the run as an array, because a page has many.
func (r Run) MarshalJSON() ([]byte, error) {
	fields := []int64{r.Start, r.End - r.Start, int64(r.State), int64(r.Seq), int64(r.Count), int64(r.Moves)}
	for _, b := range r.Backends {
		fields = append(fields, int64(b))
	}
	return json.Marshal(fields)
}

// UnmarshalJSON undoes MarshalJSON.
func (r *Run) UnmarshalJSON(data []byte) error {
	var f []int64
	if err := json.Unmarshal(data, &f); err != nil {
		return err
	}
	if len(f) < 6 {
		return errors.New("a run has at least six numbers")
	}
	*r = Run{Start: f[0], End: f[0] + f[1], State: State(f[2]), Seq: int(f[3]), Count: int(f[4]), Moves: int(f[5])}
	for _, b := range f[6:] {
		r.Backends = append(r.Backends, int(b))
	}
	return nil
}

// A lane is exact while its runs fit its share of the chart's, within these bounds.
const (
	runsPerChart = 60000
	mostRuns     = 240
	fewestRuns   = 12
)

type encoder struct {
	h        *history.History
	end      history.Time
	backends map[string]int
	budget   int
}

func newEncoder(h *history.History, end history.Time) *encoder {
	e := &encoder{h: h, end: end, backends: map[string]int{}}
	e.budget = min(max(runsPerChart/max(len(h.Flows), 1), fewestRuns), mostRuns)
	for i := range h.Flows {
		for j := range h.Flows[i].Probes {
			for _, a := range h.Flows[i].Probes[j].Arrivals {
				e.backends[a.Pod] = 0
			}
		}
	}
	for i, pod := range slices.SortedFunc(maps.Keys(e.backends), byNumber) {
		e.backends[pod] = i
	}
	return e
}

func (e *encoder) names() []string {
	names := make([]string, len(e.backends))
	for pod, i := range e.backends {
		names[i] = printable.Line(pod)
	}
	return names
}

func (e *encoder) lane(f *history.Flow) Lane {
	lane := Lane{Name: printable.Line(f.Name), Canary: f.Canary}
	if f.Client.IsValid() && f.Addr.IsValid() {
		lane.Route = printable.Line(f.Client.String() + " → " + f.Addr.String())
	}
	probes := e.probes(f)
	if lane.Runs = joined(probes); len(lane.Runs) > e.budget || f.Fresh() {
		lane.Runs = joined(e.sliced(probes))
	}
	return lane
}

// probes makes a run of each probe, which lasts until the next is sent.
func (e *encoder) probes(f *history.Flow) []Run {
	runs := make([]Run, len(f.Probes))
	last := -1 // the backend that the socket last reached
	for i := range f.Probes {
		p := &f.Probes[i]
		until := min(p.Done, e.end)
		if i+1 < len(f.Probes) {
			until = f.Probes[i+1].Sent
		}
		r := Run{Start: p.Sent.Microseconds(), End: max(until, p.Sent).Microseconds(), State: state(p), Seq: i, Count: 1}
		for _, a := range p.Arrivals {
			r.Backends = insert(r.Backends, e.backends[a.Pod])
		}
		if p.Fresh || f.Fresh() {
			last = -1
		}
		if len(p.Arrivals) > 0 {
			now := e.backends[p.Arrivals[0].Pod]
			if last >= 0 && now != last {
				r.Moves = 1
			}
			last = now
		}
		runs[i] = r
	}
	return runs
}

func state(p *history.Probe) State {
	switch {
	case p.Corrupt:
		return Corrupt
	case p.Outcome == history.Answered && p.Retransmitted:
		return Resent
	case p.Outcome == history.Answered:
		return Answered
	case p.Outcome == history.Refused:
		return Refused
	case p.Outcome == history.Reset:
		return Reset
	case p.Outcome == history.Pending && !p.Overdue:
		return InFlight
	}
	return Lost
}

// joined is run-length encoding. A move starts a run, so that it is drawn where it happened.
func joined(runs []Run) []Run {
	out := []Run{}
	for _, r := range runs {
		if n := len(out) - 1; n >= 0 && r.Moves == 0 && out[n].State == r.State && slices.Equal(out[n].Backends, r.Backends) {
			out[n].End, out[n].Count = max(out[n].End, r.End), out[n].Count+r.Count
		} else {
			out = append(out, r)
		}
	}
	return out
}

// sliced gathers probes into one run for each state and slice of time, so that
// no loss is averaged away. No slice spans the start of a step, and where
// backends are picked at random, one is long enough to show nearly all of them.
func (e *encoder) sliced(probes []Run) []Run {
	if len(probes) == 0 {
		return nil
	}
	var reached []int
	for _, p := range probes {
		for _, b := range p.Backends {
			reached = insert(reached, b)
		}
	}
	size := max(len(probes)/(e.budget/4)+1, 6*len(reached))
	var out []Run
	for len(probes) > 0 {
		n := e.withinStep(probes)
		if n >= 2*size {
			n = size
		}
		first := len(out)
		for _, p := range probes[:n] {
			i := slices.IndexFunc(out[first:], func(r Run) bool { return r.State == p.State })
			if i < 0 {
				p.Backends = slices.Clone(p.Backends)
				out = append(out, p)
				continue
			}
			r := &out[first+i]
			r.End, r.Count, r.Moves = max(r.End, p.End), r.Count+1, r.Moves+p.Moves
			for _, b := range p.Backends {
				r.Backends = insert(r.Backends, b)
			}
		}
		probes = probes[n:]
	}
	return out
}

// withinStep counts the probes that were sent in the same step as the first, which is one of them.
func (e *encoder) withinStep(probes []Run) int {
	next, _ := slices.BinarySearchFunc(e.h.Steps, probes[0].Start+1, func(s history.Step, t int64) int {
		return cmp.Compare(s.Start.Microseconds(), t)
	})
	if next == len(e.h.Steps) {
		return len(probes)
	}
	n, _ := slices.BinarySearchFunc(probes, e.h.Steps[next].Start.Microseconds(), func(r Run, t int64) int { return cmp.Compare(r.Start, t) })
	return max(n, 1)
}

// insert adds a value to a sorted set.
func insert(set []int, value int) []int {
	if i, found := slices.BinarySearch(set, value); !found {
		return slices.Insert(set, i, value)
	}
	return set
}
