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
	mu         sync.Mutex
	head, tail []byte
	omitted    int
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
	return len(p), nil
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
