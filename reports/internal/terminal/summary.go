package terminal

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports/internal/view"
)

// The page and report.json have what these limits leave out.
const (
	violationsShown = 2
	namesShown      = 4
	asidesShown     = 40
	// A longer table of figures, or list of notes or waivers, is only counted.
	figuresShown, remarksShown = 12, 3
)

// Summary writes the report whose files are in dir. What needs attention comes
// last, where a terminal leaves it in view.
func Summary(w io.Writer, r *view.Report, dir string, color bool) {
	p := &printer{color: color}
	p.line()
	if r.Review != nil {
		p.review(r, dir)
		p.flush(w)
		return
	}
	p.figures(r)
	for _, l := range asides(r) {
		if rest := len(l.Items) - asidesShown; rest > 0 {
			l.Items = append(l.Items[:asidesShown], Item{Title: fmt.Sprintf("and %d more in the report", rest)})
		}
		p.list(l)
	}
	for _, optional := range []bool{true, false} {
		for _, result := range r.Where(func(r *view.Result) bool { return r.Alarming() && (len(r.Optional) > 0) == optional }) {
			p.alarm(result, dir)
		}
	}
	p.footer(r, dir)
	p.flush(w)
}

func (p *printer) figures(r *view.Report) {
	rows := 0
	for _, t := range r.Figures {
		rows += len(t.Rows)
	}
	if rows > figuresShown && len(r.Plots) == 0 {
		p.line(p.paint(faint, view.Count(rows, "figure")+" are in the report."))
		return
	}
	for _, t := range r.Figures {
		p.line(p.paint(bold, "Figures for "+t.Title), " (measured, not judged)")
		for _, line := range t.Aligned() {
			p.line("  | ", line)
		}
		p.line()
	}
}

// brief counts the items of a long list.
func brief(l List) List {
	if len(l.Items) > remarksShown {
		l.Items = []Item{{Title: view.Count(len(l.Items), "scenario") + ", in the report"}}
	}
	return l
}

// asides are the lists of what does not fail the run.
func asides(r *view.Report) []List {
	notRun := List{Title: "Not run", Status: view.Skipped}
	for _, o := range r.NotRun() {
		notRun.Items = append(notRun.Items, Item{
			Title:   fmt.Sprintf("%s: %s", view.Count(len(o.Scenarios), "scenario"), o.Why),
			Details: []string{view.Some(o.Scenarios, namesShown)},
		})
	}
	list := func(title string, status view.Status, details func(*view.Result) []string) List {
		l := List{Title: title, Status: status}
		for i := range r.Results {
			if d := details(&r.Results[i]); len(d) > 0 {
				l.Items = append(l.Items, Item{Title: r.Results[i].Title, Details: d})
			}
		}
		return l
	}
	return []List{
		notRun,
		brief(list("Notes", view.Skipped, func(r *view.Result) []string {
			if r.Alarming() {
				return nil // they are shown with the failure
			}
			return r.Notes
		})),
		brief(list("Waivers used", view.Skipped, func(r *view.Result) []string { return r.Waivers })),
		list("Tolerated gaps", view.Known, (*view.Result).Gaps),
		list("Fixed", view.Passed, func(r *view.Result) []string { return r.Fixes }),
		list("Known failures", view.Known, func(r *view.Result) []string {
			if r.Status != view.Known {
				return nil
			}
			return []string{strings.Join(r.Promises, ", ") + ": " + r.Reason}
		}),
	}
}

func (p *printer) alarm(r *view.Result, dir string) {
	status := r.Status
	if r.Regression {
		status = view.Failed
	}
	var optional string
	if len(r.Optional) > 0 {
		optional = printable.Line(" (optional: " + strings.Join(r.Optional, ", ") + ")")
	}
	p.line(p.paint(statusStyles[status], strings.ToUpper(string(r.Status))), " ", p.paint(bold, r.Title), optional)
	for _, line := range r.Explain(dir, violationsShown) {
		p.line("  ", line)
	}
	p.line()
}

func (p *printer) footer(r *view.Report, dir string) {
	for _, t := range r.Targets {
		var builds []string
		for _, b := range t.Builds {
			builds = append(builds, b.String())
		}
		if len(builds) == 0 {
			builds = []string{t.Name}
		}
		p.line(p.paint(faint, "Target: "+strings.Join(builds, " ")))
	}
	var facts []string
	for _, f := range r.Facts {
		if f.Label != "started" {
			facts = append(facts, f.Label+" "+f.Text)
		}
	}
	if len(facts) > 0 {
		p.line(p.paint(faint, "Run:    "+strings.Join(facts, ", ")))
	}
	if dir != "" {
		p.line("Report: ", printable.Line(filepath.Join(dir, "index.html")))
	}
	p.line()
	for _, s := range r.Standings {
		title := s.Title
		if len(r.Columns) > 1 {
			title += " on " + s.Column
		}
		p.line(printable.Line(title), ": ", s.Tally.String())
	}
	for _, warning := range r.Warnings {
		p.line(p.paint(statusStyles[view.Errored], warning))
	}
	p.line(p.paint(statusStyles[r.Status], r.Headline+"."))
	// The last line is plain, for scripts.
	p.line(r.Tally.String())
}
