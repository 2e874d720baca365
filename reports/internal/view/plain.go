package view

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/throughline/throughline/internal/printable"
)

// The functions here lay text out for a fixed-width font. Their lines are safe to show.

// Explain tells what went wrong, with at most limit violations in full, and
// with the result's files named as they are in dir.
func (r *Result) Explain(dir string, limit int) []string {
	var lines []string
	add := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				lines = append(lines, labelled(fmt.Sprintf("%-10s", label), text)...)
				label = ""
			}
		}
	}
	add("scenario", r.Description)
	add("baseline", r.Change)
	add("reason", r.Reason)
	shown, rest := r.foremost(limit)
	for _, v := range shown {
		lines = append(lines, labelled(map[bool]string{false: "breaks ", true: "tolerated, of "}[v.Tolerated]+printable.Line(v.Promise)+": ", v.Message)...)
		for _, f := range v.Facts {
			add("  "+f.Label, f.Text)
		}
		add("  origin", v.Origin)
	}
	if rest > 0 {
		lines = append(lines, fmt.Sprintf("and %s in the report", Count(rest, "more violation")))
	}
	add("runs", r.Repeats)
	add("note", r.Notes...)
	add("see also", r.Reports...)
	add("evidence", listFiles(dir, r.Files)...)
	add("repeat", r.Repeat)
	return lines
}

// foremost picks the first violation of each promise and origin, and then the earliest others, up to limit in all.
func (r *Result) foremost(limit int) (shown []Violation, rest int) {
	firsts := r.Firsts()
	spare := limit - len(firsts)
	for i, v := range r.Violations {
		switch {
		case slices.Contains(firsts, &r.Violations[i]):
		case spare > 0:
			spare--
		default:
			rest++
			continue
		}
		shown = append(shown, v)
	}
	return shown, rest
}

// labelled puts a bar before every line but the first, so that no text can pass for a line of the report's own.
func labelled(label, text string) []string {
	lines := printable.Lines(text)
	for i := range lines {
		if i == 0 {
			lines[i] = label + lines[i]
		} else {
			lines[i] = "          | " + lines[i]
		}
	}
	return lines
}

// listFiles names each folder once, followed by its files.
func listFiles(dir string, names []string) []string {
	var folders []string
	bases := map[string][]string{}
	for _, name := range names {
		folder, base := filepath.Split(filepath.Join(dir, filepath.FromSlash(name)))
		if bases[folder] == nil {
			folders = append(folders, folder)
		}
		bases[folder] = append(bases[folder], base)
	}
	var lines []string
	for _, folder := range folders {
		if len(bases[folder]) == 1 {
			lines = append(lines, printable.Line(folder+bases[folder][0]))
		} else {
			lines = append(lines, printable.Line(folder+" ("+strings.Join(bases[folder], ", ")+")"))
		}
	}
	return lines
}

// Aligned lays the table out in columns, with numbers to the right.
func (t Table) Aligned() []string {
	rows := slices.Concat([][]string{t.Header}, t.Rows)
	widths := make([]int, len(t.Header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(printable.Line(cell)))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cell = printable.Line(cell)
			if pad := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)); i < t.Labels {
				cells[i] = cell + pad
			} else {
				cells[i] = pad + cell
			}
		}
		lines[n] = strings.Join(cells, "  ")
	}
	return lines
}

// String names the build in one line.
func (b Build) String() string {
	parts := []string{b.Role, b.Name}
	if !strings.Contains(b.Name, b.Version) {
		parts = append(parts, b.Version)
	}
	if b.Digest != "" {
		parts = append(parts, "("+Clip(b.Digest, len("sha256:")+12)+")")
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " ")
}
