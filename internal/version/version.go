// Package version tells which Throughline this is.
package version

import "runtime/debug"

const module = "github.com/throughline/throughline"

// release is set by the linker in a release archive's binary.
var release string

// String returns the release, or else the version that Go recorded for the module.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
