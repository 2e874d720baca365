package reports

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports/internal/junit"
	"github.com/throughline/throughline/reports/internal/markdown"
	"github.com/throughline/throughline/reports/internal/page"
	"github.com/throughline/throughline/reports/internal/terminal"
)

// Write sorts the report, and writes report.json, junit.xml, summary.md and
// index.html into dir, each atomically. The files that the results name should
// be there already. The baseline may be nil.
//
// Of what was in the folder, it removes only the scenario files that the
// previous report named and this one does not.
func (r *Report) Write(dir string, baseline *Report) error { return r.write(dir, baseline, true) }

// write may leave out the page, which is slow to make.
func (r *Report) write(dir string, baseline *Report, withPage bool) error {
	r.normalize()
	if err := r.validate(dir); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	previous, err := previousReport(dir)
	if err != nil {
		return err
	}
	// The data goes first: every rendering can be made from it again.
	if err := format.Save(filepath.Join(dir, reportName), r); err != nil {
		return err
	}
	var errs []error
	if previous != nil {
		errs = append(errs, r.removeStale(dir, previous))
	}
	shown := r.present(baseline)
	for _, rendering := range []struct {
		name   string
		render func() ([]byte, error)
	}{
		{junitName, func() ([]byte, error) { return junit.Render(shown) }},
		{markdownName, func() ([]byte, error) { return markdown.Render(shown), nil }},
		{pageName, func() ([]byte, error) { return page.Render(shown, dir) }},
	} {
		if rendering.name == pageName && !withPage {
			continue
		}
		data, err := rendering.render()
		if err == nil {
			err = files.Write(filepath.Join(dir, rendering.name), data)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", rendering.name, err))
		}
	}
	return errors.Join(errs...)
}

// Summary writes the report for a terminal, with its files named as they are
// in dir. The baseline may be nil. The last line is "N passed, N failed",
// followed by whichever of known failures, errors, missing and skipped are not zero.
func (r *Report) Summary(w io.Writer, dir string, baseline *Report, color bool) {
	terminal.Summary(w, r.present(baseline), dir, color)
}

// ExitCode is 1 if something failed or a feature was lost, and the baseline does not say so;
// else 2 if the testbed erred, the report is partial or no scenario ran; else 0.
// That of a review goes by its answers.
func (r *Report) ExitCode(baseline *Report) int {
	if r.Review != nil {
		return r.Review.exitCode()
	}
	if len(r.unacceptedLosses(baseline)) > 0 {
		return 1
	}
	if baseline == nil {
		baseline = &Report{}
	}
	for _, c := range Diff(baseline, r) {
		if c.Regression() {
			return 1
		}
	}
	ran := false
	for i := range r.Results {
		switch r.Results[i].Verdict {
		case Pass, Fail:
			ran = true
		case Unsupported:
		default:
			return 2
		}
	}
	if !ran || r.partial() {
		return 2
	}
	return 0
}
