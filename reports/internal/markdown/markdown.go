// Package markdown renders a report for a pull-request comment or a job summary.
package markdown

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/reports/internal/view"
)

// The room for the entries of each section. With the headings, they add up to less than
// 60,000 bytes: GitHub takes 65,536 characters in a comment.
const (
	alarmRoom = 7000
	storyRoom = 18000
	tableRoom = 8000
	otherRoom = 3000
)

var icons = map[view.Status]string{view.Passed: "✅", view.Failed: "❌", view.Errored: "⚠️"}

// Render puts what needs attention first, and folds the rest away.
func Render(r *view.Report) []byte {
	var b strings.Builder
	fmt.Fprintf(&b, "<!-- %s -->\n## %s Throughline: %s\n\n**%s**\n\n", view.Marker, icons[r.Status], r.Headline, r.Tally)
	if len(r.Warnings) > 0 {
		b.WriteString(fit(each(r.Warnings, func(w string) string { return "> ⚠️ " + prose(w) + "\n" }), otherRoom/3))
	}
	if r.Review != nil {
		b.WriteString(review(r))
		return []byte(strings.TrimRight(b.String(), "\n") + "\n")
	}
	b.WriteString(standings(r))

	required := r.Where(func(r *view.Result) bool { return r.Alarming() && len(r.Optional) == 0 && !r.OnlyStricter() })
	optional := r.Where(func(r *view.Result) bool { return r.Alarming() && len(r.Optional) > 0 && !r.OnlyStricter() })
	stricter := r.Where(func(r *view.Result) bool { return r.Alarming() && r.OnlyStricter() })
	b.WriteString(section("Kubernetes requirements", each(required, alarm), alarmRoom))
	b.WriteString(section("Optional features", each(optional, alarm), alarmRoom/3))
	b.WriteString(section("Throughline's stricter promises", each(stricter, alarm), alarmRoom/3))
	if alarms := slices.Concat(required, optional, stricter); len(alarms) > 0 {
		b.WriteString(folded("What happened", len(alarms) <= 3, fit(each(alarms, story), storyRoom)))
	}
	b.WriteString(section("Fixed", bullets(r, func(r *view.Result) []string { return r.Fixes }), otherRoom))

	b.WriteString(section("Tolerated gaps", bullets(r, (*view.Result).Gaps), otherRoom/3))

	known := r.Where(func(r *view.Result) bool { return r.Status == view.Known })
	b.WriteString(aside("Known failures", each(known, func(r *view.Result) string {
		return fmt.Sprintf("- %s breaks %s: %s\n", code(r.Title), prose(strings.Join(r.Promises, ", ")), prose(r.Reason))
	})))
	b.WriteString(aside("Waivers used", bullets(r, func(r *view.Result) []string { return r.Waivers })))
	b.WriteString(aside("Notes", bullets(r, func(r *view.Result) []string { return r.Notes })))
	b.WriteString(aside("Not run", each(r.NotRun(), func(o view.Omission) string {
		return fmt.Sprintf("- %s, %s: %s\n", view.Count(len(o.Scenarios), "scenario"), prose(o.Why), view.Some(each(o.Scenarios, code), 5))
	})))
	if len(r.Figures) > 0 {
		tables := each(r.Figures, func(t view.Table) string { return block(t.Aligned()) })
		b.WriteString(folded("Figures (measured, not judged)", len(r.Plots) > 0, fit(tables, tableRoom)))
	}
	b.WriteString(aside("What was tested", tested(r)))
	return []byte(strings.TrimRight(b.String(), "\n") + "\n")
}

func standings(r *view.Report) string {
	if len(r.Standings) == 0 {
		return ""
	}
	return "| Target | Scope | Passed | Failed | Known failures | Errors | Skipped |\n|---|---|--:|--:|--:|--:|--:|\n" +
		fit(each(r.Standings, func(s view.Standing) string {
			t := s.Tally
			return fmt.Sprintf("| %s | %s | %d | %d | %d | %d | %d |\n",
				cell(s.Column), s.Title, t[view.Passed], t[view.Failed], t[view.Known], t[view.Errored], t[view.Skipped])
		}), otherRoom)
}

// alarm is one line on a result that needs attention.
func alarm(r *view.Result) string {
	var what []string
	switch {
	case r.Status == view.Failed && len(r.Violations) > 0:
		what = append(what, "breaks "+strings.Join(each(r.Firsts(), (*view.Violation).Name), ", "))
	case r.Status == view.Failed:
		what = append(what, "fails")
	case r.Status == view.Errored:
		what = append(what, "could not be judged: "+view.Clip(r.Reason, 200))
	}
	if r.Change != "" {
		what = append(what, r.Change)
	}
	return fmt.Sprintf("- %s %s\n", code(r.Title), prose(strings.Join(what, "; ")))
}

func story(r *view.Result) string {
	return "**" + code(r.Title) + "**\n\n" + block(r.Explain("", 2)) + "\n"
}

func tested(r *view.Report) []string {
	var entries []string
	for _, t := range r.Targets {
		entries = append(entries, "- target: "+code(t.Name)+"\n")
		for _, b := range t.Builds {
			entries = append(entries, "  - "+code(b.String())+"\n")
		}
	}
	for _, f := range r.Facts {
		entries = append(entries, "- "+f.Label+": "+code(f.Text)+"\n")
	}
	return entries
}

func bullets(r *view.Report, texts func(*view.Result) []string) []string {
	var entries []string
	for i := range r.Results {
		for _, text := range texts(&r.Results[i]) {
			entries = append(entries, fmt.Sprintf("- %s: %s\n", code(r.Results[i].Title), prose(text)))
		}
	}
	return entries
}

func section(title string, entries []string, room int) string {
	if len(entries) == 0 {
		return ""
	}
	return "### " + title + "\n\n" + fit(entries, room)
}

func aside(title string, entries []string) string {
	if len(entries) == 0 {
		return ""
	}
	return folded(title, false, fit(entries, otherRoom))
}

func folded(title string, open bool, body string) string {
	tag := "<details>"
	if open {
		tag = "<details open>"
	}
	return tag + "<summary>" + title + "</summary>\n\n" + body + "</details>\n\n"
}

// fit joins as many whole entries as there is room for, and counts the rest.
func fit(entries []string, room int) string {
	var b strings.Builder
	left := 0
	for _, entry := range entries {
		if b.Len()+len(entry) > room {
			left++
			continue
		}
		b.WriteString(entry)
	}
	text := strings.TrimRight(b.String(), "\n") + "\n\n"
	if left > 0 {
		text += fmt.Sprintf("…and %d more in `index.html`.\n\n", left)
	}
	return text
}

func each[T any](items []T, render func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = render(item)
	}
	return texts
}
