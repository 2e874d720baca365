package runner

import (
	"encoding/json"
	"regexp"
	"slices"
)

// Build is one version of a target, as a tier needs it. In commands, Env and
// Files, $(NAME) stands for a variable of the node's environment.
type Build struct {
	Name    string
	Command []string
	// Dir is the working folder of every command, or empty for the node's state folder.
	Dir string
	// Env adds NAME=value pairs to the node's environment.
	Env []string
	// Files are written before each start, into the folder $(FILES).
	Files map[string]string
	// StopSignal is a name such as SIGINT, or empty for SIGTERM.
	StopSignal string
	// Objects are applied before the build starts.
	Objects []json.RawMessage

	// ReadyURL must answer 200, and ReadyCommand must succeed, inside the node.
	ReadyURL     string
	ReadyCommand []string
	// PodAttached runs once for each pod, and BeforeDowngrade while the build still runs.
	PodAttached, BeforeDowngrade []string
	// Dump prints the build's state, as evidence.
	Dump []string
	// Inspect has a command for each query that the build answers.
	Inspect map[string][]string

	// KubeProxy means that the command is kube-proxy's, which a cluster can run from an image of it.
	KubeProxy bool
	// Installation is how a build of any other kind gets into a real cluster. Such a build may have no Command.
	Installation *Installation
}

// Installation is a build as its users install it.
type Installation struct {
	// DaemonSet is NAMESPACE/NAME of the one that runs the build on each node.
	DaemonSet string
	// Images are loaded into the nodes. Each is an archive's absolute path, or a name in the user's engine.
	Images []string
	// Network means that the build is also the pods' network plugin.
	Network bool
	// These commands run beside the cluster, in the build's Dir.
	Install, Upgrade, Rollback, Uninstall []string
	// These run in the first container of the DaemonSet's pod.
	BeforeDowngrade, Dump []string
}

// ClusterVariables lists what the environment of an installation's commands has.
func ClusterVariables() []string {
	return []string{"KUBECONFIG", "API_HOST", "API_PORT", "CLUSTER_CIDR", "PATH"}
}

// Variables lists what every node's environment has.
func Variables() []string {
	return []string{
		"KUBECONFIG", "NODE_NAME", "NODE_IP", "NODE_IPS", "DEVICE", "POD_CIDR", "CLUSTER_CIDR",
		"STATE_DIR", "BPFFS", "CGROUP_ROOT", "NETNS_DIR", "FILES", "PATH", "HOME",
	}
}

// PodVariables lists what the PodAttached hook's environment has as well.
func PodVariables() []string { return []string{"POD_NAME", "POD_IP", "POD_IPS", "POD_DEVICE"} }

var reference = regexp.MustCompile(`\$?\$\([A-Za-z_][A-Za-z0-9_.-]*\)`)

// Expand replaces each $(NAME) as Kubernetes does: an unknown name stays as it is, and $$(NAME) gives $(NAME).
func Expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(ref string) string {
		if ref[1] == '$' {
			return ref[1:]
		}
		if value, known := variables[ref[2:len(ref)-1]]; known {
			return value
		}
		return ref
	})
}

// Unknown returns the names that the text refers to and that are not among the given ones.
func Unknown(text string, names []string) []string {
	var unknown []string
	for _, ref := range reference.FindAllString(text, -1) {
		if name := ref[2 : len(ref)-1]; ref[1] != '$' && !slices.Contains(names, name) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}
