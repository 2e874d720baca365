package manifests

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/throughline/throughline/internal/files"
)

// nextFile returns the limit for one more file, which counts towards the bytes of all.
func (l *loader) nextFile() files.Limit {
	entries := files.Entries{Limit: l.limits.entries}
	return files.Limit{Size: files.MaxSize, Check: func(piece []byte) error {
		l.bytes += len(piece)
		if l.bytes > l.limits.bytes {
			return fmt.Errorf("with this file the manifests are larger than the limit of %d MiB", l.limits.bytes>>20)
		}
		if err := entries.Count(piece); err != nil {
			return fmt.Errorf("%w: save each namespace to a file of its own", err)
		}
		return nil
	}}
}

func tooDeep(n *yaml.Node, limit int) error {
	return faultAt(n, "nested deeper than the limit of %d levels", limit)
}

func (l *loader) checkExpansion(root *yaml.Node) error {
	if at, err := l.expansion.Walk(root); err != nil {
		return faultAt(at, "%v", err)
	}
	return nil
}
