package reports

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports/chart"
)

// Merge joins the reports of shards, targets or tiers, copies their scenarios'
// files, and writes the result into dir, which may hold one of them. No two may
// have a result for the same scenario, tier and target. If a sharded run lacks
// a shard, the merged report is partial.
func Merge(dir string, paths ...string) (*Report, error) { return MergeAgainst(nil, dir, paths...) }

// MergeAgainst is [Merge], with renderings that tell the baseline's failures from regressions. The baseline may be nil.
func MergeAgainst(baseline *Report, dir string, paths ...string) (*Report, error) {
	if len(paths) == 0 {
		return nil, errors.New("there are no reports to merge")
	}
	merged := &Report{}
	origins := map[identity]string{}
	for _, p := range paths {
		r, err := Load(p)
		if err != nil {
			return nil, err
		}
		if err := merged.add(r, reportFile(p), origins); err != nil {
			return nil, err
		}
	}
	merged.sumUp()
	folder, err := OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	for i := range merged.Results {
		result := &merged.Results[i]
		if err := result.copyFiles(filepath.Dir(origins[result.identity()]), dir); err != nil {
			return nil, err
		}
	}
	if err := merged.Write(dir, baseline); err != nil {
		return nil, err
	}
	return merged, nil
}

// add takes in the report that was read from file, and notes in origins where each result came from.
func (r *Report) add(other *Report, file string, origins map[identity]string) error {
	for _, result := range other.Results {
		if first, twice := origins[result.identity()]; twice {
			return fmt.Errorf("%s and %s both hold the scenario %q for the target %q on the tier %q: merge each run once, and give different targets different names",
				first, file, result.Scenario, result.Target, result.Tier)
		}
		origins[result.identity()] = file
		r.Results = append(r.Results, result)
	}
	for _, t := range other.Targets {
		if !slices.ContainsFunc(r.Targets, func(u Target) bool { return reflect.DeepEqual(t, u) }) {
			r.Targets = append(r.Targets, t)
		}
	}
	r.LostFeatures = append(r.LostFeatures, other.LostFeatures...)
	r.Parts, r.Measurements = append(r.Parts, other.parts()...), append(r.Measurements, other.Measurements...)
	return nil
}

// sumUp derives Run and Deselected from the parts.
func (r *Report) sumUp() {
	var runs []*Run
	for _, p := range r.Parts {
		if p.Run != nil {
			runs = append(runs, p.Run)
		}
	}
	selected := map[string]bool{}
	if len(runs) > 0 {
		r.Run = sumRuns(runs)
		r.Run.Partial = r.Run.Partial || len(missingShards(r.Parts)) > 0
		for _, name := range r.Run.Unfinished {
			selected[name] = true
		}
	}
	for i := range r.Results {
		selected[r.Results[i].Scenario] = true
	}
	for _, p := range r.Parts {
		r.Deselected = append(r.Deselected, p.Deselected...)
	}
	r.Deselected = slices.DeleteFunc(r.Deselected, func(name string) bool { return selected[name] })
}

// sumRuns keeps the seed, the selection and the API only if the runs agree on them.
func sumRuns(runs []*Run) *Run {
	sum := &Run{Started: runs[0].Started, Seed: runs[0].Seed, Focus: runs[0].Focus, Label: runs[0].Label, API: runs[0].API, Only: true}
	var versions, kernels []string
	for _, run := range runs {
		versions, kernels = append(versions, run.Throughline), append(kernels, run.Kernel)
		sum.Started = slices.MinFunc([]time.Time{sum.Started, run.Started}, time.Time.Compare)
		sum.Seconds += run.Seconds
		sum.Seed, sum.Focus, sum.Label = agreed(sum.Seed, run.Seed), agreed(sum.Focus, run.Focus), agreed(sum.Label, run.Label)
		sum.API, sum.Only = agreed(sum.API, run.API), sum.Only && run.Only
		sum.Partial, sum.TolerateSeconds = sum.Partial || run.Partial, max(sum.TolerateSeconds, run.TolerateSeconds)
		sum.Unfinished = append(sum.Unfinished, run.Unfinished...)
	}
	sum.Throughline, sum.Kernel = strings.Join(sortedSet(versions), ", "), strings.Join(sortedSet(kernels), ", ")
	return sum
}

func agreed[T comparable](a, b T) (same T) {
	if a == b {
		return a
	}
	return same
}

// copyFiles copies the result's files from one report's folder to another's, and renames them in the result.
func (r *Result) copyFiles(from, to string) error {
	folder := r.mergedFolder()
	taken := map[string]bool{}
	names := []*string{&r.Files.Timeline, &r.Files.History}
	for i := range r.Files.Evidence {
		names = append(names, &r.Files.Evidence[i])
	}
	// All are read before any is written, because the two folders may be one.
	contents := map[string][]byte{}
	var drawn []byte
	if name := r.Files.History + chart.Suffix; r.Files.History != "" && confined(from, name) {
		drawn, _ = readSaved(filepath.Join(from, filepath.FromSlash(name))) // without it, the page reads the history
	}
	for _, name := range names {
		if *name == "" {
			continue
		}
		data, err := readSaved(filepath.Join(from, filepath.FromSlash(*name)))
		if errors.Is(err, fs.ErrNotExist) {
			r.Notes = append(r.Notes, fmt.Sprintf("%s was not beside the report when it was merged", path.Base(*name)))
			*name = ""
			continue
		}
		if err != nil {
			return err
		}
		base := path.Base(*name)
		for n := 2; taken[strings.ToLower(base)]; n++ {
			base = fmt.Sprintf("%d-%s", n, path.Base(*name))
		}
		taken[strings.ToLower(base)] = true
		*name = path.Join(folder, base)
		contents[*name] = data
	}
	if name := r.Files.History + chart.Suffix; drawn != nil && r.Files.History != "" && !taken[strings.ToLower(path.Base(name))] {
		contents[name] = drawn
	}
	r.Files.Evidence = slices.DeleteFunc(r.Files.Evidence, func(name string) bool { return name == "" })
	for name, data := range contents {
		if err := files.Write(filepath.Join(to, filepath.FromSlash(name)), data); err != nil {
			return err
		}
	}
	return nil
}

// readSaved returns a file's bytes as they are, compressed or not.
func readSaved(file string) ([]byte, error) {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q is not a regular file", file)
	case info.Size() > files.MaxSize:
		return nil, fmt.Errorf("%q is larger than the limit of %d MiB", file, files.MaxSize>>20)
	}
	return os.ReadFile(file)
}

// mergedFolder is the result's own folder in any merged report. The hash keeps
// apart names that differ only in what a file name cannot hold.
func (r *Result) mergedFolder() string {
	group, name, _ := strings.Cut(r.Scenario, "/")
	hash := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Scenario, r.Tier, r.Target}))
	return path.Join(scenariosName, slug(group), slug(name), fmt.Sprintf("%s-%x", slug(r.Target+"-"+r.Tier), hash[:4]))
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9.]+`)

func slug(text string) string {
	text = unsafeInName.ReplaceAllString(strings.ToLower(text), "-")
	if text = strings.Trim(text[:min(len(text), 80)], "-."); text == "" {
		return "_"
	}
	return text
}
