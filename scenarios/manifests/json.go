package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"
)

// JSON has a reader of its own because the YAML parser refuses some of it:
// values with nothing between them, as jq writes them, and escaped surrogates.

const jsonSpace = " \t\n"

func looksLikeJSON(text []byte) bool {
	text = bytes.TrimLeft(text, jsonSpace)
	inside := bytes.TrimLeft(text, "[{}]"+jsonSpace)
	// Text that opens with a // or /* comment was meant as JSON too.
	return bytes.HasPrefix(inside, []byte("/")) || len(inside) < len(text) && (len(inside) == 0 || inside[0] == '"')
}

// checkJSON returns the first syntax error in a stream of JSON values.
func checkJSON(text []byte) error {
	if json.Valid(text) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var syntax *json.SyntaxError
		place := cursor{text: text, line: 1}
		switch err := decoder.Decode(new(json.RawMessage)); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return faultAt(place.nodeAt(int(syntax.Offset)-1), "not valid JSON: %v", err)
		case err != nil:
			return faultAt(place.nodeAt(len(bytes.TrimRight(text, jsonSpace))), "not valid JSON: the file ends in the middle of a value")
		}
	}
}

// cursor turns rising offsets into lines and columns.
type cursor struct {
	text                    []byte
	offset, line, lineStart int
}

func (c *cursor) nodeAt(offset int) *yaml.Node {
	for ; c.offset < min(offset, len(c.text)); c.offset++ {
		if c.text[c.offset] == '\n' {
			c.line, c.lineStart = c.line+1, c.offset+1
		}
	}
	return &yaml.Node{Line: c.line, Column: c.offset - c.lineStart + 1}
}

// jsonDocuments yields the values of valid JSON text as the YAML parser would.
func jsonDocuments(text []byte, maxDepth int) iter.Seq2[*yaml.Node, error] {
	return func(yield func(*yaml.Node, error) bool) {
		r := jsonReader{Decoder: json.NewDecoder(bytes.NewReader(text)), place: cursor{text: text, line: 1}, maxDepth: maxDepth}
		r.UseNumber()
		for r.More() {
			if root, err := r.value(1); !yield(root, err) || err != nil {
				return
			}
		}
	}
}

type jsonReader struct {
	*json.Decoder
	place    cursor
	maxDepth int
}

func (r *jsonReader) value(depth int) (*yaml.Node, error) {
	text := r.place.text
	n := r.place.nodeAt(len(text) - len(bytes.TrimLeft(text[r.InputOffset():], ",:"+jsonSpace)))
	if depth > r.maxDepth {
		return nil, tooDeep(n, r.maxDepth)
	}
	token, err := r.Token()
	if err != nil {
		return nil, faultAt(n, "not valid JSON: %v", err)
	}
	n.Kind = yaml.ScalarNode
	switch token := token.(type) {
	case nil:
		n.Tag = nullTag
	case string:
		n.Value, n.Tag, n.Style = token, "!!str", yaml.DoubleQuotedStyle
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.More() {
			child, err := r.value(depth + 1)
			if err != nil {
				return nil, err
			}
			n.Content = append(n.Content, child)
		}
		_, err = r.Token()
	default:
		n.Value = fmt.Sprint(token)
	}
	return n, err
}
