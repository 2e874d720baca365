package page

import (
	"fmt"
	"html/template"
	"regexp"
	"slices"
	"strings"

	"github.com/throughline/throughline/reports/internal/view"
)

// entry is a result with its place in the page.
type entry struct {
	*view.Result
	// ID is the fragment that opens it. It is made of names, so that a link outlives a run.
	ID string
	// Chart is JSON. NoChart says why a result that names a history has none.
	Chart   template.JS
	NoChart string
}

// group is the rows of one group of scenarios.
type group struct {
	Name string
	Rows []row
}

// row is one scenario. A cell is nil where its column has no result.
type row struct {
	Scenario, Name string
	Optional       bool
	Cells          []*entry
}

var unsafeInID = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// matrix arranges the results by scenario and column.
func matrix(r *view.Report) ([]group, []*entry) {
	var groups []group
	entries := make([]*entry, len(r.Results))
	uses := map[string]int{}
	for i := range r.Results {
		e := &entry{Result: &r.Results[i]}
		entries[i], e.ID = e, "s-"+unsafeInID.ReplaceAllString(e.Title, "-")
		if uses[e.ID]++; uses[e.ID] > 1 {
			e.ID += fmt.Sprintf("_%d", uses[e.ID])
		}
		groupName, name, grouped := strings.Cut(e.Scenario, "/")
		if !grouped {
			groupName, name = "", e.Scenario
		}
		if len(groups) == 0 || groups[len(groups)-1].Name != groupName {
			groups = append(groups, group{Name: groupName})
		}
		g := &groups[len(groups)-1]
		if len(g.Rows) == 0 || g.Rows[len(g.Rows)-1].Scenario != e.Scenario {
			g.Rows = append(g.Rows, row{Scenario: e.Scenario, Name: name, Cells: make([]*entry, len(r.Columns))})
		}
		last := &g.Rows[len(g.Rows)-1]
		last.Optional = last.Optional || len(e.Optional) > 0
		last.Cells[slices.Index(r.Columns, e.Column)] = e
	}
	return groups, entries
}
