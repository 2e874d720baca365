package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const tableHead = "| What | Ours | Beside | Ratio | Goal | |\n|---|---|---|---|---|---|\n"

// goal bounds a figure from above, or if least is set from below.
type goal struct {
	bound float64
	least bool
}

func atMost(bound float64) goal  { return goal{bound: bound} }
func atLeast(bound float64) goal { return goal{bound: bound, least: true} }

func (g goal) String() string {
	if g.least {
		return "≥ " + number(g.bound)
	}
	return "≤ " + number(g.bound)
}

func (g goal) verdict(value float64) string {
	if g.least && value >= g.bound || !g.least && value <= g.bound {
		return "met"
	}
	return "**missed**"
}

// number has three significant digits, or all that come before the point.
func number(value float64) string {
	if value < 100 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// metrics are a benchmark's figures, by their units.
type metrics map[string]float64

// parse reads the result line of a benchmark's output.
func parse(output, function string) (metrics, error) {
	for line := range strings.Lines(output) {
		fields := strings.Fields(line)
		if len(fields) < 4 || strings.Split(fields[0], "-")[0] != function {
			continue
		}
		m := metrics{}
		for i := 2; i+1 < len(fields); i += 2 {
			value, err := strconv.ParseFloat(fields[i], 64)
			if err != nil {
				return nil, fmt.Errorf("the result of %s: %w", function, err)
			}
			m[fields[i+1]] = value
		}
		return m, nil
	}
	return nil, fmt.Errorf("%s printed no result", function)
}

// line gives no verdict on a row whose peer was not there.
func (r row) line(m metrics) (string, error) {
	figure := func(metric string) string { return strings.TrimSpace(number(m[metric]) + " " + r.unit) }
	_, hasPeer := m[r.peer]
	if !hasPeer && r.peerName == ciliumName && m[r.ours] != 0 {
		return fmt.Sprintf("| %s | %s | Cilium's objects were not given: set `CILIUM=DIR` | | %s | not judged |\n", r.what, figure(r.ours), r.goal), nil
	}
	for _, metric := range []string{r.ours, r.peer, r.judged} {
		if _, found := m[metric]; metric != "" && !found {
			return "", fmt.Errorf("the benchmark did not report %s", metric)
		}
	}
	var beside, ratio string
	if hasPeer {
		beside, ratio = r.peerName+": "+figure(r.peer), number(m[r.judged])
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s |\n", r.what, figure(r.ours), beside, ratio, r.goal, r.goal.verdict(m[cmp.Or(r.judged, r.ours)])), nil
}
