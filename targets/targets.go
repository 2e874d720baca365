// Package targets holds a target file for each outside implementation that the command knows by name.
//
// It is part of the testbed's machinery and is not a promised API.
package targets

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the implementations.
func Names() []string {
	names, _ := fs.Glob(files, "*.yaml") // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".yaml")
	}
	return names
}

// File returns the target file of one.
func File(name string) ([]byte, error) { return files.ReadFile(name + ".yaml") }
