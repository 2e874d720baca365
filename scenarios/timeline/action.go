package timeline

import (
	"encoding/json"
	"reflect"
	"strings"
)

// Action is one thing that a step does. Exactly one field is set.
type Action struct {
	AddPod   *Pod       `json:"addPod,omitempty"`
	LabelPod *PodLabels `json:"labelPod,omitempty"`
	// ClosePod closes a pod's listeners, so that it refuses what reaches it.
	ClosePod string `json:"closePod,omitempty"`
	// DeletePod deletes a pod's API object. The pod still listens, so that traffic left over is seen.
	DeletePod string `json:"deletePod,omitempty"`
	// KillPod resets a pod's connections and destroys it, with its API object. Slices do not change.
	KillPod string `json:"killPod,omitempty"`

	PutService    *Service `json:"putService,omitempty"`
	DeleteService string   `json:"deleteService,omitempty"`
	PutSlice      *Slice   `json:"putSlice,omitempty"`
	DeleteSlice   string   `json:"deleteSlice,omitempty"`
	// Apply creates or replaces any Kubernetes object, and Delete deletes one.
	Apply  json.RawMessage `json:"apply,omitempty"`
	Delete *ObjectRef      `json:"delete,omitempty"`

	StartFlows []Flow   `json:"startFlows,omitempty"`
	StopFlows  []string `json:"stopFlows,omitempty"`
	// PauseFlows makes flows fall silent, with their sockets open, until ResumeFlows.
	PauseFlows  []string `json:"pauseFlows,omitempty"`
	ResumeFlows []string `json:"resumeFlows,omitempty"`

	Stop      *Stop      `json:"stop,omitempty"`
	Start     *Start     `json:"start,omitempty"`
	Interrupt *Interrupt `json:"interrupt,omitempty"`

	// HoldEvents keeps changes from a node until ReleaseEvents delivers them,
	// in the order of its Names, or Relist drops them and breaks the watch.
	HoldEvents    *Events `json:"holdEvents,omitempty"`
	ReleaseEvents *Events `json:"releaseEvents,omitempty"`
	Relist        *Events `json:"relist,omitempty"`
	// Outage cuts a node off from the API, and Partition from every other host.
	Outage    *Switch `json:"outage,omitempty"`
	Partition *Switch `json:"partition,omitempty"`
	// Firewall makes a node drop every packet that conntrack finds invalid, as firewalld and Calico do.
	Firewall string `json:"firewall,omitempty"`
	// Trouble is something else that happens to a real node.
	Trouble *Trouble `json:"trouble,omitempty"`
	// RemoveNode destroys a node with its pods, and deletes their API objects.
	RemoveNode string `json:"removeNode,omitempty"`

	// LabelNode needs no cloud. A node's zone is its label topology.kubernetes.io/zone.
	LabelNode *NodeLabels `json:"labelNode,omitempty"`

	// PutNode and the next four need a Cloud. StopController uses SIGKILL, and
	// Failover sends all traffic to the other of two balancers.
	PutNode         *NodeState   `json:"putNode,omitempty"`
	CloudFaults     *CloudFaults `json:"cloudFaults,omitempty"`
	StopController  bool         `json:"stopController,omitempty"`
	StartController bool         `json:"startController,omitempty"`
	Failover        bool         `json:"failover,omitempty"`

	// Wait lets time pass, for behaviour that depends on time.
	Wait    Duration `json:"wait,omitempty"`
	Inspect *Inspect `json:"inspect,omitempty"`
	Census  *Census  `json:"census,omitempty"`
}

// ActionKind is the name in JSON of the field that an action sets. Code that must handle every
// action switches on it without a default, so that the linter finds each switch that lacks a new kind.
type ActionKind string

// The kinds, one for each field of Action.
const (
	KindAddPod          ActionKind = "addPod"
	KindLabelPod        ActionKind = "labelPod"
	KindClosePod        ActionKind = "closePod"
	KindDeletePod       ActionKind = "deletePod"
	KindKillPod         ActionKind = "killPod"
	KindPutService      ActionKind = "putService"
	KindDeleteService   ActionKind = "deleteService"
	KindPutSlice        ActionKind = "putSlice"
	KindDeleteSlice     ActionKind = "deleteSlice"
	KindApply           ActionKind = "apply"
	KindDelete          ActionKind = "delete"
	KindStartFlows      ActionKind = "startFlows"
	KindStopFlows       ActionKind = "stopFlows"
	KindStop            ActionKind = "stop"
	KindStart           ActionKind = "start"
	KindInterrupt       ActionKind = "interrupt"
	KindHoldEvents      ActionKind = "holdEvents"
	KindReleaseEvents   ActionKind = "releaseEvents"
	KindRelist          ActionKind = "relist"
	KindOutage          ActionKind = "outage"
	KindPartition       ActionKind = "partition"
	KindFirewall        ActionKind = "firewall"
	KindRemoveNode      ActionKind = "removeNode"
	KindLabelNode       ActionKind = "labelNode"
	KindPutNode         ActionKind = "putNode"
	KindCloudFaults     ActionKind = "cloudFaults"
	KindStopController  ActionKind = "stopController"
	KindStartController ActionKind = "startController"
	KindFailover        ActionKind = "failover"
	KindWait            ActionKind = "wait"
	KindInspect         ActionKind = "inspect"
	KindPauseFlows      ActionKind = "pauseFlows"
	KindResumeFlows     ActionKind = "resumeFlows"
	KindTrouble         ActionKind = "trouble"
	KindCensus          ActionKind = "census"
)

// Kind is empty for an action that sets no field.
func (a Action) Kind() ActionKind {
	for field, value := range reflect.ValueOf(a).Fields() {
		if !value.IsZero() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return ActionKind(name)
		}
	}
	return ""
}

// NodeLabels replaces the labels that a node has beyond those of its kubelet and its cloud.
type NodeLabels struct {
	Node   string            `json:"node"`
	Labels map[string]string `json:"labels,omitempty"`
}

// ObjectRef names a Kubernetes object.
type ObjectRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Stop ends the target on one node.
type Stop struct {
	Node string `json:"node"`
	// Kill uses SIGKILL, so that the target cannot tidy up.
	Kill bool `json:"kill,omitempty"`
}

// Start starts the target on a node where it is stopped.
type Start struct {
	Node string `json:"node"`
	// Build is From, To, a pinned native build, or empty for the one that ran last.
	Build string `json:"build,omitempty"`
}

// The two builds of a run, as values of Start.Build.
const (
	From = "from"
	To   = "to"
)

// Events selects one node's view of one API resource.
type Events struct {
	Node string `json:"node"`
	// Resource is plural, such as "endpointslices".
	Resource string `json:"resource"`
	// Names narrows the selection to objects, each "namespace/name".
	Names []string `json:"names,omitempty"`
}

// Switch turns a fault on or off for one node.
type Switch struct {
	Node string `json:"node"`
	On   bool   `json:"on"`
}

// Inspect asks the target on one node about itself, and records the answer. With
// a condition, it asks until that holds; Promise is broken if it never does.
type Inspect struct {
	// Name lets a later inspection refer to this one.
	Name string `json:"name"`
	Node string `json:"node"`
	// Query names one of the target's inspection hooks, such as "usage".
	Query string `json:"query"`
	// Matches and Lacks are regular expressions that the answer must and must not match.
	Matches string `json:"matches,omitempty"`
	Lacks   string `json:"lacks,omitempty"`
	// SameAs names an earlier inspection, whose answer this one must equal.
	SameAs  string  `json:"sameAs,omitempty"`
	Promise Promise `json:"promise,omitempty"`
}

// Census counts a node's rules, chains, sets, routes and BPF map entries from outside the target.
type Census struct {
	Name string `json:"name"`
	Node string `json:"node"`
	// Against names an earlier census of the node. The counts must return to that one's by the deadline.
	Against string `json:"against,omitempty"`
}
