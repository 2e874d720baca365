// Package kind is the tier of real clusters. Nodes are kind's, pods and the target are run by their
// kubelets, and probes use real sockets in the pods' network namespaces. One cluster serves many jobs, in turn.
package kind

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

const (
	// nodesVariable names the environment variable for the size of the cluster.
	nodesVariable = "THROUGHLINE_KIND_NODES"
	defaultNodes  = 3
	// maxPods leaves a kubelet room for the canaries, the target and the control plane.
	maxPods = 100
)

// The manifests of the targets that have no commands of their own.
const (
	agentManifest     = "agent.yaml"
	kubeProxyManifest = "kube-proxy.yaml"
)

// manifestOf names the manifest that runs a node's build. It is empty if there is none.
func manifestOf(b runner.Build) string {
	switch {
	case b.Installation != nil || len(b.Command) == 0:
		return ""
	case b.Command[0] == runner.AgentRole:
		return agentManifest
	case b.KubeProxy:
		return kubeProxyManifest
	}
	return ""
}

// unsupported says why a cluster of that many nodes cannot play the job, or is empty.
func unsupported(job *runner.Job, size int) string {
	_, reason := place(&job.Timeline, size)
	return cmp.Or(reason, unsupportedActions(job))
}

// CheckBuilds says why the builds cannot be one DaemonSet's, whatever the scenario.
func CheckBuilds(from, to runner.Build) error {
	for _, b := range []runner.Build{from, to} {
		if b.Installation == nil && manifestOf(b) == "" {
			return fmt.Errorf("the tier kind cannot install %s: it takes native, kube-proxy, or a target file with the field kind", b.Name)
		}
	}
	if manifestOf(from) != manifestOf(to) || from.Installation != nil && from.Installation.DaemonSet != to.Installation.DaemonSet {
		return fmt.Errorf("on the tier kind an upgrade updates one DaemonSet, but %s and %s have one each", from.Name, to.Name)
	}
	if from.Installation != nil && from.Name != to.Name && len(to.Installation.Upgrade) == 0 {
		return fmt.Errorf("%s has no command to upgrade", to.Name)
	}
	return nil
}

// place gives each of the timeline's nodes one of the cluster's, by index. The first
// of those is the control plane, which is taken last, and never by a node that fails.
func place(t *timeline.Timeline, size int) (places map[string]int, reason string) {
	if len(t.Nodes) > size {
		return nil, fmt.Sprintf("it has %d nodes and the cluster %d; %s sets that", len(t.Nodes), size, nodesVariable)
	}
	failing := map[string]bool{}
	for a := range t.Actions() {
		switch {
		case a.Partition != nil:
			failing[a.Partition.Node] = true
		case a.PutNode != nil && a.PutNode.NotReady:
			failing[a.PutNode.Name] = true
		case a.RemoveNode != "":
			failing[a.RemoveNode] = true
		}
	}
	workers := slices.Clone(t.Nodes)
	places = map[string]int{}
	if len(workers) == size {
		i := slices.IndexFunc(workers, func(name string) bool { return !failing[name] && !t.IsLate(name) })
		if i < 0 {
			return nil, fmt.Sprintf("each of its nodes fails or joins, which the control plane cannot; %s adds nodes", nodesVariable)
		}
		places[workers[i]] = 0
		workers = slices.Delete(workers, i, i+1)
	}
	for i, name := range workers {
		places[name] = i + 1
	}
	return places, ""
}

// limits follows a timeline, to find what no kubelet can do.
type limits struct {
	installation *runner.Installation
	// nodeOf is by pod, and pods counts them by node.
	nodeOf map[string]string
	pods   map[string]int
	// cut and silent are the nodes whose kubelets hear nothing: partitioned, or stopped.
	cut, silent map[string]bool
}

func unsupportedActions(job *runner.Job) string {
	l := limits{installation: job.Builds[timeline.To].Installation, nodeOf: map[string]string{}, pods: map[string]int{}, cut: map[string]bool{}, silent: map[string]bool{}}
	for a := range job.Timeline.Actions() {
		if reason := cmp.Or(l.ofPods(a), l.ofKubelets(a), l.ofInstallation(a, &job.Timeline), ofObjects(a)); reason != "" {
			return reason
		}
	}
	return ""
}

func (l *limits) ofPods(a timeline.Action) string {
	switch pod := a.AddPod; {
	case pod == nil:
	case pod.AddressOf != "":
		return "a real pod cannot choose its address"
	default:
		l.nodeOf[pod.Name] = pod.Node
		if l.pods[pod.Node]++; slices.Max(slices.Collect(maps.Values(l.pods))) > maxPods {
			return fmt.Sprintf("a kubelet has room for %d of its pods", maxPods)
		}
	}
	return ""
}

func (l *limits) ofKubelets(a timeline.Action) string {
	var node string
	switch {
	case a.Partition != nil:
		l.cut[a.Partition.Node] = a.Partition.On
	case a.PutNode != nil:
		l.silent[a.PutNode.Name] = a.PutNode.NotReady
	case a.AddPod != nil:
		node = a.AddPod.Node
	case a.Start != nil:
		node = a.Start.Node
	case a.Stop != nil && !a.Stop.Kill:
		node = a.Stop.Node
	}
	if l.cut[node] || l.silent[node] {
		return fmt.Sprintf("it needs the kubelet of %s while that node is cut off or not ready", node)
	}
	return ""
}

func (l *limits) ofInstallation(a timeline.Action, t *timeline.Timeline) string {
	var deafened string
	if events := cmp.Or(a.HoldEvents, a.ReleaseEvents, a.Relist); events != nil {
		deafened = events.Node
	} else if a.Outage != nil {
		deafened = a.Outage.Node
	}
	switch {
	case l.installation == nil:
	case slices.Contains(t.Nodes, deafened):
		return "a target that installs itself reaches the API directly, so its events cannot be held"
	case a.Inspect != nil:
		return "a target that installs itself cannot be inspected"
	case l.installation.Network && (a.DeletePod != "" || a.AddPod != nil && a.AddPod.MTU > 0 || t.Cloud != nil && len(t.Cloud.Late) > 0):
		return "it changes the pods' network, which is the target's"
	}
	return ""
}

func ofObjects(a timeline.Action) string {
	switch kind := kindOf(a); {
	case kind == "Pod" || kind == "Node":
		return fmt.Sprintf("it writes a %s that no kubelet stands behind", kind)
	case kind == "Namespace" && a.Delete != nil:
		return "deleting a real Namespace deletes all that is in it"
	}
	return ""
}

// isCanary accepts the names of the runner's own pods, Services and slices.
func isCanary(name string) bool { return strings.HasPrefix(name, timeline.ReservedPrefix) }
