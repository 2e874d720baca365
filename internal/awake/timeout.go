package awake

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

// maxStretch bounds how many times over a busy machine may extend a time-out, so that a hang ends on any machine.
const maxStretch = 9

// Pressure is a file in which Linux counts the time that some processes have waited for a processor.
type Pressure string

// Machine counts for all processes.
const Machine Pressure = "/proc/pressure/cpu"

// Total is the time so far. It is zero where it is not counted.
func (p Pressure) Total() time.Duration {
	text, _ := os.ReadFile(string(p))
	_, total, _ := strings.Cut(string(text), "total=")
	var microseconds int64
	_, _ = fmt.Sscan(total, &microseconds)
	return time.Duration(microseconds) * time.Microsecond
}

// WithTimeout is [context.WithTimeout], but does not count pauses or the time for which the machine is short of processors.
// When the time is up, [context.Cause] is a [context.DeadlineExceeded].
func WithTimeout(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return Machine.WithTimeout(parent, limit)
}

// WithTimeout is the function of that name, for a wait that depends only on the processes that p counts.
func (p Pressure) WithTimeout(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	last, waited := time.Now(), p.Total()
	go func() {
		var elapsed time.Duration
		for left := limit; left > 0; left = remaining(limit, elapsed, p.Total()-waited) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(min(left, heartbeat)):
			}
			now := time.Now()
			elapsed, last = elapsed+min(now.Sub(last), shortestPause), now
		}
		cancel(timeoutError(limit))
	}()
	return ctx, func() { cancel(nil) }
}

func remaining(limit, elapsed, waited time.Duration) time.Duration {
	return limit + min(max(waited, 0), maxStretch*limit) - elapsed
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return "timed out after " + time.Duration(e).String() }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

// Poll reports whether done came true before the time-out of [WithTimeout], or the end of ctx. It looks a last time after either.
func Poll(ctx context.Context, interval, limit time.Duration, done func() bool) bool {
	if done() {
		return true
	}
	ctx, cancel := WithTimeout(ctx, limit)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return done()
		case <-time.After(interval):
		}
		if done() {
			return true
		}
	}
}
