package runner

import "github.com/throughline/throughline/scenarios/timeline"

func (r *run) policySetup() []timeline.Action { return nil }
func (r *run) policyCanary() error            { return nil }
