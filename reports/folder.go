package reports

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports/chart"
	"github.com/throughline/throughline/reports/internal/view"
)

// The names within a report's folder.
const (
	reportName    = "report.json"
	junitName     = "junit.xml"
	markdownName  = "summary.md"
	pageName      = "index.html"
	scenariosName = "scenarios"
	// claimName marks the scenarios folder as ours, also after a run that was killed before it wrote a report.
	claimName = ".throughline"
)

var reportFiles = []string{reportName, junitName, markdownName, pageName}

const generator = "throughline"

// CheckDir is called before a run. It refuses a folder in which the run would
// replace a file that Throughline did not write; other files are no obstacle.
// It makes the folder and claims its scenarios folder, which also proves that
// it can be written to.
func CheckDir(dir string) error {
	previous, err := previousReport(dir)
	if err != nil {
		return err
	}
	scenarios := filepath.Join(dir, scenariosName)
	claim := filepath.Join(scenarios, claimName)
	if err := checkScenarios(scenarios, previous != nil || marked(claim)); err != nil {
		return err
	}
	if err := files.Write(claim, []byte(view.Marker+"\n")); err != nil {
		return fmt.Errorf("cannot write a report in %s: %w", dir, err)
	}
	return nil
}

// previousReport checks that the four files of a report may be replaced, and
// returns the report that is there, if any.
func previousReport(dir string) (*Report, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file, but a report needs a folder", dir)
	}
	var previous *Report
	for _, name := range reportFiles {
		file := filepath.Join(dir, name)
		info, err := os.Lstat(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular():
			return nil, notOurs(file)
		case name == reportName:
			previous = &Report{}
			if err := format.Load(file, previous); err != nil {
				return nil, fmt.Errorf("%w; it will not be replaced: move it, or choose another folder", err)
			}
			if previous.Generator != generator {
				return nil, notOurs(file)
			}
		case !marked(file):
			return nil, notOurs(file)
		}
	}
	return previous, nil
}

func notOurs(file string) error {
	return fmt.Errorf("%q was not written by Throughline, and a report could replace it: move it, or choose another folder", file)
}

// marked reports whether the file begins as Throughline's own do.
func marked(file string) bool {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	return bytes.Contains(head, []byte(view.Marker))
}

// checkScenarios refuses links that would lead a run's files elsewhere and,
// unless the folder is ours, any file as deep as GROUP/name/file, where a run writes.
func checkScenarios(scenarios string, ours bool) error {
	return filepath.WalkDir(scenarios, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir():
			return err
		}
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return fmt.Errorf("%q is a link to another folder, in which a report could replace files: remove it, or choose another folder", file)
		}
		rel := file[len(scenarios):]
		depth := strings.Count(rel, string(filepath.Separator))
		if depth == 0 || !ours && (depth >= 3 || depth == 1 && entry.Name() == claimName) {
			return notOurs(file)
		}
		return nil
	})
}

// removeStale removes the scenario files that previous names and r does not,
// and the folders that this empties.
func (r *Report) removeStale(dir string, previous *Report) error {
	root, err := os.OpenRoot(filepath.Join(dir, scenariosName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	current := r.fileSet()
	var errs []error
	for name := range previous.fileSet() {
		rel, within := strings.CutPrefix(name, scenariosName+"/")
		if current[name] || !within || !confined(dir, name) {
			continue
		}
		if info, err := root.Lstat(rel); err != nil || !info.Mode().IsRegular() {
			continue
		}
		errs = append(errs, root.Remove(rel))
		for parent := path.Dir(rel); parent != "."; parent = path.Dir(parent) {
			if info, err := root.Lstat(parent); err != nil || !info.IsDir() || root.Remove(parent) != nil {
				break // it still holds something
			}
		}
	}
	return errors.Join(errs...)
}

func (r *Report) fileSet() map[string]bool {
	set := map[string]bool{}
	for i := range r.Results {
		for _, name := range r.Results[i].Files.paths() {
			set[name] = true
		}
		if history := r.Results[i].Files.History; history != "" {
			set[history+chart.Suffix] = true
		}
	}
	return set
}
