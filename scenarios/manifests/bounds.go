package manifests

import (
	"bytes"

	"go.yaml.in/yaml/v3"
)

// countEntries bounds the fields and list items that parsing text would make,
// by the punctuation that each of them needs.
func countEntries(text []byte) int {
	count := func(marks ...string) (n int) {
		for _, mark := range marks {
			n += bytes.Count(text, []byte(mark))
		}
		return n
	}
	// An entry between brackets may have both a colon and a comma, and must not count twice.
	return max(count(":", "?"), count(",", "[", "{")) + count("- ", "-\t", "-\n")
}

func tooDeep(n *yaml.Node, limit int) error {
	return faultAt(n, "nested deeper than the limit of %d levels", limit)
}

// checkBounds walks a document as its aliases would expand it, and stops at the
// first limit. An alias that contains itself ends at the limit of depth.
func (l *loader) checkBounds(root *yaml.Node) error { return l.walk(root, nil, 1) }

// walk checks n, which was reached by way of alias if that is not nil.
func (l *loader) walk(n, alias *yaml.Node, depth int) error {
	if alias != nil {
		// Long text takes as long to read as many values do.
		if l.aliased += 1 + len(n.Value)/64; l.aliased > l.limits.aliased {
			return faultAt(alias, "aliases expand to more than the limit of %d values", l.limits.aliased)
		}
	}
	switch {
	case depth > l.limits.depth && alias != nil:
		return faultAt(alias, "the alias *%.40s contains itself, or nests deeper than the limit of %d levels", alias.Value, l.limits.depth)
	case depth > l.limits.depth:
		return tooDeep(n, l.limits.depth)
	case n.Kind == yaml.AliasNode && alias == nil:
		return l.walk(n.Alias, n, depth)
	case n.Kind == yaml.AliasNode:
		return l.walk(n.Alias, alias, depth)
	}
	for _, child := range n.Content {
		if err := l.walk(child, alias, depth+1); err != nil {
			return err
		}
	}
	return nil
}
