package reports

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/scenarios/timeline"
)

var format = files.Format{Name: "report", Field: "schema", Version: Schema}

// Load reads a report.json, given itself or its folder. A baseline written by
// hand needs only the schema and, for each result, the scenario, the tier, the
// verdict and the promises broken. A report that names a file outside its own
// folder is refused.
func Load(path string) (*Report, error) {
	path = reportFile(path)
	var r Report
	if err := format.Load(path, &r); err != nil {
		// The decoder gives no place for a bad time, but only one field holds any.
		if _, bad := errors.AsType[*time.ParseError](err); bad || strings.Contains(err.Error(), "Time.UnmarshalJSON") {
			return nil, fmt.Errorf(`%s: field run.started is not a time such as "2026-01-02T03:04:05Z"`, path)
		}
		return nil, err
	}
	if err := r.validate(filepath.Dir(path)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &r, nil
}

func reportFile(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, reportName)
	}
	return path
}

// validate checks a report whose files are in dir.
func (r *Report) validate(dir string) error {
	if r.Results == nil {
		return errors.New(`it has no "results" list`)
	}
	seen := make(map[identity]int, len(r.Results))
	for i := range r.Results {
		result := &r.Results[i]
		err := result.validate(dir)
		if first, twice := seen[result.identity()]; twice && err == nil {
			err = fmt.Errorf("results[%d] has the same scenario, tier and target", first)
		}
		if err != nil {
			return fmt.Errorf("results[%d] (scenario %.80q): %w", i, result.Scenario, err)
		}
		seen[result.identity()] = i
	}
	return nil
}

func (r *Result) validate(dir string) error {
	switch {
	case r.Scenario == "":
		return errors.New(`it needs a "scenario"`)
	case r.Tier == "":
		return errors.New(`it needs a "tier", such as "netns"`)
	case !slices.Contains([]Verdict{Pass, Fail, Unsupported, Error}, r.Verdict):
		return fmt.Errorf("the verdict %.40q is not pass, fail, unsupported or error", r.Verdict)
	}
	for i, v := range r.Violations {
		if v.Promise == "" {
			return fmt.Errorf(`violations[%d] needs a "promise"`, i)
		}
	}
	for _, f := range r.Figures {
		if math.IsNaN(f.Value) || math.IsInf(f.Value, 0) {
			return fmt.Errorf("the figure %.80q is not a finite number", f.Name)
		}
	}
	for _, name := range r.Files.paths() {
		if !confined(dir, name) {
			return fmt.Errorf("the file %.200q is not a plain path within the report's folder", name)
		}
	}
	return nil
}

// confined reports whether name stays within dir, as text and through symbolic
// links. The file need not exist: a baseline is kept without its files.
func confined(dir, name string) bool {
	if !fs.ValidPath(name) || name == "." || strings.ContainsAny(name, "\\\x00") {
		return false
	}
	root, rootErr := realPath(dir)
	file, fileErr := realPath(filepath.Join(dir, filepath.FromSlash(name)))
	if rootErr != nil || fileErr != nil {
		return true // what cannot be resolved cannot be opened
	}
	rel, err := filepath.Rel(root, file)
	return err == nil && filepath.IsLocal(rel)
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// tiers are those on which a scenario can run.
var tiers = []string{"netns", "kind", "sim"}

// LoadBaseline is [Load], but refuses an entry that no result could ever match.
func LoadBaseline(path string) (*Report, error) {
	r, err := Load(path)
	if err != nil {
		return nil, err
	}
	for _, f := range r.LostFeatures {
		if f.About() == "" {
			return nil, fmt.Errorf("%s: lostFeatures: there is no feature %.80q", reportFile(path), f)
		}
	}
	for i := range r.Results {
		if err := r.Results[i].canMatch(); err != nil {
			return nil, fmt.Errorf("%s: results[%d] (scenario %.80q) can match nothing: %w", reportFile(path), i, r.Results[i].Scenario, err)
		}
	}
	return r, nil
}

func (r *Result) canMatch() error {
	if !slices.Contains(tiers, r.Tier) {
		return fmt.Errorf("the tier %.40q is not one of %s", r.Tier, strings.Join(tiers, ", "))
	}
	for _, v := range r.Violations {
		// A scenario's own check may name any promise, and a run records it with a message.
		if v.Message == "" && !slices.Contains(timeline.Promises(), v.Promise) {
			return fmt.Errorf("the promise %.40q is not one of %v", v.Promise, timeline.Promises())
		}
	}
	return nil
}
