package kind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/world"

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

// manifestOf names the manifest that runs a proxy. It is empty if there is none.
func manifestOf(b runner.Component) string {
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
	return cmp.Or(reason, limitsOf(job.Builds[timeline.To].Proxy()).Unsupported(&job.Timeline))
}

// CheckBuilds says why the builds cannot be one DaemonSet's, whatever the scenario.
func CheckBuilds(older, newer []runner.Component) error {
	for _, c := range slices.Concat(older, newer) {
		if !c.Native && c.Installation == nil && manifestOf(c) == "" {
			return fmt.Errorf("the tier kind cannot install %s: it takes native, kube-proxy, or a proxy whose target file has the field kind", c.Build)
		}
	}
	from, to := runner.Build(older).Proxy(), runner.Build(newer).Proxy()
	if manifestOf(from) != manifestOf(to) || from.Installation != nil && from.Installation.DaemonSet != to.Installation.DaemonSet {
		return fmt.Errorf("on the tier kind an upgrade updates one DaemonSet, but %s and %s have one each", from.Build, to.Build)
	}
	if from.Installation != nil && from.Build != to.Build && len(to.Installation.Upgrade) == 0 {
		return fmt.Errorf("%s has no command to upgrade", to.Build)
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

// limitsOf says what a cluster cannot do with the proxy.
func limitsOf(proxy runner.Component) world.Limits {
	lacks := map[world.Ability]string{
		world.ChosenAddresses:   "a real pod cannot choose its address",
		world.NoKubelet:         "it needs the kubelet of a node that is cut off or not ready",
		world.BareObjects:       "it writes a Pod or a Node that no kubelet stands behind",
		world.EmptyDeletion:     "deleting a real Namespace deletes all that is in it",
		world.NodeInsides:       "only the tier netns reaches into a node to count or disturb what it holds",
		world.InterruptedWrites: "only the tier sim can interrupt a target between two writes",
	}
	if in := proxy.Installation; in != nil {
		lacks[world.NodeGates] = "a target that installs itself reaches the API directly, so its events cannot be held"
		lacks[world.Inspections] = "a target that installs itself cannot be inspected"
		for _, ability := range []world.Ability{world.DeletedPods, world.PathMTU, world.LateNodes} {
			if in.Network {
				lacks[ability] = "it changes the pods' network, which is the target's"
			}
		}
	}
	return world.Limits{Lacks: lacks, PodsPerNode: maxPods}
}

// isCanary accepts the names of the runner's own pods, Services and slices.
func isCanary(name string) bool { return strings.HasPrefix(name, timeline.ReservedPrefix) }
