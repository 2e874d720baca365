package markdown

import (
	"fmt"
	"strings"

	"github.com/throughline/throughline/reports/internal/view"
)

// review leaves the single scenarios to the page.
func review(r *view.Report) string {
	var b strings.Builder
	for _, t := range r.Targets {
		b.WriteString(fit(each(t.Builds, func(build view.Build) string { return "- " + code(build.String()) + "\n" }), otherRoom))
	}
	b.WriteString(r.Review.Scope + "\n\n| Is it safe? | Answer |\n|---|---|\n")
	for _, a := range r.Review.Answers {
		fmt.Fprintf(&b, "| %s | %s %s |\n", a.Question, icons[a.Status], a.Text)
	}
	b.WriteString("\n")
	for _, s := range r.Review.Sections {
		room := otherRoom
		if s.Status == view.Failed {
			room = storyRoom
		}
		b.WriteString(section(s.Title, each(s.Items, finding), room))
	}
	b.WriteString(section("Could not be judged", each(r.Where(func(r *view.Result) bool { return r.Status == view.Errored }), alarm), otherRoom))
	return b.String() + aside("What was tested", tested(r))
}

func finding(f view.Finding) string {
	text := "- " + prose(f.Text)
	if f.URL != "" {
		text += fmt.Sprintf(" ([%s](%s))", f.Report, f.URL) // both are the track record's
	}
	for _, fact := range f.Facts {
		text += "\n  - " + fact.Label + ": " + prose(fact.Text)
	}
	return text + "\n"
}
