package reports_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/throughline/throughline/reports"
)

// Baselines outlive releases, so testdata/schema-1.json must load for ever, and never be edited to make it so.
func TestSchema1StillLoads(t *testing.T) {
	r := load(t, "testdata/schema-1.json")
	wantEqual(t, r.Run.Seed, 7)
	wantEqual(t, r.Targets[0].Builds[1].Version, "1.1")
	last := r.Results[len(r.Results)-1]
	wantEqual(t, last.Probes, reports.Probes{Sent: 2400, Answered: 2396})
	wantEqual(t, *last.Violations[1].Step, reports.Step{Index: 2, Text: "downgrade a", Source: "rollout.go:22"})
	wantEqual(t, last.Violations[1].Origin, reports.OriginRollback)

	var stored, rewritten any
	decode(t, read(t, "testdata", "schema-1.json"), &stored)
	decode(t, read(t, written(t, r, nil), "report.json"), &rewritten)
	if !reflect.DeepEqual(stored, rewritten) {
		t.Errorf("a field was lost or changed:\n got %v\nwant %v", rewritten, stored)
	}
}

func TestLoadTakesFilesAsPeopleSaveThem(t *testing.T) {
	clean := read(t, "testdata", "baseline.json")
	var wide, zipped bytes.Buffer
	must(t, binary.Write(&wide, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+clean))))
	z := gzip.NewWriter(&zipped)
	_, err := io.WriteString(z, clean)
	must(t, err)
	must(t, z.Close())
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":            "\ufeff" + clean,
		"UTF-16":         wide.String(),
		"gzip":           zipped.String(),
		"unknown fields": strings.Replace(clean, `"tier"`, `"colour": {"of": "a later release"}, "tier"`, 1),
	} {
		dir := t.TempDir()
		put(t, dir, "report.json", text)
		if !reflect.DeepEqual(load(t, dir), load(t, "testdata/baseline.json")) {
			t.Errorf("with %s, it reads differently", name)
		}
	}
}

// broken maps what Load must say to a report that it must refuse.
func broken() map[string]string {
	results := func(text string) string { return "{\"schema\": 1,\n\"results\": [" + text + "]}" }
	const good = `{"scenario": "a/x", "tier": "netns", "verdict": "pass"`
	return map[string]string{
		"empty, but a report was expected":                     " \n",
		"line 1, column 1: invalid character '<'":              "<testsuites/>",
		"line 2, column 12: unexpected end":                    "{\"schema\": 1,\n\"results\": [",
		"line 2, column 15: invalid character '{' after":       results("") + "{}",
		"the document cannot be a JSON array":                  "[]",
		`not a report: it has no "schema" number`:              `{"results": []}`,
		"schema 2 is newer than this release reads":            `{"schema": 2, "results": {}}`,
		`it has no "results" list`:                             `{"schema": 1}`,
		"exceeded max depth":                                   results(strings.Repeat("[", 100000)),
		"line 2, column 26: field results.scenario cannot be":  results(`{"scenario": 7}`),
		`field run.started is not a time`:                      `{"schema": 1, "run": {"started": "yesterday"}, "results": []}`,
		`run.started is not a time such as "2026`:              `{"schema": 1, "run": {"started": 7}, "results": []}`,
		`results[1] (scenario ""): it needs a "scenario"`:      results(good + "}, null"),
		`results[0] (scenario "a/x"): it needs a "tier"`:       results(`{"scenario": "a/x", "verdict": "pass"}`),
		`the verdict "failed\x1b" is not pass, fail`:           results(`{"scenario": "a/x", "tier": "netns", "verdict": "failed\u001b"}`),
		`violations[0] needs a "promise"`:                      results(good + `, "violations": [{}]}`),
		`results[1] (scenario "a/x"): results[0] has the same`: results(good + "}, " + good + "}"),
		`the file "../x" is not a plain path within`:           results(good + `, "files": {"history": "../x"}}`),
		`the file "/x" is not a plain path within`:             results(good + `, "files": {"evidence": ["/x"]}}`),
	}
}

func TestLoadNamesFilePlaceAndCause(t *testing.T) {
	for want, text := range broken() {
		path := put(t, t.TempDir(), "old.json", text)
		_, err := reports.Load(path)
		wantError(t, err, path+": ", want)
	}
	dir := t.TempDir()
	_, err := reports.Load(dir)
	wantError(t, err, filepath.Join(dir, "report.json"), "no such file")
}

func TestLoadRefusesALinkOutOfTheFolder(t *testing.T) {
	r := result("a/x", pass)
	r.Files.Evidence = []string{"a.log"}
	dir := written(t, run(r), nil)
	must(t, os.Symlink(put(t, t.TempDir(), "private", "text"), filepath.Join(dir, "a.log")))
	_, err := reports.Load(dir)
	wantError(t, err, `the file "a.log" is not a plain path within`)
}

// Whatever Load accepts can be shown, compared, written and read again.
func FuzzLoad(f *testing.F) {
	for _, name := range []string{"schema-1.json", "baseline.json"} {
		f.Add(read(f, "testdata", name))
	}
	f.Add(`{"schema": 1, "run": {}, "results": [], "parts": [{"run": {"shard": "1/3"}, "tiers": ["sim"]}, {}]}`)
	for _, text := range broken() {
		f.Add(text[:min(len(text), 500)])
	}
	baseline := load(f, "testdata/baseline.json")
	f.Fuzz(func(t *testing.T, text string) {
		dir := t.TempDir()
		path := put(t, dir, "in.json", text)
		r, err := reports.Load(path)
		if err != nil {
			wantError(t, err, path)
			return
		}
		var out strings.Builder
		reports.WriteDiff(&out, reports.Diff(r, baseline), false)
		wantInert(t, out.String()+summary(r, baseline))
		dir = filepath.Join(dir, "out")
		must(t, r.Write(dir, baseline))
		parseJUnit(t, dir)
		first := read(t, dir, "report.json")
		must(t, load(t, dir).Write(dir, nil))
		wantEqual(t, read(t, dir, "report.json"), first)
	})
}
