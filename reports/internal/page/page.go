// Package page renders a report as one HTML file that needs no network.
//
// All text is in the HTML, so the page can be read without scripts. Scripts add
// the filters, and draw a scenario's chart when it is opened. To add a plot to
// the timeline, give chart.Chart a field for it, and list its rows in
// assets/tracks.js.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/url"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/throughline/throughline/internal/printable"
	"github.com/throughline/throughline/reports/chart"
	"github.com/throughline/throughline/reports/internal/view"
)

//go:embed assets
var assets embed.FS

// The page's styles and scripts, in the order in which they are joined.
var (
	styles  = []string{"page.css", "timeline.css"}
	scripts = []string{"dom.js", "axis.js", "colours.js", "lanes.js", "subset.js", "tracks.js", "timeline.js", "matrix.js"}
)

// early runs before the body is read, so that the browser never lays out the panels that are closed.
const early = `document.documentElement.classList.add("js");`

// mostAtOnce bounds the histories that are in memory together.
const mostAtOnce = 4

type document struct {
	*view.Report
	Marker        template.HTML
	Policy        string
	Style         template.CSS
	Early, Script template.JS

	Filters []filter
	Groups  []group
	Entries []*entry
}

// Anchor is the fragment that opens a scenario's result.
func (d document) Anchor(scenario string) string {
	if i := slices.IndexFunc(d.Entries, func(e *entry) bool { return e.Scenario == scenario }); i >= 0 {
		return d.Entries[i].ID
	}
	return "stale"
}

// filter offers the results of one status.
type filter struct {
	Status view.Status
	Count  int
}

// Render renders the report whose files are in dir.
func Render(r *view.Report, dir string) ([]byte, error) {
	style, err := join(styles)
	if err != nil {
		return nil, err
	}
	script, err := join(scripts)
	if err != nil {
		return nil, err
	}
	script = "\"use strict\";\n" + script
	doc := document{
		Report: r,
		Marker: template.HTML("<!-- " + view.Marker + " -->"),
		// Whatever text may find its way in, nothing but these can run or load.
		Policy: fmt.Sprintf("default-src 'none'; base-uri 'none'; style-src '%s'; script-src '%s' '%s'", digest(style), digest(early), digest(script)),
		Early:  early,
		Style:  template.CSS(style),
		Script: template.JS(script),
	}
	for _, status := range []view.Status{view.Failed, view.Missing, view.Errored, view.Known, view.Passed, view.Skipped} {
		if n := r.Tally[status]; n > 0 {
			doc.Filters = append(doc.Filters, filter{status, n})
		}
	}
	doc.Groups, doc.Entries = matrix(r)
	var drawing errgroup.Group
	drawing.SetLimit(min(runtime.GOMAXPROCS(0), mostAtOnce))
	for _, e := range doc.Entries {
		drawing.Go(func() error { return e.draw(dir) })
	}
	if err := drawing.Wait(); err != nil {
		return nil, err
	}
	t, err := template.New("page.html").Funcs(template.FuncMap{
		"line":  printable.Line,
		"lines": func(text string) string { return strings.Join(printable.Lines(text), "\n") },
		"list":  func(texts []string) string { return printable.Line(strings.Join(texts, ", ")) },
		"count": view.Count,
		"shade": func(series int) int { return series % 6 },
		"base":  path.Base,
		"href":  func(name string) string { return "./" + (&url.URL{Path: name}).EscapedPath() },
	}).ParseFS(assets, "assets/*.html")
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.Execute(&out, doc)
	return out.Bytes(), err
}

// draw loads the entry's history. A history that cannot be read costs only its own chart.
func (e *entry) draw(dir string) error {
	if e.History == "" {
		return nil
	}
	file := filepath.Join(dir, filepath.FromSlash(e.History))
	c, err := chart.Load(file, e.Violations)
	if err != nil {
		e.NoChart = strings.ReplaceAll(err.Error(), file, e.History)
		return nil
	}
	// Marshal escapes <, > and &, so the text cannot end the element that holds it.
	data, err := json.Marshal(c)
	e.Chart = template.JS(data)
	return err
}

func join(names []string) (string, error) {
	var parts [][]byte
	for _, name := range names {
		data, err := assets.ReadFile("assets/" + name)
		if err != nil {
			return "", err
		}
		parts = append(parts, data)
	}
	// A browser hashes the text after it has turned CRLF into LF.
	return strings.ReplaceAll(string(slices.Concat(parts...)), "\r\n", "\n"), nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
