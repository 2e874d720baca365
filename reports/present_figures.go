package reports

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/throughline/throughline/reports/internal/view"
)

// figureTables makes a table for each group of scenarios that has figures. A
// row is one figure of one scenario, next to the same figure of the others,
// and a column is one target.
func figureTables(r *Report, column func(*Result) string) []view.Table {
	groups := map[string][]*Result{}
	for i := range r.Results {
		if result := &r.Results[i]; len(result.Figures) > 0 {
			group, _, _ := strings.Cut(result.Scenario, "/")
			groups[group] = append(groups[group], result)
		}
	}
	var tables []view.Table
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		tables = append(tables, figureTable(group, groups[group], column))
	}
	return tables
}

func figureTable(group string, results []*Result, column func(*Result) string) view.Table {
	slices.SortFunc(results, func(a, b *Result) int {
		return cmp.Or(cmp.Compare(sizeOf(a), sizeOf(b)), a.identity().compare(b.identity()))
	})
	var columns, names []string
	for _, r := range results {
		columns = append(columns, column(r))
	}
	columns = sortedSet(columns)
	const labels = 2
	rows := map[string][][]string{} // by figure
	for _, r := range results {
		for _, f := range r.Figures {
			name := f.Name
			if f.Unit != "" {
				name += " (" + f.Unit + ")"
			}
			if rows[name] == nil {
				names = append(names, name)
			}
			if n := len(rows[name]); n == 0 || rows[name][n-1][1] != r.Scenario {
				rows[name] = append(rows[name], append([]string{name, r.Scenario}, slices.Repeat([]string{"-"}, len(columns))...))
			}
			rows[name][len(rows[name])-1][labels+slices.Index(columns, column(r))] = formatFigure(f.Value)
		}
	}
	table := view.Table{Title: group, Labels: labels, Header: append([]string{"figure", "scenario"}, columns...)}
	for _, name := range names {
		table.Rows = append(table.Rows, rows[name]...)
	}
	return table
}

// formatFigure keeps four significant digits, and every digit of a whole part.
func formatFigure(value float64) string {
	if size := math.Abs(value); size >= 1000 && size < 1e15 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 4, 64)
}

// sizeOf is the number of Services of a measurement's result, and zero for any other.
func sizeOf(r *Result) (services int) {
	_, _ = fmt.Sscanf(r.Scenario, "measure/%d-services", &services) // any other name leaves it at zero
	return services
}
