// Package terminal renders reports and diffs for a terminal or a CI log.
package terminal

import (
	"io"
	"strings"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports/internal/view"
)

// style is the parameter of an ANSI escape sequence.
type style string

const (
	bold  style = "1"
	faint style = "2"
)

var statusStyles = map[view.Status]style{
	view.Passed:  "1;32",
	view.Failed:  "1;31",
	view.Missing: "1;31",
	view.Errored: "1;35",
	view.Known:   "1;33",
	view.Skipped: bold,
}

// printer collects the output, so that it reaches the writer in one piece.
type printer struct {
	text  strings.Builder
	color bool
}

// paint makes text safe, and styles it.
func (p *printer) paint(s style, text string) string {
	text = printable.Line(text)
	if p.color {
		return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	return text
}

// line takes parts that are already safe.
func (p *printer) line(parts ...string) {
	p.text.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

// flush drops the writer's error: whoever could be told of it is who cannot be reached.
func (p *printer) flush(w io.Writer) { _, _ = io.WriteString(w, p.text.String()) }

// List is a titled list. One with no items is left out.
type List struct {
	Title  string
	Status view.Status
	Items  []Item
}

// Item is a name, and what there is to say about it. Empty details are left out.
type Item struct {
	Title   string
	Details []string
}

// Lists writes the lists, and then a last line.
func Lists(w io.Writer, lists []List, status view.Status, last string, color bool) {
	p := &printer{color: color}
	for _, l := range lists {
		p.list(l)
	}
	p.line(p.paint(statusStyles[status], last))
	p.flush(w)
}

func (p *printer) list(l List) {
	if len(l.Items) == 0 {
		return
	}
	p.line(p.paint(statusStyles[l.Status], l.Title))
	for _, item := range l.Items {
		p.line("  - ", printable.Line(item.Title))
		for _, detail := range item.Details {
			if detail == "" {
				continue
			}
			for _, line := range printable.Lines(detail) {
				p.line("    ", p.paint(faint, "|"), " ", line)
			}
		}
	}
	p.line()
}
