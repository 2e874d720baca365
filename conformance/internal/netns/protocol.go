// Package netns is the default tier. Each run of a timeline is a sandbox in
// which nodes and pods are network namespaces, the API is embedded, and probes
// use real sockets.
package netns

import (
	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/runner"
)

// Tier is the tier's name in reports.
const Tier = "netns"

// role is the argv[0] by which the executable knows that it is to be a world.
const role = runner.RolePrefix + "world"

// The caller sends a runner.Job. The world sends a message as each step begins,
// and one with the history. The caller judges that and sends a Wanted, to which
// the world answers with the files.
type message struct {
	Step    int              `json:",omitempty"`
	Text    string           `json:",omitempty"`
	History *history.History `json:",omitempty"`
}

// Wanted says which evidence to collect beside the targets' logs.
type Wanted struct {
	// State asks for the targets' state after their first start and now.
	State bool
	// Around asks for the packets near these moments.
	Around []history.Time
}

// Files is evidence by file name.
type Files map[string][]byte

// Observer follows a run from the caller's side.
type Observer struct {
	Step func(index int, text string)
	// Judge is given the history while the world still exists.
	Judge func(*history.History) Wanted
}
