package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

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

// hint recognises the usual reasons for a fault, on its line or the one before.
// It quotes neither, since manifests may hold secrets.
func hint(text []byte, err error) string {
	var f *fault
	if !errors.As(err, &f) {
		return ""
	}
	lines := firstLines(text, f.line)[len(firstLines(text, f.line-2)):]
	switch line := bytes.TrimLeft(firstLines(text, f.line)[len(firstLines(text, f.line-1)):], " "); {
	case bytes.Contains(lines, []byte("{{")):
		return " (if this is a chart's template, render it with helm template first)"
	case bytes.Contains(lines, []byte("\u00a0")):
		return " (there is a no-break space here: replace it with a plain one)"
	case bytes.HasPrefix(line, []byte("```")):
		return " (remove the Markdown fence)"
	case bytes.HasPrefix(line, []byte("\t")) && strings.HasPrefix(f.cause, notYAML):
		return " (YAML is indented with spaces, not tabs)"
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
