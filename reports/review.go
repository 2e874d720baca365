package reports

import (
	"slices"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Review says whether an upgrade is safe for a cluster's Services.
type Review struct {
	// Upgrade and Rollback are about the swap of builds, and Afterwards about the new build once it runs everywhere.
	Upgrade    Answer `json:"upgrade"`
	Rollback   Answer `json:"rollback"`
	Afterwards Answer `json:"afterwards"`
	// Causes has each fault once for each origin. Fixed has those of the old build that the new one lacks.
	Causes []Cause `json:"causes"`
	Fixed  []Cause `json:"fixed,omitempty"`
	// Plans are the other ways to upgrade, which are tried if the plain one is not safe.
	Plans []Plan `json:"plans,omitempty"`

	// Services counts the user's, Shapes those that were probed for all, and Loaded those that the target served meanwhile.
	Services int `json:"services"`
	Shapes   int `json:"shapes"`
	Loaded   int `json:"loaded"`
	// Changes names the settings and features that are lost, and Notes what was not tested.
	Changes []string `json:"changes,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// Answer is that to one question of a review.
type Answer struct {
	Safe bool `json:"safe"`
	// Unknown means that nothing was seen to be unsafe, but that some scenario could not be judged.
	Unknown bool `json:"unknown,omitempty"`
}

// Cause is one fault, wherever it showed.
type Cause struct {
	// Rule is the first that it broke, and Basis is Kubernetes if it broke any rule of that.
	Rule      string        `json:"rule"`
	Basis     history.Basis `json:"basis,omitempty"`
	Origin    Origin        `json:"origin"`
	Scenarios []string      `json:"scenarios"`
	// Known names the fault in the track record, and Feature the lost feature, if it is either.
	Known   string           `json:"known,omitempty"`
	Feature timeline.Feature `json:"feature,omitempty"`
	Symptom string           `json:"symptom"`
	// Services are those of the user's that it hits, as NAMESPACE/NAME.
	Services      []string `json:"services,omitempty"`
	OutageSeconds float64  `json:"outageSeconds,omitempty"`
	Recovered     bool     `json:"recovered"`
	// AtAnyRestart means that a plain restart of the old build has it too.
	AtAnyRestart bool `json:"atAnyRestart,omitempty"`
	// Tolerated and Harmless causes make nothing unsafe. A harmless one hits none of the user's Services.
	Tolerated bool `json:"tolerated,omitempty"`
	Harmless  bool `json:"harmless,omitempty"`
}

// Blocks reports whether the cause makes the answer for its origin unsafe.
func (c Cause) Blocks() bool { return c.Origin != OriginExisting && !c.Tolerated && !c.Harmless }

// Plan is another way to make the same upgrade.
type Plan struct {
	Name      string   `json:"name"`
	Upgrade   Answer   `json:"upgrade"`
	Rollback  Answer   `json:"rollback"`
	Scenarios []string `json:"scenarios,omitempty"`
	// Reason says why it could not be tried, or what it failed by.
	Reason string `json:"reason,omitempty"`
}

func (r *Review) exitCode() int {
	answers := []Answer{r.Upgrade, r.Rollback, r.Afterwards}
	switch {
	case slices.ContainsFunc(answers, func(a Answer) bool { return !a.Safe && !a.Unknown }):
		return 1
	case slices.ContainsFunc(answers, func(a Answer) bool { return !a.Safe }):
		return 2
	}
	return 0
}

// excuse makes a known failure of one that does not decide the review, which may be nil.
func (r *Review) excuse(c Change) Change {
	if r == nil || c.Kind != NewFailure || slices.ContainsFunc(r.Causes, func(cause Cause) bool { return cause.Blocks() && slices.Contains(cause.Scenarios, c.New.Scenario) }) {
		return c
	}
	known := *c.New
	known.Reason = "the old build fails it too, or it hits none of the Services"
	if slices.ContainsFunc(r.Plans, func(p Plan) bool { return slices.Contains(p.Scenarios, c.New.Scenario) }) {
		known.Reason = "it tries another plan"
	}
	return Change{Kind: KnownFailure, Old: &known, New: c.New}
}
