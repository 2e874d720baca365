package reports_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/throughline/throughline/reports"
)

func TestTextStaysTextInTheTerminal(t *testing.T) {
	r, baseline := hostile()
	var diff strings.Builder
	reports.WriteDiff(&diff, reports.Diff(baseline, r), false)
	for _, text := range []string{summary(r, baseline), diff.String()} {
		wantInert(t, text)
		wantText(t, text, `\x1b[31m\x00\a\u009b\u202e\r\xff`)
	}
}

func TestTextCannotPassForALineOfTheSummary(t *testing.T) {
	r := result("a/x", fail, "::error::promise")
	r.Violations[0].Message = "the proxy said:\n9 passed, 0 failed"
	text := summary(run(r), nil)
	wantInert(t, text)
	wantText(t, text, "| 9 passed, 0 failed\n")
}

func TestTextStaysTextInXML(t *testing.T) {
	dir := writtenHostile(t)
	wantInert(t, read(t, dir, "junit.xml"))
	f := parseJUnit(t, dir)
	wantEqual(t, f.junitCounts, junitCounts{Tests: 7, Failures: 1, Errors: 2, Skipped: 3})
	wantEqual(t, len(f.Others), 0)
	wantText(t, f.Failed[0], "<img src=x onerror=alert(1)>]]>&amp;")
}

func TestTextStaysTextInHTML(t *testing.T) {
	page := read(t, writtenHostile(t), "index.html")
	wantEqual(t, strings.ContainsAny(page, "\x00\x07\x1b\r\u009b\u202e"), false)
	wantEqual(t, utf8.ValidString(page), true)
	wantText(t, page, "&lt;img src=x onerror=alert(1)&gt;", `href="./javascript:alert%281%29"`, `href="./scenarios/a%23b%3Fc%1B%3Ci%3E.log"`)
	wantEqual(t, strings.Count(page, "<img"), 0)
	wantEqual(t, strings.Count(page, "</script>"), strings.Count(read(t, written(t, run(), nil), "index.html"), "</script>"))
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	text := read(t, writtenHostile(t), "summary.md")
	wantText(t, text, "<img src=x", "@team")
	live := outsideCode(t, text)
	for _, part := range []string{"<img", "</script", "@team", "](", "&amp;", "\n# ", `\`} {
		if strings.Contains(live, part) {
			t.Errorf("%q is outside code in:\n%s", part, live)
		}
	}
	wantEqual(t, strings.Count(live, "<details"), strings.Count(live, "</details>"))
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "|") {
			wantEqual(t, strings.Count(line, "|"), 8)
		}
	}
}

func writtenHostile(t *testing.T) string {
	t.Helper()
	r, baseline := hostile()
	return written(t, r, baseline)
}

// outsideCode removes the fenced blocks and code spans, each of which must be closed.
func outsideCode(t *testing.T, markdown string) string {
	t.Helper()
	var live strings.Builder
	fenceLine, ticks := regexp.MustCompile("^ {0,3}(`{3,})[^`]*$"), regexp.MustCompile("`+")
	fence := ""
	for line := range strings.SplitSeq(markdown, "\n") {
		if m := fenceLine.FindStringSubmatch(line); m != nil && len(m[1]) >= len(fence) {
			if fence == "" {
				fence = m[1]
			} else {
				fence = ""
			}
			continue
		}
		if fence != "" {
			continue
		}
		open, from := 0, 0
		for _, run := range ticks.FindAllStringIndex(line, -1) {
			switch size := run[1] - run[0]; open {
			case 0:
				live.WriteString(line[from:run[0]])
				open = size
			case size:
				open, from = 0, run[1]
			}
		}
		wantEqual(t, open, 0)
		live.WriteString(line[from:] + "\n")
	}
	wantEqual(t, fence, "")
	return live.String()
}
