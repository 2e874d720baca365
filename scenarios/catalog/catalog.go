// Package catalog is the scenarios that come with Throughline.
package catalog

import (
	"slices"
	"sync"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"

	// Each group registers its scenarios.
	_ "github.com/throughline/throughline/scenarios/capacity"
	_ "github.com/throughline/throughline/scenarios/connection"
	_ "github.com/throughline/throughline/scenarios/gateway"
	_ "github.com/throughline/throughline/scenarios/members"
	_ "github.com/throughline/throughline/scenarios/node"
	_ "github.com/throughline/throughline/scenarios/packet"
	_ "github.com/throughline/throughline/scenarios/policy"
	_ "github.com/throughline/throughline/scenarios/protocol"
	_ "github.com/throughline/throughline/scenarios/restart"
	_ "github.com/throughline/throughline/scenarios/service"
	_ "github.com/throughline/throughline/scenarios/slices"
	_ "github.com/throughline/throughline/scenarios/subset"
	_ "github.com/throughline/throughline/scenarios/udp"
	_ "github.com/throughline/throughline/scenarios/upgrade"
)

//go:generate go run ./internal/document ../../docs/catalog.md
//go:generate go run ./internal/upstream ../../docs/upstream-tests.md

// All returns every scenario, sorted by name.
func All() []*scenarios.Scenario { return slices.Clone(all()) }

// Has reports whether the scenario is the catalog's own, and no namesake.
func Has(scenario *scenarios.Scenario) bool { return slices.Contains(all(), scenario) }

var all = sync.OnceValue(kit.All)
