// Package history is the record of one run of one timeline: its steps, the API
// objects as they really were, and the outcome of every probe, on one clock.
// Checks read nothing else, so a saved history can be judged again.
package history

import (
	"encoding/json"
	"math"
	"net/netip"
	"sort"
	"time"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Version is the version of the format that this release writes.
const Version = 1

var format = files.Format{Name: "history", Field: "version", Version: Version, Recording: true}

// Time is a moment of a run, as the time since it began. It is stored in nanoseconds.
type Time = time.Duration

// Never is the end of what has not ended.
const Never Time = math.MaxInt64

// History is one run.
type History struct {
	Version  int               `json:"version"`
	Timeline timeline.Timeline `json:"timeline"`
	// Features are those that the target declared.
	Features []timeline.Feature `json:"features,omitempty"`
	// Components are those of every build that the run could start. Histories of the first release list none.
	Components []Component `json:"components,omitempty"`
	// Began is the wall-clock time at which the run's clock read zero.
	Began time.Time `json:"began"`

	Hosts []Host `json:"hosts"`
	// Steps begins with the target's first start. Step i is the timeline's step i-1.
	Steps       []Step       `json:"steps"`
	Objects     []Object     `json:"objects"`
	Faults      []Fault      `json:"faults,omitempty"`
	Processes   []Process    `json:"processes"`
	Flows       []Flow       `json:"flows"`
	Canaries    []Canary     `json:"canaries,omitempty"`
	Inspections []Inspection `json:"inspections,omitempty"`
	Censuses    []Census     `json:"censuses,omitempty"`
	Cloud       *Cloud       `json:"cloud,omitempty"`
	// PendingPods are those whose network plugins had not succeeded by the deadline.
	PendingPods []PendingPod `json:"pendingPods,omitempty"`

	// Unserved lists the target's API requests that the testbed could not serve.
	Unserved []string `json:"unserved,omitempty"`
	// Drops lists packets that the testbed itself dropped. With any, a loss proves nothing.
	Drops []string `json:"drops,omitempty"`
	// Pauses are in order of time. No deadline runs during one.
	Pauses []Pause `json:"pauses,omitempty"`
	// Error says why the testbed could not finish the run.
	Error string `json:"error,omitempty"`
}

// Load reads a saved history, compressed or not.
func Load(path string) (*History, error) {
	var h History
	if err := format.Load(path, &h); err != nil {
		return nil, err
	}
	return &h, nil
}

// Save writes the history, compressed if path ends in ".gz". It writes nothing that [Load] would refuse for its size.
func (h *History) Save(path string) error { return format.Save(path, h) }

// StepAt returns the index of the last step that began no later than t, or 0.
func (h *History) StepAt(t Time) int {
	return max(sort.Search(len(h.Steps), func(i int) bool { return h.Steps[i].Start > t })-1, 0)
}

// HostKind tells what a host is.
type HostKind string

// The kinds of host.
const (
	Node    HostKind = "node"
	Pod     HostKind = "pod"
	Outside HostKind = "outside"
)

// Host is a node, a pod or an outside host, with the addresses that it was given.
type Host struct {
	Name string   `json:"name"`
	Kind HostKind `json:"kind"`
	// Node is the node itself, a pod's node, or the node by which an outside host is routed.
	Node string `json:"node"`
	// Addrs has one address for each family, and Secondary a node's further ones.
	Addrs     []netip.Addr `json:"addrs"`
	Secondary []netip.Addr `json:"secondary,omitempty"`
}

// Step is a step as it happened. It ends when its effect has been seen, or given up on.
type Step struct {
	Text   string `json:"text"`
	Source string `json:"source,omitempty"`
	Start  Time   `json:"start"`
	// Applied is when the step's last action was done.
	Applied Time `json:"applied"`
	// StatusDue is when the Gateway API's objects and NetworkServices had to have their
	// status. It is zero if there are none, or if a controller or every node was down or disconnected.
	StatusDue Time `json:"statusDue,omitempty"`
	End       Time `json:"end"`
}

// Object is one version of an API object. No client saw it before At.
type Object struct {
	timeline.ObjectRef
	At      Time            `json:"at"`
	Deleted bool            `json:"deleted,omitempty"`
	Body    json.RawMessage `json:"body,omitempty"`
}

// FaultKind tells what the scenario did to a host.
type FaultKind string

// The kinds of fault.
const (
	// Stopped, Disconnected and Partitioned are faults of nodes: the target does not run,
	// does not get some API changes, or the node has no network.
	Stopped      FaultKind = "stopped"
	Disconnected FaultKind = "deaf"
	Partitioned  FaultKind = "partitioned"
	// Wiped means that a node has lost its rules, and Congested that it has no room for a new conntrack entry.
	Wiped     FaultKind = "wiped"
	Congested FaultKind = "congested"
	// Closed and Dead are faults of pods: it refuses traffic, or nobody has its address.
	Closed FaultKind = "closed"
	Dead   FaultKind = "dead"
)

// Deaf is another name for Disconnected.
const Deaf = Disconnected

// Fault is damage that the scenario itself did, for a span of time.
type Fault struct {
	Kind  FaultKind `json:"kind"`
	Host  string    `json:"host"`
	Start Time      `json:"start"`
	End   Time      `json:"end"`
}

// Canary is a change that the runner made to prove that a node's target is at work.
type Canary struct {
	Node string `json:"node"`
	// Flow is the index of the flow that had to reach Backend between Start and End.
	Flow    int            `json:"flow"`
	Backend netip.AddrPort `json:"backend"`
	Start   Time           `json:"start"`
	End     Time           `json:"end"`
	// Policy means that the change was a NetworkPolicy that came to allow the flow, and not a Service.
	Policy bool `json:"policy,omitempty"`
}

// PendingPod is a pod without a network, with its plugins' last error.
type PendingPod struct {
	Name string `json:"name"`
	Node string `json:"node"`
	// Component is the one that brings the plugins.
	Component string `json:"component"`
	At        Time   `json:"at"`
	Error     string `json:"error"`
}

// Inspection is the last answer that the target gave to one Inspect action.
type Inspection struct {
	timeline.Inspect
	At     Time   `json:"at"`
	Output string `json:"output"`
	// Error is set if the hook failed.
	Error string `json:"error,omitempty"`
}

// Census is the last count that one Census action made.
type Census struct {
	timeline.Census
	At Time `json:"at"`
	// Counts is by the kind of thing, such as "netfilter chains".
	Counts map[string]int `json:"counts"`
}

// Violation is one broken promise.
type Violation struct {
	Promise timeline.Promise `json:"promise"`
	// Rule is the ID of the rule that was broken, and Component the name of the one that is blamed. A scenario's own check may leave both empty.
	Rule      string `json:"rule,omitempty"`
	Component string `json:"component,omitempty"`
	Message   string `json:"message"`
	At        Time   `json:"at"`
	// Flow names the flow and Seq its first bad probe, if the violation was seen in traffic.
	Flow string `json:"flow,omitempty"`
	Seq  int    `json:"seq,omitempty"`
	// Count is the number of probes of this flow that broke this promise during the same step.
	Count int `json:"count,omitempty"`
	// Since and Outage are the start and the length of the flow's outage, which may span several steps and rules.
	// Recovered means that it ended by itself, within the step in which it began.
	Since     Time          `json:"since,omitempty"`
	Outage    time.Duration `json:"outage,omitempty"`
	Recovered bool          `json:"recovered,omitempty"`
}

// Basis says who asks for a rule.
type Basis string

// The bases.
const (
	// Kubernetes stands for its API, its documentation and its tests, and those of the Gateway API.
	Kubernetes Basis = "kubernetes"
	// Throughline stands for a promise that Kubernetes does not make.
	Throughline Basis = "throughline"
)
