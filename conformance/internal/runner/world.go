// Package runner plays a timeline in a world and records its history. It owns
// the two interfaces that the rest plugs into: [World] for tiers, and [Build]
// for targets. It knows when a change has come into effect, but judges nothing.
//
// It is part of the testbed's machinery and is not a promised API.
package runner

import (
	"errors"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Job is one run of one timeline.
type Job struct {
	Timeline timeline.Timeline
	// Builds has one for each name that the timeline starts, and for First, which the nodes begin with.
	Builds   map[string]Build
	First    string
	Features []timeline.Feature
	// Deadline is how long any one change may take.
	Deadline time.Duration
	Seed     uint64
	// Subset is the strategy of the controller, for a timeline with a cloud.
	Subset string
	// Sparse is for a world that itself sends probes whenever the target writes, so that few are needed in between.
	Sparse bool
	// RealAPI asks for etcd and kube-apiserver in place of the embedded API.
	RealAPI bool
}

// ErrHook marks a hook that could not do its work. That ends a run with an error, and is no failure of the target.
var ErrHook = errors.New("a hook failed")

// World is a place where a timeline runs. It starts with the timeline's nodes and outside hosts.
type World interface {
	Now() history.Time
	Sleep(time.Duration)
	// Starved is the time so far for which the target has waited for a processor.
	Starved() time.Duration
	// Record brings the history's hosts, objects, processes and pauses up to date. It fails if the world has.
	Record(*history.History) error

	// Do performs an action on pods, API objects or a node's connections.
	Do(timeline.Action) error
	// Open prepares a flow, which sends nothing until it is given a pace.
	Open(timeline.Flow) (Traffic, error)

	// Start starts one of the job's builds on a node, and Stop ends it.
	Start(node, build string) error
	Stop(node string, kill bool) error
	// BeforeDowngrade runs that hook of the node's present build, if it has one.
	BeforeDowngrade(node string) error
	// Contacted reports whether the node's present process has turned to the API
	// or, for history.CloudHost, whether the controller has looked at every balancer.
	Contacted(node string) bool
	// Ready runs the readiness probe of the node's build, if it has one. Any error but an [ErrHook] means "not yet".
	Ready(node string) error
	Inspect(node, query string) (string, error)
}

// Traffic is a flow that a world sends.
type Traffic interface {
	// Pace sets the time between probes. Zero sends no more.
	Pace(time.Duration)
	// View lends the flow's record, which does not change meanwhile.
	View(func(*history.Flow))
	Close()
}
