// Package page renders a report as one HTML file that needs no network.
package page

import (
	"html"
	"strings"

	"github.com/throughline/throughline/reports/internal/terminal"
	"github.com/throughline/throughline/reports/internal/view"
)

// Render renders the report whose files are in dir.
func Render(r *view.Report, _ string) ([]byte, error) {
	var text strings.Builder
	terminal.Summary(&text, r, "", false)
	return []byte("<!doctype html>\n<!-- " + view.Marker + " -->\n<meta charset=utf-8><title>Throughline</title><pre>" + html.EscapeString(text.String()) + "</pre>\n"), nil
}
