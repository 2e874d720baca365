package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestARowIsJudgedByItsGoal(t *testing.T) {
	packet := row{"Packet", "ns", "ours-ns", "peer-ns", ciliumName, "ratio", atMost(0.5)}
	count := row{what: "Flows", ours: "kept", goal: atLeast(10_000)}
	for _, c := range []struct {
		row           row
		figures, want string
	}{
		{packet, "40.5 ours-ns 1200 peer-ns 0.5 ratio", "| Packet | 40.5 ns | Cilium: 1,200 ns | 0.5 | ≤ 0.5 | met |"},
		{packet, "700 ours-ns 1200 peer-ns 0.583 ratio", "| 0.583 | ≤ 0.5 | **missed** |"},
		{packet, "700 ours-ns", "set `CILIUM=DIR` | | ≤ 0.5 | not judged |"},
		{packet, "700 ours-ns 1200 peer-ns", "did not report ratio"},
		{count, "10000 kept", "| Flows | 10,000 |  |  | ≥ 10,000 | met |"},
		{count, "9999 kept", "**missed**"},
		{count, "1 other", "did not report kept"},
	} {
		m, err := parse("BenchmarkItself-2 1 5 kept\nBenchmarkIt-2 \t 1\t"+c.figures+"\nPASS\n", "BenchmarkIt")
		if err != nil {
			t.Fatal(err)
		}
		got, err := c.row.line(m)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s gives %q, without %q", c.figures, got, c.want)
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	_, noResult := parse("PASS\n", "BenchmarkIt")
	_, noMatch := choose("nothing")
	_, noObjects := settings{cilium: t.TempDir()}.launcher()
	for want, err := range map[string]error{"no result": noResult, "release-native, ": noMatch, "bpf_host.o": noObjects} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestEveryBenchmarkExists(t *testing.T) {
	for _, b := range benchmarks {
		sources, _ := filepath.Glob(filepath.Join("..", "..", b.pkg, "*_test.go"))
		found := false
		for _, source := range sources {
			text, _ := os.ReadFile(source)
			found = found || strings.Contains(string(text), "func "+b.function+"(")
		}
		if !found {
			t.Errorf("%s has no %s", b.pkg, b.function)
		}
	}
}
