// Package reports is the report format, with its renderings, its comparison
// against a baseline, and merging.
package reports

import (
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Schema is the version of the format that this release writes.
const Schema = 1

// Report is the outcome of one run, or of several merged. It is stored as report.json.
type Report struct {
	Schema int `json:"schema"`
	// Generator is set by Write. Only a report.json that has it is ever replaced.
	Generator string `json:"generator,omitempty"`
	// Run is absent from a baseline that was written by hand. In a merged report it sums up the parts.
	Run     *Run     `json:"run,omitempty"`
	Targets []Target `json:"targets,omitempty"`
	// LostFeatures are those that the older of two builds has, and the newer lacks. In a baseline, they are the losses that are accepted.
	LostFeatures []timeline.Feature `json:"lostFeatures,omitempty"`
	// Results are sorted by scenario, tier and target.
	Results []Result `json:"results"`
	// Deselected names the scenarios that exist but that the run's selection left out.
	Deselected []string `json:"deselected,omitempty"`
	// Parts are the runs that a merged report was made from.
	Parts []Part `json:"parts,omitempty"`
	// Review is set by throughline review, and Measurements by throughline measure.
	Review       *Review       `json:"review,omitempty"`
	Measurements []Measurement `json:"measurements,omitempty"`
}

// Part is one of the runs in a merged report, with what it selected.
type Part struct {
	Run        *Run     `json:"run,omitempty"`
	Targets    []string `json:"targets,omitempty"`
	Tiers      []string `json:"tiers,omitempty"`
	Deselected []string `json:"deselected,omitempty"`
}

// Run records where and how a run was made.
type Run struct {
	// Throughline is the version of the testbed.
	Throughline string    `json:"throughline"`
	Kernel      string    `json:"kernel"`
	Started     time.Time `json:"started"`
	Seconds     float64   `json:"seconds"`
	Seed        uint64    `json:"seed"`
	Focus       string    `json:"focus,omitempty"`
	Label       string    `json:"label,omitempty"`
	// API is "real" if etcd and kube-apiserver stood in for the embedded API.
	API string `json:"api,omitempty"`
	// TolerateSeconds is the longest outage that the run accepted.
	TolerateSeconds float64 `json:"tolerateSeconds,omitempty"`
	// Shard is "I/N". Deal is the same for shards that divided the same scenarios in the same way.
	Shard string `json:"shard,omitempty"`
	Deal  string `json:"deal,omitempty"`
	// Only marks a run of given timelines or manifests, which deselects the whole catalog.
	Only bool `json:"only,omitempty"`
	// Partial marks a run that is under way or was interrupted, or a merge that lacks a shard.
	// Unfinished names what an interrupted run did not get to.
	Partial    bool     `json:"partial,omitempty"`
	Unfinished []string `json:"unfinished,omitempty"`
	// Superseded marks a report, as partial too, in whose folder a later run has begun and has not yet finished a scenario.
	Superseded bool `json:"superseded,omitempty"`
}

// Target describes what was tested.
type Target struct {
	// Name is the value of Result.Target. It holds no path and no digest.
	Name string `json:"name"`
	// Builds has one entry, or the old build and the new.
	Builds []Build `json:"builds"`
	// With is the proxy that ran beside a target which has none.
	With *Build `json:"with,omitempty"`
	// Features are those that the builds share.
	Features []timeline.Feature `json:"features,omitempty"`
}

// Build is one version of a target.
type Build struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	// Digest is "sha256:" and the hash of the executable. Image is the ID of the image that it ran in, if any.
	Digest string `json:"digest,omitempty"`
	Image  string `json:"image,omitempty"`
	// Settings are the command line and configuration in effect.
	Settings []string `json:"settings,omitempty"`
}

// Verdict is the judgement of one scenario.
type Verdict string

// The verdicts.
const (
	Pass Verdict = "pass"
	// Fail means that the target broke a promise.
	Fail Verdict = "fail"
	// Unsupported means that the scenario was not run, because the target or tier lacks something.
	Unsupported Verdict = "unsupported"
	// Error means that the testbed could not tell.
	Error Verdict = "error"
)

// Result is one scenario on one target and tier.
type Result struct {
	Scenario   string      `json:"scenario"`
	Target     string      `json:"target"`
	Tier       string      `json:"tier"`
	Verdict    Verdict     `json:"verdict"`
	Seconds    float64     `json:"seconds"`
	Probes     Probes      `json:"probes"`
	Violations []Violation `json:"violations"`
	// Reason explains an unsupported or error verdict. In a baseline, it explains a known failure.
	Reason string `json:"reason,omitempty"`

	Description string `json:"description,omitempty"`
	// Reports names the public bug reports that the scenario comes from.
	Reports []string `json:"reports,omitempty"`
	// Needs lists the features that the scenario needs.
	Needs []timeline.Feature `json:"needs,omitempty"`
	// Lost lists those of them that the newer of two builds lacks.
	Lost []timeline.Feature `json:"lost,omitempty"`
	// Basis is history.Throughline for a scenario that tests nothing which Kubernetes asks for.
	Basis history.Basis `json:"basis,omitempty"`
	// Components says what each component cost, on a tier that measures that.
	Components []Usage `json:"components,omitempty"`
	// Runs and FailedRuns count repeats. The rest of the result describes the worst of them.
	Runs       int `json:"runs,omitempty"`
	FailedRuns int `json:"failedRuns,omitempty"`
	// Waivers lists those that excused something.
	Waivers []Waiver `json:"waivers,omitempty"`
	// Unserved lists the target's API requests that the testbed could not serve.
	Unserved []string `json:"unserved,omitempty"`
	// CustomChecks names the scenario's own checks, which only its Go code can run.
	CustomChecks []string `json:"customChecks,omitempty"`
	// Notes qualify the verdict, such as which parts of a user's Service were invented or ignored.
	Notes []string `json:"notes,omitempty"`
	// Fixed lists, where a run has two builds, the promises that the old one breaks here and the new one keeps.
	Fixed []timeline.Promise `json:"fixed,omitempty"`
	// Mended has the old build's violations of those.
	Mended []Violation `json:"mended,omitempty"`
	// Figures are measurements that are reported but not judged.
	Figures []Figure `json:"figures,omitempty"`
	// Files are the run's saved files, by slash-separated paths from the report's folder.
	Files Files `json:"files,omitzero"`
	// Repeat is a command that runs the scenario again.
	Repeat string `json:"repeat,omitempty"`
}

// Usage is what one component cost in one scenario.
type Usage struct {
	Name string `json:"name"`
	// CPUSeconds adds up all its processes on all nodes, and PeakMemoryBytes is the most that one start had resident.
	CPUSeconds      float64 `json:"cpuSeconds"`
	PeakMemoryBytes int64   `json:"peakMemoryBytes"`
}

// Figure is one measurement. Those of one name and unit are shown side by side,
// across targets and across the scenarios of a group.
type Figure struct {
	Name  string  `json:"name"`
	Unit  string  `json:"unit,omitempty"`
	Value float64 `json:"value"`
}

// Probes counts the requests that the scenario's flows sent, and those that were answered.
type Probes struct {
	Sent     int `json:"sent"`
	Answered int `json:"answered"`
}

// Violation is one rule broken during one step, told by its first case.
type Violation struct {
	Promise timeline.Promise `json:"promise"`
	// Rule is the ID of the rule, and Basis says who asks for it. Component is the one that is blamed.
	Rule      string        `json:"rule,omitempty"`
	Basis     history.Basis `json:"basis,omitempty"`
	Component string        `json:"component,omitempty"`
	// Vital means that the component was not at work, so that the rest of the scenario may not have been judged.
	Vital   bool   `json:"vital,omitempty"`
	Message string `json:"message"`
	// Seconds is the time of the first case, from the start of the scenario.
	Seconds float64 `json:"seconds,omitempty"`
	// Step is the last one that began before it.
	Step *Step `json:"step,omitempty"`
	// Flow and Packet are set if the violation was seen in traffic.
	Flow   string  `json:"flow,omitempty"`
	Packet *Packet `json:"packet,omitempty"`
	// Flows and Count are the numbers of flows and probes that broke the promise during the step.
	Flows int `json:"flows,omitempty"`
	Count int `json:"count,omitempty"`
	// Origin is set where a run swaps two builds.
	Origin Origin `json:"origin,omitempty"`

	// OutageSeconds is the longest time for which one of its flows suffered. Outside traffic, it is the rest of the step.
	// It is zero only where it was not recorded, as in a baseline that was written by hand.
	OutageSeconds float64 `json:"outageSeconds,omitempty"`
	// Recovered means that every flow's outage ended by itself, before the next step began.
	Recovered bool `json:"recovered"`
	// Tolerated means that it ended within the time that the run accepted, and so fails nothing.
	Tolerated bool      `json:"tolerated,omitempty"`
	Affected  *Affected `json:"affected,omitempty"`
	// Known names the fault of the track record that it matches, by its upstream report if there is one.
	Known string `json:"known,omitempty"`
}

// Affected is all the traffic that a violation hit.
type Affected struct {
	Flows []Outage `json:"flows"`
}

// Outage is what one flow suffered. It may have begun in an earlier step.
type Outage struct {
	Flow string `json:"flow"`
	// Outcome is that of its first bad probe.
	Outcome      string  `json:"outcome,omitempty"`
	StartSeconds float64 `json:"startSeconds"`
	Seconds      float64 `json:"seconds"`
	Recovered    bool    `json:"recovered"`
}

// Origin tells which part of a swap of builds a failure belongs to.
type Origin string

// The origins.
const (
	OriginUpgrade  Origin = "upgrade"
	OriginRollback Origin = "rollback"
	// OriginExisting was already there on the old build.
	OriginExisting Origin = "existing"
	// OriginAfterwards, in a review, is a fault of the new build that needs no swap.
	OriginAfterwards Origin = "afterwards"
)

// Step locates a step of a scenario. Step 0 is the target's first start.
type Step struct {
	Index  int    `json:"index"`
	Text   string `json:"text"`
	Source string `json:"source,omitempty"`
}

// Packet is the first bad probe of a violation.
type Packet struct {
	Seq      int               `json:"seq"`
	Protocol timeline.Protocol `json:"protocol"`
	From     string            `json:"from"`
	To       string            `json:"to"`
	// Outcome is answered, refused, reset, lost or pending.
	Outcome string `json:"outcome"`
	// Reached is the pod that it arrived at, with the address, if any.
	Reached string `json:"reached,omitempty"`
}

// Waiver is a waiver of the scenario that excused at least one probe.
type Waiver struct {
	Step    Step             `json:"step"`
	Promise timeline.Promise `json:"promise"`
	// Unless is the feature whose lack allowed it. It is empty for damage that the scenario did.
	Unless timeline.Feature `json:"unless,omitempty"`
	Count  int              `json:"count"`
}

// Files are what a scenario's run left beside the report.
type Files struct {
	Timeline string `json:"timeline,omitempty"`
	History  string `json:"history,omitempty"`
	// Evidence lists the target's logs and, for a failure, its state and a packet capture.
	Evidence []string `json:"evidence,omitempty"`
}
