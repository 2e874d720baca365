package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/throughline/throughline/scenarios/timeline"
)

// mutant is a deliberately broken build of our own software. It imitates a kind of fault, and is not that fault.
type mutant struct {
	name string
	// imitates says what goes wrong, after the public report of that kind if there is one.
	imitates string
	// scenario is of the catalog. The original must pass it, and the mutant must break the promise.
	scenario string
	promise  timeline.Promise
	// tier is empty if any that can run the scenario shows the fault.
	tier  string
	edits []edit
}

// edit replaces text that occurs exactly once in a file, which is Go or BPF source and is named from the module's root.
type edit struct{ file, old, new string }

var mutants []mutant

// register adds a file's group of mutants.
func register(group ...mutant) {
	mutants = append(mutants, group...)
	slices.SortFunc(mutants, func(a, b mutant) int { return strings.Compare(a.name, b.name) })
}

// apply returns the changed files' contents, by name.
func (m mutant) apply(root string) (map[string]string, error) {
	changed := map[string]string{}
	for _, e := range m.edits {
		text, read := changed[e.file]
		if !read {
			data, err := os.ReadFile(filepath.Join(root, filepath.FromSlash(e.file)))
			if err != nil {
				return nil, fmt.Errorf("the mutant %s: %w", m.name, err)
			}
			text = string(data)
		}
		if n := strings.Count(text, e.old); n != 1 {
			return nil, fmt.Errorf("the mutant %s in tools/mutants no longer applies: %s has %q %d times, not once", m.name, e.file, e.old, n)
		}
		changed[e.file] = strings.Replace(text, e.old, e.new, 1)
	}
	return changed, nil
}
