package awake

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestOnlyLongGapsArePauses(t *testing.T) {
	at := func(ms int64) time.Time { return time.UnixMilli(1e9 + ms) }
	var j journal
	for _, ms := range []int64{0, 100, 250, 20250, 20300, 21300} {
		j.beat(at(ms))
	}
	for start, want := range map[int64][]Pause{
		0:     {{at(250), at(20250)}, {at(20300), at(21300)}},
		20250: {{at(20300), at(21300)}},
		21000: {{at(21000), at(21300)}},
		21300: nil,
	} {
		if got := j.since(at(start)); !slices.Equal(got, want) {
			t.Errorf("since %d: got %v, want %v", start, got, want)
		}
	}
}

func TestWaitingForAProcessorExtendsATimeoutWithinABound(t *testing.T) {
	for _, c := range []struct{ elapsed, waited, want time.Duration }{
		{30, 0, 0}, {30, 25, 25}, {100, 80, 10}, {300, 299, 0},
		{10, -5, 20}, // the cgroup has gone
	} {
		if got := remaining(30, c.elapsed, c.waited); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestPressureIsReadFromTheFirstLine(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cpu.pressure")
	if got := Pressure(file).Total(); got != 0 {
		t.Errorf("a missing file counts %s", got)
	}
	if err := os.WriteFile(file, []byte("some avg10=7.5 total=1500000\nfull avg10=0.0 total=7\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := Pressure(file).Total(); got != 1500*time.Millisecond {
		t.Errorf("got %s", got)
	}
}

func TestATimeoutEnds(t *testing.T) {
	ctx, cancel := WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	<-ctx.Done()
	if cause := context.Cause(ctx); !errors.Is(cause, context.DeadlineExceeded) || cause.Error() != "timed out after 1ms" {
		t.Errorf("the cause is %v", cause)
	}
	if Poll(t.Context(), time.Millisecond, time.Millisecond, func() bool { return false }) {
		t.Error("a condition that never holds was met")
	}
}
