package manifests

import (
	"bytes"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// fault is a mistake at a place in a file.
type fault struct {
	// column is 0 if it is not known.
	line, column int
	// near means that the mistake may be a few lines earlier.
	near  bool
	cause string
}

func faultAt(n *yaml.Node, format string, args ...any) *fault {
	return &fault{line: n.Line, column: n.Column, cause: fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string {
	switch {
	case f.near:
		return fmt.Sprintf("near line %d: %s", f.line, f.cause)
	case f.column == 0:
		return fmt.Sprintf("line %d: %s", f.line, f.cause)
	}
	return fmt.Sprintf("line %d, column %d: %s", f.line, f.column, f.cause)
}

// templateHint recognises a fault in a chart that was never rendered.
func templateHint(text []byte, err error) string {
	var f *fault
	if errors.As(err, &f) && bytes.Contains(firstLines(text, f.line)[len(firstLines(text, f.line-2)):], []byte("{{")) {
		return " (if this is a chart's template, render it with helm template first)"
	}
	return ""
}

func firstLines(text []byte, n int) []byte {
	end := 0
	for line := range bytes.Lines(text) {
		if n--; n < 0 {
			break
		}
		end += len(line)
	}
	return text[:end]
}
