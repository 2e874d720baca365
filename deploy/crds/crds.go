// Package crds holds the definitions of the project's own custom resources.
//
// It is not a promised API.
package crds

import "embed"

// Files has one manifest for each resource.
//
//go:embed *.yaml
var Files embed.FS
