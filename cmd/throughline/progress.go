package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports"
)

// progress prints a line for each finished scenario. On a terminal, the running ones stand below, with their steps.
type progress struct {
	w     io.Writer
	width int
	total int

	mu          sync.Mutex
	done, drawn int
	running     map[string]string
}

func newProgress(w io.Writer, done, total int) *progress {
	return &progress{w: w, width: terminalWidth(w), done: done, total: total, running: map[string]string{}}
}

// More adds to the scenarios that are expected.
func (p *progress) More(scenarios int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total += scenarios
}

func (p *progress) Step(scenario string, index int, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running[scenario] = fmt.Sprintf("step %d: %s", index, step)
	p.draw("")
}

func (p *progress) Done(r reports.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, r.Scenario)
	p.done++
	p.draw(fmt.Sprintf("[%*d/%d] %-11s %s (%.1fs)\n", len(fmt.Sprint(p.total)), p.done, p.total, r.Verdict, printable.Line(r.Scenario), r.Seconds))
}

func (p *progress) finish() {
	clear(p.running)
	p.draw("\n")
}

func (p *progress) draw(lasting string) {
	var b strings.Builder
	if p.drawn > 0 {
		fmt.Fprintf(&b, "\r\x1b[%dA\x1b[J", p.drawn) // up, and erase from there
	}
	b.WriteString(lasting)
	if p.width > 0 {
		for _, name := range slices.Sorted(maps.Keys(p.running)) {
			fmt.Fprintf(&b, "%.*s\n", p.width-1, printable.Line("  "+name+", "+p.running[name]))
		}
		p.drawn = len(p.running)
	}
	_, _ = io.WriteString(p.w, b.String())
}
