// Package subset has the scenarios in which a cloud's load balancer stands in
// front of a changing subset of the nodes. It exports nothing: they are found
// through the catalog.
//
// A Service of an external balancer has three members for each zone, or one for
// each pod if that is more, so a handful of nodes is enough to go over its limit.
package subset

import (
	"time"

	"github.com/throughline/throughline/scenarios"
)

const (
	// shortDrain runs out within a scenario, and longDrain never does.
	shortDrain = 300 * time.Millisecond
	longDrain  = time.Hour
)

// many holds enough flows of each kind that nearly every member has some.
var many = scenarios.Count(8)
