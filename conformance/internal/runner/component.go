package runner

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Component is one program of a target, as a tier needs it. In commands, Env and
// Files, $(NAME) stands for a variable of its environment.
type Component struct {
	history.Component
	// Build names it with its version, in logs and messages.
	Build string
	// Slot is the same for the components of two builds of which one replaces the other.
	// For a component with one replica, it is also the name of its host.
	Slot string
	// Watches has, for a role, the resources from which the component learns that role's work.
	Watches map[timeline.Role][]string
	// StartDeadline is how long it may take to become ready. Zero stands for the job's deadline.
	StartDeadline time.Duration

	Command []string
	// Root is an unpacked image in which every command runs, or empty. Mounts change what they see.
	Root   string
	Mounts []Mount
	// Dir is the working folder of every command, or empty for the node's state folder.
	Dir string
	// Env adds NAME=value pairs to the node's environment.
	Env []string
	// Files are written before each start, into the folder $(FILES).
	Files map[string]string
	// StopSignal is a name such as SIGINT, or empty for SIGTERM.
	StopSignal string
	// Manifests are applied once, as they are, before its first start. Objects are applied before each start.
	Manifests, Objects []json.RawMessage

	// ReadyURL must answer 200, and ReadyCommand must succeed, inside its host.
	ReadyURL     string
	ReadyCommand []string
	// PodAttached runs once for each pod, and BeforeDowngrade while the component still runs.
	PodAttached, BeforeDowngrade []string
	// Dump prints its state, as evidence.
	Dump []string
	// Inspect has a command for each query that it answers.
	Inspect map[string][]string

	// CNI is the network plugins that it brings, or nil.
	CNI *CNI
	// Admission is a chained plugin that changes nothing in a pod's network, and only says whether the pod may start. It is asked
	// about the pods that come after the component's first start, unless the build has a CNI.
	Admission *Admission

	// KubeProxy means that the command is kube-proxy's, which a cluster can run from an image of it.
	KubeProxy bool
	// Installation is how a component of any other kind gets into a real cluster. Such a one may have no Command.
	Installation *Installation
}

// Mount shows a file or a folder at another path.
type Mount struct{ Source, Target string }

// CNI is a chain of network plugins, which run where their component does.
type CNI struct {
	// Primary means that the first plugin makes a pod's link and gives its addresses. Otherwise the testbed has done both.
	Primary bool
	// Config is a network configuration list, and Path has the folders with the plugins.
	Config string
	Path   []string
}

// Admission is a network plugin's command, and the configuration of a chain that has only it.
type Admission struct {
	Command []string
	Config  string
}

// CNI returns the chain that sets up the build's pods, or nil.
func (b Build) CNI() *CNI {
	for _, c := range b {
		if c.CNI != nil {
			return c.CNI
		}
	}
	return nil
}

// Build is the components of one version of a target that a timeline needs, with those that fill its empty roles.
type Build []Component

// Proxy returns the component that implements Services on each node.
func (b Build) Proxy() Component {
	return b[slices.IndexFunc(b, func(c Component) bool { return c.PerNode && c.Has(timeline.ProxyRole) })]
}

// Installation is a component as its users install it.
type Installation struct {
	// DaemonSet is NAMESPACE/NAME of the one that runs it on each node.
	DaemonSet string
	// Images are loaded into the nodes. Each is an archive's absolute path, or a name in the user's engine.
	Images []string
	// Network means that it is also the pods' network plugin.
	Network bool
	// These commands run beside the cluster, in the component's Dir.
	Install, Upgrade, Rollback, Uninstall []string
	// These run in the first container of the DaemonSet's pod.
	BeforeDowngrade, Dump []string
}
