package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/throughline/throughline/reports"
)

func TestMergeFailsUntilItHasEveryShard(t *testing.T) {
	u, dir := newUser(t), t.TempDir()
	var parts []string
	for i := 1; i <= 2; i++ {
		part := reports.Report{
			Schema: reports.Schema, Run: &reports.Run{Shard: fmt.Sprint(i, "/2")},
			Results: []reports.Result{{Scenario: fmt.Sprint("udp/case-", i), Target: "proxy", Tier: "netns", Verdict: reports.Pass}},
		}
		parts = append(parts, filepath.Join(dir, fmt.Sprint(i)))
		if err := part.Write(parts[i-1], nil); err != nil {
			t.Fatal(err)
		}
	}
	u.expectText(u.run(2, "report", "merge", "--out", "all", parts[1]), "has only 1 of its 2 shards (2/2)")
	u.expectText(u.run(0, "report", "merge", "--out", "all", "all", parts[0]), "2 passed, 0 failed")
}

func TestMergeJudgesAgainstABaseline(t *testing.T) {
	u := newUser(t)
	const entry = `{"scenario": "%s", "tier": "netns", "verdict": "fail", "violations": [{"promise": "continuity"}]}`
	u.write("one.json", fmt.Sprintf(`{"schema": 1, "results": [`+entry+`]}`, "a/x"))
	u.write("two.json", fmt.Sprintf(`{"schema": 1, "results": [`+entry+`]}`, "a/y"))
	u.expectText(u.run(0, "report", "merge", "--baseline", "one.json", "--out", "all", "one.json"), "1 known failure")
	u.expectText(u.read("all/summary.md"), "No regressions")
	u.run(1, "report", "merge", "--baseline", "one.json", "--out", "all", "one.json", "two.json")
}
