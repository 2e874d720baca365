package page

import (
	"bytes"
	"html/template"
	"regexp"

	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports/internal/view"
)

// Scoreboard sets implementations against rules.
type Scoreboard struct {
	Columns  []Column
	Sections []Section
}

// Column is one implementation. Beside names the proxy that ran with one that has none.
type Column struct {
	Name, Beside, Headline string
	Versions, Settings     []string
}

// Section has the rules of one origin.
type Section struct {
	Title string
	Rows  []RuleRow
}

// RuleRow has a cell for each column.
type RuleRow struct {
	ID, Text, Source string
	Cells            []Cell
}

// Cell counts the scenarios that could have shown a breach, and lists those that did.
type Cell struct {
	Tried  int
	Faults []Fault
}

// Fault is one scenario that broke a rule. Link leads to its evidence.
type Fault struct {
	Scenario, Link, Message, Cause string
	Runs, FailedRuns               int
}

// Anchors returns the fragment that opens each of the report's results on its page.
func Anchors(r *view.Report) (anchors []string) {
	_, entries := matrix(r)
	for _, e := range entries {
		anchors = append(anchors, e.ID)
	}
	return anchors
}

var citation = regexp.MustCompile(`[a-z-]+#[0-9]+`)

// Link leads to an upstream report.
type Link struct{ Text, URL string }

// Reports lists the upstream reports that the cause cites.
func (f Fault) Reports() (links []Link) {
	for _, report := range citation.FindAllString(f.Cause, -1) {
		if url := trackrecord.URL(report); url != "" {
			links = append(links, Link{report, url})
		}
	}
	return links
}

// RenderScoreboard returns a page that needs no script and no other file.
func RenderScoreboard(s Scoreboard) ([]byte, error) {
	layout, err := template.ParseFS(assets, "assets/scoreboard.html")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = layout.Execute(&out, s)
	return out.Bytes(), err
}
