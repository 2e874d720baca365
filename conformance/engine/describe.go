package engine

import (
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Tier names the tier on which cases run.
func (e *Engine) Tier() string { return e.options.tier() }

// Features lists those that the target's builds share.
func (e *Engine) Features() []timeline.Feature { return slices.Clone(e.plan.Features) }
