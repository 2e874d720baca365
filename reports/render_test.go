package reports_test

import (
	"encoding/xml"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/throughline/throughline/reports"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

func wantGolden(t *testing.T, name, got string) {
	t.Helper()
	if *update {
		put(t, "testdata/golden", name, got)
	}
	wantEqual(t, got, read(t, "testdata/golden", name))
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitFile struct {
	junitCounts
	Failed  []string   `xml:"testsuite>testcase>failure"`
	Errored []string   `xml:"testsuite>testcase>error"`
	Others  []xml.Name `xml:",any"`
}

func parseJUnit(t *testing.T, dir string) junitFile {
	t.Helper()
	var f junitFile
	must(t, xml.Unmarshal([]byte(read(t, dir, "junit.xml")), &f))
	wantEqual(t, len(f.Failed), f.Failures)
	wantEqual(t, len(f.Errored), f.Errors)
	return f
}

// wantInert checks that text holds nothing that a terminal or a CI log would act on.
func wantInert(t *testing.T, text string) {
	t.Helper()
	for line := range strings.SplitSeq(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsGraphic(r) }) ||
			strings.HasPrefix(strings.TrimSpace(line), "::") {
			t.Errorf("this line is not inert: %q", line)
		}
	}
}

func TestRenderings(t *testing.T) {
	dir := sample(t, upgradeHistory(4, 30))
	wantGolden(t, "terminal.txt", summary(load(t, dir), load(t, "testdata/baseline.json")))
	for _, name := range []string{"summary.md", "junit.xml"} {
		wantGolden(t, name, read(t, dir, name))
	}
}

func TestRenderingsAgreeWithTheExitCode(t *testing.T) {
	lastLine := regexp.MustCompile(`\n\d+ passed, \d+ failed(, \d+ [a-z ]+)*\n$`)
	for seed := range 100 {
		r, baseline := anyRun().Example(2*seed), anyRun().Example(2*seed+1)
		r.Run.Partial = seed%7 == 0
		if seed%3 == 0 {
			baseline = nil
		}
		dir, code := written(t, r, baseline), r.ExitCode(baseline)
		if f := parseJUnit(t, dir); (f.Failures+f.Errors > 0) != (code != 0) || f.Failures > 0 && code != 1 {
			t.Errorf("seed %d: exit status %d, but junit.xml has %+v", seed, code, f.junitCounts)
		}
		wantText(t, read(t, dir, "summary.md"), "## "+[]string{"✅", "❌", "⚠️"}[code])
		wantText(t, read(t, dir, "index.html"), `<h1 class="is-`+[]string{"pass", "fail", "error"}[code])
		if text := summary(r, baseline); !lastLine.MatchString(text) {
			t.Errorf("seed %d: the last line is not the tally:\n%s", seed, text)
		}
	}
}

func TestAPartialReportSaysSoEverywhere(t *testing.T) {
	r := run(result("a/x", pass))
	r.Run.Partial, r.Run.Unfinished = true, []string{"a/not-reached"}
	dir := written(t, r, nil)
	wantText(t, read(t, dir, "report.json"), `"partial": true`)
	for _, text := range []string{summary(load(t, dir), nil), read(t, dir, "junit.xml"), read(t, dir, "summary.md"), read(t, dir, "index.html")} {
		wantText(t, text, "This report is partial", "a/not-reached")
	}
}

func TestColorOnlyAddsEscapes(t *testing.T) {
	r := load(t, "testdata/schema-1.json")
	var colored strings.Builder
	r.Summary(&colored, "out", nil, true)
	wantText(t, colored.String(), "\x1b[1;31mFAIL\x1b[0m", "\n3 passed, 3 failed, 1 error, 1 skipped\n")
	wantEqual(t, regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(colored.String(), ""), summary(r, nil))
}

func TestNoPromiseOrOriginIsCrowdedOut(t *testing.T) {
	failed := result("a/x", fail, "continuity", "continuity", "continuity", "continuity", "separation")
	for i, origin := range []reports.Origin{"upgrade", "upgrade", "upgrade", "rollback", "existing"} {
		failed.Violations[i].Origin = origin
	}
	r := run(failed)
	wantText(t, summary(r, nil), "brought by the upgrade", "brought by the rollback", "already there on the old build", "and 2 more violations")
	wantText(t, read(t, written(t, r, nil), "summary.md"),
		"breaks continuity (brought by the upgrade), continuity (brought by the rollback), separation (already there on the old build)")
}

func TestSummariesOfAHugeRunStayShort(t *testing.T) {
	r, baseline := run(), run()
	long := strings.Repeat("word ", 200)
	for i := range 1200 {
		one := on(fmt.Sprint("target-", i%60), result(fmt.Sprint("group", i%40, "/", i), []reports.Verdict{pass, fail, fail, unsupported, errored}[i%5], "continuity"))
		one.Reason, one.Description, one.Notes = fmt.Sprint(i, long), long, []string{long}
		one.Figures, one.Waivers = []reports.Figure{{Name: "load"}}, []reports.Waiver{{Promise: "continuity"}}
		if i%2 == 0 {
			one.Needs = append(one.Needs, "sctp")
		}
		r.Results = append(r.Results, one)
		if i%5 < 2 {
			one.Verdict = fail
			baseline.Results = append(baseline.Results, one)
		}
	}
	text := read(t, written(t, r, baseline), "summary.md")
	if len(text) > 65536 {
		t.Errorf("%d bytes do not fit a comment", len(text))
	}
	wantText(t, text, "240 passed, 240 failed, 240 known failures, 240 errors, 240 skipped", "more in `index.html`", "What was tested")
	wantEqual(t, strings.Count(text, "<details"), strings.Count(text, "</details>"))
	wantText(t, summary(r, baseline), "  - and 200 more in the report\n")
}

func TestABrokenHistoryCostsOnlyItsTimeline(t *testing.T) {
	dir, r := sample(t, upgradeHistory(4, 30)), load(t, "testdata/schema-1.json")
	put(t, dir, "scenarios/restart/kill/history.json.gz", "{")
	must(t, r.Write(dir, nil))
	page := read(t, dir, "index.html")
	wantText(t, page, "No timeline:</strong> scenarios/restart/kill/history.json.gz: line 1")
	wantEqual(t, strings.Count(page, `<div class="timeline">`), 2)
	wantEqual(t, strings.Contains(page, dir), false)
}
