// Package netns is the default tier. Each run of a timeline is a sandbox in
// which nodes and pods are network namespaces, the API is embedded or
// real, and probes use real sockets.
package netns

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
)

// Tier is the tier's name in reports.
const Tier = "netns"

// role is the argv[0] by which the executable knows that it is to be a world.
const role = runner.RolePrefix + "world"

// The caller sends a runner.Job. The world sends a message as each step begins,
// and one with the history. The caller judges that and sends a runner.Wanted, to which
// the world answers with the files.
type message struct {
	Step    int              `json:",omitempty"`
	Text    string           `json:",omitempty"`
	History *history.History `json:",omitempty"`
}
