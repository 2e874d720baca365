package manifests

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// tidy undoes what editors and shells do to text: other line ends, the
// byte-order marks of files that were joined, and comments in a legacy encoding.
// Names are ASCII, so a replaced byte cannot change one without an error.
func tidy(text []byte) []byte {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	for _, lineEnd := range []string{"\r\n", "\r", "\n\uFEFF"} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	return text
}

// documents yields the root of each document in a stream of JSON values or of YAML.
func documents(text []byte, maxDepth int) iter.Seq2[*yaml.Node, error] {
	if !looksLikeJSON(text) {
		return yamlDocuments(text)
	}
	err := checkJSON(text)
	switch {
	case err == nil:
		return jsonDocuments(text, maxDepth)
	case yamlError(text) == nil: // JSON with "---" between its values, for one
		return yamlDocuments(text)
	}
	return func(yield func(*yaml.Node, error) bool) { yield(nil, err) }
}

func yamlDocuments(text []byte) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		lines := &lineReader{rest: text}
		decoder := yaml.NewDecoder(lines)
		for {
			var document yaml.Node
			switch err := decoder.Decode(&document); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, locateYAML(text[:len(text)-len(lines.rest)], err))
				return
			case len(document.Content) > 0 && !yield(document.Content[0], nil):
				return
			}
		}
	}
}

// lineReader hands out a line at a time, so that what is left shows how far a parser came.
type lineReader struct{ rest []byte }

func (r *lineReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, firstLines(r.rest[:min(len(p), len(r.rest))], 1))
	r.rest = r.rest[n:]
	return n, nil
}

func yamlError(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		if err := decoder.Decode(new(yaml.Node)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

const notYAML = "not valid YAML: "

// maxSearched is the most text that locateYAML parses over and over.
const maxSearched = 1 << 20

// locateYAML finds the line of a syntax error in the text that was read up to
// it. The parser names no line, or the start of the enclosing block, which in a
// List is far away. The line at fault ends the shortest text with the same error.
func locateYAML(read []byte, err error) *fault {
	cause, named := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		number, after, _ := strings.Cut(rest, ": ")
		named, _ = strconv.Atoi(number)
		cause = after
	}
	last := bytes.Count(bytes.TrimSuffix(read, []byte("\n")), []byte("\n")) + 1
	f := &fault{line: last, cause: notYAML + cause}
	switch {
	case len(read) <= maxSearched:
		f.line = 1 + sort.Search(last-1, func(i int) bool {
			again := yamlError(firstLines(read, i+1))
			return again != nil && again.Error() == err.Error()
		})
	case named > 0 && strings.Contains(cause, "end of stream"): // a quote that is never closed
		f.line = named
	default:
		f.near = true
	}
	return f
}

// podLog is a container's log, as kubectl cluster-info dump puts it between the objects.
var podLog = regexp.MustCompile(`(?ms)^==== START logs for .*?==== END logs for [^\n]*====$|^Cluster info dumped to [^\n]*$`)

// withoutLogs keeps the numbers of the other lines.
func withoutLogs(text []byte) []byte {
	if !bytes.Contains(text, []byte("==== START logs for ")) && !bytes.Contains(text, []byte("\nCluster info dumped to ")) {
		return text
	}
	return podLog.ReplaceAllFunc(text, func(log []byte) []byte { return bytes.Repeat([]byte("\n"), bytes.Count(log, []byte("\n"))) })
}
