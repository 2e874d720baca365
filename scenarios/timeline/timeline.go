// Package timeline is a scenario as plain data: a topology, traffic and ordered
// steps. A timeline names everything symbolically and the tier assigns the
// addresses, so one timeline can be saved, replayed and run on any tier.
package timeline

import (
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"github.com/throughline/throughline/internal/files"
)

// Version is the version of the format that this release writes.
const Version = 1

var format = files.Format{Name: "timeline", Field: "version", Version: Version, Strict: true}

// Timeline is one scenario.
type Timeline struct {
	Version int `json:"version"`
	// Name is GROUP/name.
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Labels      []string `json:"labels,omitempty"`
	// Reports names the public bug reports that the scenario comes from.
	Reports []string `json:"reports,omitempty"`
	// Requires lists features beyond those that Needs derives from the steps.
	Requires []Feature `json:"requires,omitempty"`
	// Build pins the native build that the nodes start with, such as "native:v1".
	Build string `json:"build,omitempty"`
	// Deadline is how long a change may take to come into effect. Zero leaves it to the target.
	Deadline Duration `json:"deadline,omitempty"`

	// Nodes, outside hosts and pods share one space of names.
	Nodes   []string  `json:"nodes"`
	Outside []Outside `json:"outside,omitempty"`
	Cloud   *Cloud    `json:"cloud,omitempty"`
	// Controllers run beside the target on the nodes.
	Controllers []Controller `json:"controllers,omitempty"`
	// Setup makes the cluster that the target finds when it first starts.
	Setup []Action `json:"setup,omitempty"`
	Steps []Step   `json:"steps"`
}

// Outside is a host beyond the cluster. It reaches the nodes directly, and
// every other address by way of the node Via or, without one, of the cloud's balancer.
type Outside struct {
	Name string `json:"name"`
	Via  string `json:"via,omitempty"`
}

// Step is a list of actions done back to back. The next step starts once
// traffic shows their effect.
type Step struct {
	Text string `json:"text"`
	// Source is the file and line that wrote the step.
	Source  string   `json:"source,omitempty"`
	Do      []Action `json:"do"`
	Waivers []Waiver `json:"waivers,omitempty"`
}

// Waiver excuses named flows during one step. It has one of two forms.
type Waiver struct {
	Flows []string `json:"flows"`
	// Must marks damage that the step itself does. The flows may fail, and if
	// none of them does, the scenario has not tested what it claims to.
	Must bool `json:"must,omitempty"`
	// Promise is waived on targets that lack the feature Unless.
	Promise Promise `json:"promise,omitempty"`
	Unless  Feature `json:"unless,omitempty"`
}

// Load reads and validates a saved timeline.
func Load(path string) (*Timeline, error) {
	var t Timeline
	if err := format.Load(path, &t); err != nil {
		return nil, err
	}
	if err := t.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &t, nil
}

// Save writes the timeline as [Load] reads it.
func (t *Timeline) Save(path string) error { return files.WriteJSON(path, t) }

// Actions yields the setup's actions, then every step's.
func (t *Timeline) Actions() iter.Seq[Action] {
	return func(yield func(Action) bool) {
		for _, step := range append([]Step{{Do: t.Setup}}, t.Steps...) {
			for _, a := range step.Do {
				if !yield(a) {
					return
				}
			}
		}
	}
}

// Swaps reports whether any step upgrades or downgrades a node.
func (t *Timeline) Swaps() bool {
	for a := range t.Actions() {
		if a.Start != nil && (a.Start.Build == From || a.Start.Build == To) {
			return true
		}
	}
	return false
}

// StartIn returns a start of the target that a step makes, or nil. Steps count from 1, as in a report.
func (t *Timeline) StartIn(step int) *Start {
	if step < 1 || step > len(t.Steps) {
		return nil
	}
	for _, a := range t.Steps[step-1].Do {
		if a.Start != nil {
			return a.Start
		}
	}
	return nil
}

// Duration is a time.Duration that is written as text, such as "1.5s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.String()) }

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		if parsed, err := time.ParseDuration(text); err == nil && parsed >= 0 {
			*d = Duration(parsed)
			return nil
		}
	}
	return fmt.Errorf(`%.40s is not a duration such as "500ms" or "2s"`, data)
}
