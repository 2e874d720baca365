package terminal

import (
	"fmt"
	"path/filepath"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports/internal/view"
)

// review is written to be pasted into a change request as it is.
func (p *printer) review(r *view.Report, dir string) {
	for _, t := range r.Targets {
		for _, b := range t.Builds {
			p.line(printable.Line(b.String()))
		}
	}
	p.line(r.Review.Scope)
	p.line()
	for _, a := range r.Review.Answers {
		p.line(fmt.Sprintf("  %-28s", a.Question), p.paint(statusStyles[a.Status], a.Text))
	}
	for _, s := range r.Review.Sections {
		p.line()
		p.line(p.paint(statusStyles[s.Status], s.Title))
		for _, f := range s.Items {
			p.finding(f)
		}
	}
	p.line()
	for _, result := range r.Where(func(r *view.Result) bool { return r.Status == view.Errored }) {
		p.alarm(result, dir)
	}
	for _, warning := range r.Warnings {
		p.line(p.paint(statusStyles[view.Errored], warning))
	}
	if dir != "" {
		p.line("Report: ", printable.Line(filepath.Join(dir, "index.html")))
	}
	p.line(p.paint(statusStyles[r.Status], r.Headline+"."))
	p.line(r.Tally.String())
}

func (p *printer) finding(f view.Finding) {
	text := f.Text
	if f.Report != "" && len(f.Facts) == 0 {
		text += " (" + f.Report + ")"
	}
	p.line("  - ", printable.Line(text))
	for _, fact := range f.Facts {
		p.line(fmt.Sprintf("      %-10s", fact.Label), printable.Line(fact.Text))
	}
}
