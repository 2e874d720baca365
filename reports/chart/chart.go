// Package chart boils a history down to what the page draws. A chart is sent to
// the page as JSON, with its times in microseconds.
//
// It is not a promised API.
package chart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports/internal/view"
)

// Chart is one scenario's timeline.
type Chart struct {
	End   int64  `json:"end"`
	Steps []Step `json:"steps"`
	Hosts []Host `json:"hosts"`
	// Backends are the pods that probes reached. A Run names them by index.
	Backends []string `json:"backends"`
	Lanes    []Lane   `json:"lanes"`
	Flags    []Flag   `json:"flags"`
	Subset   *Subset  `json:"subset,omitempty"`
}

// Step lasts until the next one starts.
type Step struct {
	Text   string `json:"text"`
	Source string `json:"source,omitempty"`
	Start  int64  `json:"start"`
}

// Host is what ran on a node, and what the scenario did to a node or a pod.
type Host struct {
	Name  string `json:"name"`
	Spans []Span `json:"spans"`
}

// Span is one build's time on a node, or a fault.
type Span struct {
	Text  string `json:"text"`
	Fault bool   `json:"fault,omitempty"`
	Start int64  `json:"start"`
	End   int64  `json:"end"`
}

// Flag is what one flow suffered from a violation. Lane is -1 if it was not seen in traffic.
type Flag struct {
	Promise string `json:"promise"`
	Lane    int    `json:"lane"`
	At      int64  `json:"at"`
	// Length is that of the outage, or zero if the report does not have it.
	Length int64 `json:"length,omitempty"`
}

// drawing is a chart without flags, which depends on the history alone.
type drawing struct {
	Chart Chart `json:"chart"`
	// Lanes finds a lane by its flow's name.
	Lanes map[string]int `json:"lanes"`
}

func newDrawing(h *history.History) (*drawing, error) {
	end := lastMoment(h)
	d := &drawing{Chart{End: end.Microseconds(), Steps: []Step{}, Hosts: hosts(h, end), Lanes: []Lane{}}, map[string]int{}}
	c := &d.Chart
	for _, s := range h.Steps {
		c.Steps = append(c.Steps, Step{Text: printable.Line(s.Text), Source: printable.Line(s.Source), Start: s.Start.Microseconds()})
	}
	e := newEncoder(h, end)
	c.Backends = e.names()
	for _, canary := range []bool{false, true} {
		for i := range h.Flows {
			if f := &h.Flows[i]; f.Canary == canary {
				d.Lanes[f.Name] = len(c.Lanes)
				c.Lanes = append(c.Lanes, e.lane(f))
			}
		}
	}
	var err error
	c.Subset, err = newSubset(h, end)
	return d, err
}

func (d *drawing) flagged(violations []view.Violation) *Chart {
	c := d.Chart
	c.Flags = []Flag{}
	seen := map[Flag]bool{}
	for _, v := range violations {
		outages := v.Outages
		if len(outages) == 0 {
			outages = []view.Outage{{Flow: v.Flow, Start: v.Seconds}}
		}
		for _, o := range outages {
			lane, ok := d.Lanes[string([]rune(o.Flow))] // as JSON saved it, with bytes that are not UTF-8 replaced
			if !ok {
				lane = -1
			}
			flag := Flag{Promise: printable.Line(v.Promise), Lane: lane, At: int64(o.Start * 1e6), Length: int64(o.Seconds * 1e6)}
			if !seen[flag] { // an outage that spans steps is in a violation of each
				seen[flag], c.Flags = true, append(c.Flags, flag)
			}
		}
	}
	return &c
}

func lastMoment(h *history.History) history.Time {
	end := time.Millisecond
	reach := func(times ...history.Time) {
		for _, t := range times {
			if t != history.Never {
				end = max(end, t)
			}
		}
	}
	for _, s := range h.Steps {
		reach(s.Start, s.End)
	}
	for i := range h.Flows {
		if probes := h.Flows[i].Probes; len(probes) > 0 {
			reach(probes[len(probes)-1].Sent)
		}
	}
	return end
}

func hosts(h *history.History, end history.Time) []Host {
	all := []Host{}
	index := map[string]int{}
	add := func(host string, s Span, from, to history.Time) {
		i, ok := index[host]
		if !ok {
			i, index[host] = len(all), len(all)
			all = append(all, Host{Name: printable.Line(host)})
		}
		s.Text, s.Start, s.End = printable.Line(s.Text), min(from, end).Microseconds(), min(to, end).Microseconds()
		all[i].Spans = append(all[i].Spans, s)
	}
	for _, p := range h.Processes {
		add("node "+p.Node, Span{Text: p.Build}, p.Start, p.End)
		if p.Exit != "" {
			add("node "+p.Node, Span{Text: "exited: " + view.Clip(p.Exit, 200), Fault: true}, p.End, p.End)
		}
	}
	for _, f := range h.Faults {
		kind := history.Node
		if f.Kind == history.Closed || f.Kind == history.Dead {
			kind = history.Pod
		}
		add(fmt.Sprintf("%s %s", kind, f.Host), Span{Text: string(f.Kind), Fault: true}, f.Start, f.End)
	}
	slices.SortFunc(all, func(a, b Host) int { return byNumber(a.Name, b.Name) })
	return all
}

// byNumber orders names that differ in a last number as people do: web-2 before web-10.
func byNumber(a, b string) int {
	stem := func(s string) string { return strings.TrimRight(s, "0123456789") }
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
