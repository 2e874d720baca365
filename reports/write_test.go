package reports_test

import (
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/reports"
)

var outputs = []string{"index.html", "junit.xml", "report.json", "summary.md"}

// contents maps every regular file below dir to its text.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if isLock := entry != nil && (entry.Name() == ".in-use" || entry.Name() == ".writing"); err == nil && entry.Type().IsRegular() && !isLock {
			all[name] = read(t, dir, name)
		}
		return err
	}))
	return all
}

func wantFiles(t *testing.T, dir string, others ...string) {
	t.Helper()
	got, want := slices.Sorted(maps.Keys(contents(t, dir))), slices.Sorted(slices.Values(slices.Concat(outputs, others)))
	wantEqual(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

// saved gives the result a log, which it writes into dir.
func saved(t *testing.T, dir string, r reports.Result) reports.Result {
	t.Helper()
	r.Files.Evidence = []string{"scenarios/" + r.Scenario + "/a.log"}
	put(t, dir, r.Files.Evidence[0], "log of "+r.Scenario+" on "+r.Target)
	return r
}

func TestReportHasTheFixedFieldsInOrder(t *testing.T) {
	r := &reports.Report{Results: []reports.Result{result("b/y", pass), result("a/x", fail, "continuity")}}
	wantEqual(t, strings.Join(strings.Fields(read(t, written(t, r, nil), "report.json")), ""), `{"schema":1,"generator":"throughline","results":[`+
		`{"scenario":"a/x","target":"proxy","tier":"netns","verdict":"fail","seconds":0,"probes":{"sent":0,"answered":0},`+
		`"violations":[{"promise":"continuity","message":"itbroke"}]},`+
		`{"scenario":"b/y","target":"proxy","tier":"netns","verdict":"pass","seconds":0,"probes":{"sent":0,"answered":0},"violations":[]}]}`)
}

func TestOutputDoesNotDependOnTheOrderOfResults(t *testing.T) {
	for seed := range 20 {
		r, reversed, baseline := anyRun().Example(seed), anyRun().Example(seed), anyRun().Example(seed+100)
		slices.Reverse(reversed.Results)
		wantEqual(t, summary(reversed, baseline), summary(r, baseline))
		if !maps.Equal(contents(t, written(t, r, baseline)), contents(t, written(t, reversed, baseline))) {
			t.Errorf("seed %d: the files differ", seed)
		}
	}
}

// A reader that has a file open goes on seeing the old one whole.
func TestFilesAreReplacedAndNotRewritten(t *testing.T) {
	dir, opened := written(t, run(result("a/x", pass)), nil), t.TempDir()
	before := contents(t, dir)
	for _, name := range outputs {
		must(t, os.Link(filepath.Join(dir, name), filepath.Join(opened, name)))
	}
	must(t, run(result("a/y", fail)).Write(dir, nil))
	for _, name := range outputs {
		wantEqual(t, read(t, opened, name), before[name])
		wantText(t, read(t, dir, name), "a/y")
	}
	wantFiles(t, dir)
}

func TestAnInvalidReportLeavesThePreviousOne(t *testing.T) {
	dir := written(t, run(result("a/x", pass)), nil)
	before := contents(t, dir)
	endless := result("a/y", pass)
	endless.Figures = []reports.Figure{{Name: "ratio", Value: math.Inf(1)}}
	wantError(t, run(endless).Write(dir, nil), `"a/y"`, `the figure "ratio" is not a finite number`)
	wantError(t, run(result("a/y", pass), result("a/y", fail)).Write(dir, nil), "the same scenario, tier and target")
	wantEqual(t, maps.Equal(contents(t, dir), before), true)
}

func TestFilesOfOthersAreNeverReplaced(t *testing.T) {
	for _, c := range []struct{ name, text string }{
		{"index.html", "<h1>Mine</h1>"},
		{"junit.xml", "<testsuites/>"},
		{"summary.md", ""},
		{"report.json", `{"coverage": 80}`},
		{"report.json", `{"schema": 1, "results": []}`},
		{"report.json", `{"schema": 2, "generator": "throughline"}`},
		{"index.html/inner", "a folder is in the way"},
	} {
		dir := t.TempDir()
		put(t, dir, c.name, c.text)
		name, _, _ := strings.Cut(c.name, "/")
		_, mergeErr := reports.Merge(dir, "testdata/schema-1.json")
		for _, err := range []error{reports.CheckDir(dir), run().Write(dir, nil), mergeErr} {
			wantError(t, err, filepath.Join(dir, name), "choose another folder")
		}
		wantEqual(t, maps.Equal(contents(t, dir), map[string]string{c.name: c.text}), true)
	}
}

func TestCheckDirRefuses(t *testing.T) {
	link := func(name, to string) func(string) {
		return func(dir string) {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			must(t, os.Symlink(to, filepath.Join(dir, name)))
		}
	}
	elsewhere := written(t, run(), nil)
	for want, prepare := range map[string]func(dir string){
		"is a file, but a report needs a folder":   func(dir string) { put(t, filepath.Dir(dir), filepath.Base(dir), "text") },
		`scenarios" was not written by`:            func(dir string) { put(t, dir, "scenarios", "text") },
		`timeline.json" was not written by`:        func(dir string) { put(t, dir, "scenarios/a/x/timeline.json", "{}") },
		`index.html" was not written by`:           link("index.html", filepath.Join(elsewhere, "index.html")),
		`scenarios" is a link to another folder`:   link("scenarios", elsewhere),
		`scenarios/a" is a link to another folder`: link("scenarios/a", elsewhere),
	} {
		dir := filepath.Join(t.TempDir(), "out")
		prepare(dir)
		wantError(t, reports.CheckDir(dir), want)
	}
	wantFiles(t, elsewhere)
}

func TestAFolderCanBeUsedAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "out")
	must(t, reports.CheckDir(dir))
	first := run(saved(t, dir, result("a/x", pass)), saved(t, dir, result("a/y", pass)), saved(t, dir, result("b/z", pass)))
	must(t, reports.CheckDir(dir)) // as after a run that was killed before it wrote its report
	first.Results[0].Files.Evidence = append(first.Results[0].Files.Evidence, "notes.txt")
	put(t, dir, "notes.txt", "named by the report, but not among its scenarios")
	put(t, dir, "scenarios/a/x/mine.txt", "not named by the report")
	must(t, first.Write(dir, nil))

	must(t, reports.CheckDir(dir))
	must(t, run(saved(t, dir, result("a/y", fail))).Write(dir, nil))
	wantFiles(t, dir, "notes.txt", "scenarios/.throughline", "scenarios/a/x/mine.txt", "scenarios/a/y/a.log")
	_, err := os.Stat(filepath.Join(dir, "scenarios/b"))
	wantError(t, err, "no such file")
}

func TestAnEditedReportCannotRemoveOtherFiles(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "out")
	put(t, outer, "precious", "kept")
	put(t, dir, "scenarios/.throughline", "")
	must(t, os.Symlink(outer, filepath.Join(dir, "scenarios/link")))
	put(t, dir, "report.json", `{"schema": 1, "generator": "throughline", "results": [
		{"files": {"evidence": ["../precious", "scenarios/../../precious", "scenarios/link/precious"]}}]}`)
	must(t, run().Write(dir, nil))
	wantEqual(t, read(t, outer, "precious"), "kept")
}
