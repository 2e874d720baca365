package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/reports"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Other tests use the machine too, so this one looks only for its own map.
func TestAMapThatStaysIsNamed(t *testing.T) {
	before := must(takeCensus())
	m := must(ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: 4, MaxEntries: 1}))
	defer func() { _ = m.Close() }()
	id, _ := must(m.Info()).ID()
	if err := before.awaitReturn(t.Context(), 0); err == nil || !strings.Contains(err.Error(), fmt.Sprint("BPF map ", id)) {
		t.Errorf("the map %d is not in: %v", id, err)
	}
}

func TestGrowthIsNoticed(t *testing.T) {
	first := must(measureUsage())
	file := must(os.Open(os.DevNull))
	if err := must(measureUsage()).grownSince(first); err == nil {
		t.Error("an open file went unnoticed")
	}
	_ = file.Close()
	for _, grown := range []usage{{goroutines: 1}, {heap: heapSlack + 1}} {
		if grown.grownSince(usage{}) == nil || grown.grownSince(grown) != nil {
			t.Errorf("%s is misjudged", grown)
		}
	}
}

func TestOnlyAFailureBeyondTheBaselineIsWrong(t *testing.T) {
	s := &soak{
		Options:   engine.Options{Target: "native:v1", Out: t.TempDir()},
		Selection: engine.Selection{Focus: "^protocol/tcp-and-udp-on-one-port$"},
	}
	cases := must(s.supported(t.Context()))
	var total tally
	if err := s.round(t.Context(), 1, cases, &total); err != nil || total.wrong != 1 {
		t.Fatalf("got %s, %v", total, err)
	}
	s.baseline = must(reports.Load(filepath.Join(s.Out, "round-1")))
	known := s.baseline.Results[0]
	if s.wrong(known) {
		t.Error("a known failure is wrong")
	}
	known.Verdict = reports.Error
	if !s.wrong(known) {
		t.Error("an error is not wrong")
	}
}

func TestARunThatEndsFirstWasNotKilled(t *testing.T) {
	if err := killAfter(t.Context(), 0, "sleep", []string{"600"}); err != nil {
		t.Error(err)
	}
	if err := killAfter(t.Context(), time.Hour, "echo", []string{"no such flag"}); err == nil || !strings.Contains(err.Error(), "no such flag") {
		t.Errorf("got %v", err)
	}
}
