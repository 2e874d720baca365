// Package runner plays a timeline in a world and records its history. It owns
// the two interfaces that the rest plugs into: [Tier] for tiers, and [Component]
// for targets. It knows when a change has come into effect, but judges nothing.
//
// It is part of the testbed's machinery and is not a promised API.
package runner

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Job is one run of one timeline.
type Job struct {
	Timeline timeline.Timeline
	// Builds has timeline.From, timeline.To and each other name that the timeline starts. The nodes begin with First.
	Builds   map[string]Build
	First    string
	Features []timeline.Feature
	// Deadline is how long any one change may take.
	Deadline time.Duration
	// Patience is how long a flow that has failed is watched for its recovery, if that is more than a second.
	Patience time.Duration
	// ProbeRate, unless it is zero, lowers the bound on the probes a second.
	ProbeRate int64
	Seed      uint64
	// Subset is the strategy of the controller, for a timeline with a cloud.
	Subset string
	// Sparse is for a world that itself sends probes whenever the target writes, so that few are needed in between.
	Sparse bool
	// Bystanders adds traffic that goes to no Service.
	Bystanders bool
	// RealAPI asks for etcd and kube-apiserver in place of the embedded API.
	RealAPI bool
}

// Components lists those of every build, each name once.
func (j *Job) Components() (all []history.Component) {
	for _, name := range slices.Sorted(maps.Keys(j.Builds)) {
		for _, c := range j.Builds[name] {
			if !slices.ContainsFunc(all, func(other history.Component) bool { return other.Name == c.Name }) {
				all = append(all, c.Component)
			}
		}
	}
	return all
}

// NotReadyError says which process has not become ready, and why.
type NotReadyError struct {
	// Process is its index in the history.
	Process int
	// Deadline is how long it may take.
	Deadline time.Duration
	Cause    error
}

func (e *NotReadyError) Error() string { return e.Cause.Error() }

// ErrNoAddress means that a flow cannot be opened until its Gateway reports an address.
var ErrNoAddress = errors.New("the Gateway reports no address")

// ErrPodPending means that a pod waits for its network plugins.
var ErrPodPending = errors.New("the pod has no network yet")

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

	// PodsPending reports whether any pod waits for network plugins.
	PodsPending() (bool, error)
	IsPending(pod string) bool
	// StartPods tries the network plugins again for the pods that wait on the nodes. It returns the first that still does, or nil.
	StartPods(nodes []string) (*history.PendingPod, error)

	// Start and Stop take a node or a role's host, and apply to the components that it stands for.
	// A node starts one of the job's builds.
	Start(host, build string) error
	Stop(host string, kill bool) error
	// BeforeDowngrade runs that hook of the node's components that have one.
	BeforeDowngrade(node string) error
	// Contacted reports whether the host's present processes have turned to the API
	// or, for history.CloudHost, whether the controller has looked at every balancer.
	Contacted(host string) bool
	// Ready runs the readiness probes of the host's processes. Any error but a [NotReadyError] is the testbed's.
	Ready(host string) error
	Inspect(node, query string) (string, error)
	// Census counts what a node's kernel holds.
	Census(node string) (map[string]int, error)
	// ServeBystanders has the node and a host beyond the cluster answer on the BystanderPorts, and names those that the tier lets.
	ServeBystanders(node string) ([]string, error)
}

// Traffic is a flow that a world sends.
type Traffic interface {
	// Pace sets the time between probes. Zero sends no more.
	Pace(time.Duration)
	// Reopen makes a flow that keeps a socket, and has nothing in flight, send at once from a new one.
	Reopen()
	// View lends the flow's record, which does not change meanwhile.
	View(func(*history.Flow))
	Close()
}
