// Package deploy holds the manifests by which a cluster runs the native agent and the controllers.
//
// It is not a promised API.
package deploy

import "embed"

// Files has a manifest for each part, with the account and the role that it needs.
//
//go:embed *.yaml
var Files embed.FS
