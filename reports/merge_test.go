package reports_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/reports/chart"
)

var catalog = []string{"a/x", "a/y", "b/z"}

// shard writes the run of one of three shards, each of which passes one scenario.
func shard(t *testing.T, target string, i int) string {
	t.Helper()
	dir := t.TempDir()
	r := run(saved(t, dir, on(target, result(catalog[i-1], pass))))
	r.Run.Shard, r.Run.Seconds = fmt.Sprintf("%d/3", i), 2
	r.Targets = []reports.Target{{Name: target, Builds: []reports.Build{{Name: target}}}}
	r.Deselected = slices.Delete(slices.Clone(catalog), i-1, i)
	must(t, r.Write(dir, nil))
	return dir
}

func merge(t *testing.T, dir string, paths ...string) *reports.Report {
	t.Helper()
	r, err := reports.Merge(dir, paths...)
	must(t, err)
	for _, result := range load(t, dir).Results {
		for _, name := range result.Files.Evidence {
			wantEqual(t, read(t, dir, name), "log of "+result.Scenario+" on "+result.Target)
		}
	}
	return r
}

func TestMergeShards(t *testing.T) {
	dir := t.TempDir()
	r := merge(t, dir, shard(t, "proxy", 3), filepath.Join(shard(t, "proxy", 1), "report.json"), shard(t, "proxy", 2))
	wantText(t, summary(r, nil), "seed 7, merged from 3 runs, took 6.0s", "\n3 passed, 0 failed\n")
	wantEqual(t, r.ExitCode(nil), 0)
	wantEqual(t, len(r.Targets), 1)
	wantEqual(t, len(r.Deselected), 0)
	wantEqual(t, len(contents(t, filepath.Join(dir, "scenarios"))), len(catalog)+1)

	// Every shard deselected the others' scenarios, but none deselected this one.
	wantText(t, kinds(run(result("c/gone", pass)), load(t, dir)), "c/gone: lost pass")
}

func TestMergeNoticesAMissingShard(t *testing.T) {
	dir := t.TempDir()
	r := merge(t, dir, shard(t, "one", 1), shard(t, "one", 3), shard(t, "two", 1), shard(t, "two", 2), shard(t, "two", 3))
	wantEqual(t, r.ExitCode(nil), 2)
	for _, text := range []string{summary(r, nil), read(t, dir, "junit.xml"), read(t, dir, "index.html")} {
		wantText(t, text, "one on netns has only 2 of its 3 shards (1/3, 3/3)")
	}

	r = merge(t, dir, dir, shard(t, "one", 2))
	wantEqual(t, r.ExitCode(nil), 0)
	wantEqual(t, len(contents(t, filepath.Join(dir, "scenarios"))), 2*len(catalog)+1)
}

func TestShardsOfDifferentDealsMakeNoWhole(t *testing.T) {
	odd := shard(t, "proxy", 2)
	r := load(t, odd)
	r.Run.Deal = "other"
	must(t, r.Write(odd, nil))
	r = merge(t, t.TempDir(), shard(t, "proxy", 1), odd, shard(t, "proxy", 3))
	wantEqual(t, r.ExitCode(nil), 2)
	wantText(t, summary(r, nil), "only 2 of its 3 shards (1/3, 3/3), and other shards divided other scenarios")
}

func TestMergeAnswersForEveryTargetOfTheBaseline(t *testing.T) {
	baseline := run(on("one", result("a/x", pass)), on("two", result("a/x", pass)))
	part := written(t, run(on("one", result("a/x", pass))), nil)
	wantEqual(t, load(t, part).ExitCode(baseline), 0)
	wantEqual(t, merge(t, t.TempDir(), part).ExitCode(baseline), 1)
}

func TestMergeKeepsAnInterruptedRunPartial(t *testing.T) {
	cut := run(result("a/x", pass))
	cut.Run.Partial, cut.Run.Unfinished, cut.Run.Seed, cut.Run.Kernel = true, []string{"a/y"}, 8, "6.6.0"
	r := merge(t, t.TempDir(), written(t, cut, nil), written(t, run(inTier("sim", result("a/x", pass))), nil))
	wantEqual(t, r.ExitCode(nil), 2)
	wantText(t, summary(r, nil), "1 scenario: the run was interrupted", "kernel 6.1.0, 6.6.0, seed 7, 8", "on proxy (sim): 1 passed")
}

func TestMergeKeepsApartNamesThatAFileSystemWouldNot(t *testing.T) {
	var parts []string
	for _, target := range []string{"proxy:a", "proxy/a", "PROXY-A", "../.."} {
		parts = append(parts, shard(t, target, 1))
	}
	dir := t.TempDir()
	merge(t, dir, parts...)
	wantEqual(t, len(contents(t, filepath.Join(dir, "scenarios"))), len(parts)+1)
}

func TestMergeIntoOneOfItsParts(t *testing.T) {
	dir := shard(t, "proxy", 1)
	r := merge(t, dir, dir, shard(t, "proxy", 2))
	wantFiles(t, dir, "scenarios/.throughline", r.Results[0].Files.Evidence[0], r.Results[1].Files.Evidence[0])
}

func TestMergeOfAReportWithoutItsFiles(t *testing.T) {
	part := shard(t, "proxy", 1)
	must(t, os.RemoveAll(filepath.Join(part, "scenarios")))
	r := merge(t, t.TempDir(), part)
	wantEqual(t, len(r.Results[0].Files.Evidence), 0)
	wantText(t, summary(r, nil), "a.log was not beside the report")
}

func TestMergeRefusesBeforeItWrites(t *testing.T) {
	dir, one, again := t.TempDir(), shard(t, "proxy", 1), shard(t, "proxy", 1)
	_, err := reports.Merge(dir, one, again)
	wantError(t, err, one, again, `both hold the scenario "a/x"`)
	_, err = reports.Merge(dir, one, put(t, t.TempDir(), "cut.json", `{"schema": 1, "res`))
	wantError(t, err, "cut.json: line 1")
	_, err = reports.Merge(dir)
	wantError(t, err, "no reports")
	wantEqual(t, len(contents(t, dir)), 0)
}

func TestADrawingGoesWhereItsHistoryGoes(t *testing.T) {
	part, all := t.TempDir(), t.TempDir()
	r := result("a/x", pass)
	r.Files.History = "scenarios/a/x/history.json.gz"
	put(t, part, r.Files.History, "the history")
	put(t, part, r.Files.History+chart.Suffix, "its drawing")
	must(t, run(r).Write(part, nil))
	merged, err := reports.Merge(all, part)
	must(t, err)
	wantEqual(t, read(t, all, merged.Results[0].Files.History+chart.Suffix), "its drawing")
	must(t, run().Write(part, nil))
	wantFiles(t, part)
}
