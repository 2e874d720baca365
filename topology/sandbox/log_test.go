package sandbox

import (
	"fmt"
	"strings"
	"testing"
)

func TestACopyOfALogIsInOrderAndHoldsUpNoWriter(t *testing.T) {
	pieces := make(chan []byte)
	log := &Log{Copy: func(p []byte) { pieces <- p }}
	for range 2 {
		var written, copied strings.Builder
		for i := range 1000 {
			_, _ = fmt.Fprintln(log, i)
			fmt.Fprintln(&written, i)
		}
		for copied.Len() < written.Len() {
			copied.Write(<-pieces)
		}
		if copied.String() != written.String() {
			t.Errorf("got %q", &copied)
		}
	}
}
