// Package host reads and prepares the network namespace that the agent runs in.
package host

import "errors"

// ErrChanging means that a survey met a change halfway. Watch reports that change.
var ErrChanging = errors.New("the node's network is changing")
