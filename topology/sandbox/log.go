package sandbox

import (
	"fmt"
	"strings"
	"sync"
)

// logHalf bounds each of the two ends that a Log keeps.
const logHalf = 1 << 20

// Log keeps the beginning and the end of what is written to it. It is safe for concurrent use.
type Log struct {
	// Copy, if set, is given what is written, in order. It runs on a goroutine of its own, so that
	// it holds up no writer, and misses what is written while it is more than a MiB behind.
	Copy func([]byte)

	mu         sync.Mutex
	head, tail []byte
	omitted    int
	uncopied   []byte
	copying    bool
}

// Write never fails.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := min(len(p), logHalf-len(l.head))
	l.head, l.tail = append(l.head, p[:n]...), append(l.tail, p[n:]...)
	if len(l.tail) > 2*logHalf {
		l.omitted += len(l.tail) - logHalf
		l.tail = append(l.tail[:0], l.tail[len(l.tail)-logHalf:]...)
	}
	if l.Copy != nil && len(l.uncopied) < logHalf {
		l.uncopied = append(l.uncopied, p...)
		if !l.copying {
			l.copying = true
			go l.copy()
		}
	}
	return len(p), nil
}

func (l *Log) copy() {
	for {
		l.mu.Lock()
		text := l.uncopied
		l.uncopied, l.copying = nil, len(text) > 0
		l.mu.Unlock()
		if len(text) == 0 {
			return
		}
		l.Copy(text)
	}
}

// String returns all that was kept.
func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.omitted > 0 {
		return fmt.Sprintf("%s\n[%d bytes omitted]\n%s", l.head, l.omitted, l.tail)
	}
	return string(l.head) + string(l.tail)
}

// Head returns up to n bytes from the beginning, without space around them.
func (l *Log) Head(n int) string {
	text := strings.TrimSpace(l.String())
	return strings.ToValidUTF8(text[:min(n, len(text))], "")
}

// Tail returns up to n bytes from the end, without space around them.
func (l *Log) Tail(n int) string {
	text := strings.TrimSpace(l.String())
	return strings.ToValidUTF8(text[max(len(text)-n, 0):], "")
}
