package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits of a YAML file that configures something. They leave room for CustomResourceDefinitions.
const (
	maxYAMLSize    = 8 << 20
	maxYAMLEntries = 200_000
	maxYAMLAliased = 100_000
	maxYAMLDepth   = 200
	// maxYAMLKeys bounds one mapping, since the decoder compares each of its keys with every other.
	maxYAMLKeys = 5_000
)

// ReadYAML returns the text of a YAML file that has passed [CheckYAML].
func ReadYAML(path string) ([]byte, error) {
	text, err := Limit{Size: maxYAMLSize}.Read(path)
	if err != nil {
		return nil, err
	}
	if err := CheckYAML(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// CheckYAML refuses a stream of documents that is not YAML, repeats a key, or would be costly to decode.
func CheckYAML(text []byte) error {
	entries := Entries{Limit: maxYAMLEntries}
	if err := entries.Count(text); err != nil {
		return err
	}
	expansion := Expansion{Aliased: maxYAMLAliased, Depth: maxYAMLDepth}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		at, err := expansion.Walk(&document)
		if err == nil {
			at, err = checkKeys(&document)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", at.Line, err)
		}
	}
}

func checkKeys(n *yaml.Node) (at *yaml.Node, err error) {
	if n.Kind == yaml.MappingNode {
		if len(n.Content) > 2*maxYAMLKeys {
			return n, fmt.Errorf("a mapping has more than the limit of %d keys", maxYAMLKeys)
		}
		lines := map[string]int{}
		for i := 0; i < len(n.Content); i += 2 {
			key := n.Content[i]
			if first, repeated := lines[key.Value]; repeated {
				return key, fmt.Errorf("the key %.80q is already on line %d", key.Value, first)
			}
			lines[key.Value] = key.Line
		}
	}
	for _, child := range n.Content {
		if at, err := checkKeys(child); err != nil {
			return at, err
		}
	}
	return nil, nil
}

// Entries bounds the fields, list items and documents that parsing YAML or JSON would make,
// by the punctuation that each of them needs.
type Entries struct {
	Limit                int
	keys, inline, dashes int
}

// Count adds the next piece of the text.
func (e *Entries) Count(piece []byte) error {
	count := func(marks ...string) (n int) {
		for _, mark := range marks {
			n += bytes.Count(piece, []byte(mark))
		}
		return n
	}
	e.keys += count(":", "?")
	e.inline += count(",", "[", "{")
	e.dashes += count("- ", "-\t", "-\n", "-\r")
	// An entry between brackets may have both a colon and a comma, and must not count twice.
	if max(e.keys, e.inline)+e.dashes > e.Limit {
		return fmt.Errorf("more than the limit of %d fields and list items in one file", e.Limit)
	}
	return nil
}

// Expansion bounds YAML documents as their aliases would expand them.
type Expansion struct {
	// Aliased bounds the values that aliases add to all documents together, and Depth the nesting.
	Aliased, Depth int
	added          int
}

// Walk stops at the first limit, and returns the node at fault. An alias that contains itself ends at the limit of depth.
func (e *Expansion) Walk(root *yaml.Node) (at *yaml.Node, err error) { return e.walk(root, nil, 1) }

// walk checks n, which was reached by way of alias if that is not nil.
func (e *Expansion) walk(n, alias *yaml.Node, depth int) (at *yaml.Node, err error) {
	if alias != nil {
		e.added += 1 + len(n.Value)/64 // long text takes as long to read as many values do
	}
	switch {
	case alias != nil && e.added > e.Aliased:
		return alias, fmt.Errorf("aliases expand to more than the limit of %d values", e.Aliased)
	case alias != nil && depth > e.Depth:
		return alias, fmt.Errorf("the alias *%.40s contains itself, or nests deeper than the limit of %d levels", alias.Value, e.Depth)
	case depth > e.Depth:
		return n, fmt.Errorf("nested deeper than the limit of %d levels", e.Depth)
	case n.Kind == yaml.AliasNode && alias == nil:
		return e.walk(n.Alias, n, depth)
	case n.Kind == yaml.AliasNode:
		return e.walk(n.Alias, alias, depth)
	}
	for _, child := range n.Content {
		if at, err := e.walk(child, alias, depth+1); err != nil {
			return at, err
		}
	}
	return nil, nil
}
