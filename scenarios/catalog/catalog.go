// Package catalog is the scenarios that come with Throughline.
package catalog

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"

	// Each group registers its scenarios.
	_ "github.com/throughline/throughline/scenarios/capacity"
	_ "github.com/throughline/throughline/scenarios/packet"
	_ "github.com/throughline/throughline/scenarios/protocol"
	_ "github.com/throughline/throughline/scenarios/restart"
	_ "github.com/throughline/throughline/scenarios/service"
	_ "github.com/throughline/throughline/scenarios/slices"
	_ "github.com/throughline/throughline/scenarios/subset"
	_ "github.com/throughline/throughline/scenarios/udp"
	_ "github.com/throughline/throughline/scenarios/upgrade"
)

// All returns every scenario, sorted by name.
func All() []*scenarios.Scenario { return kit.All() }
