package runner

import (
	"regexp"
	"slices"
)

// ClusterVariables lists what the environment of an installation's commands has.
func ClusterVariables() []string {
	return []string{"KUBECONFIG", "API_HOST", "API_PORT", "CLUSTER_CIDR", "PATH"}
}

// Variables lists what every node's environment has.
func Variables() []string {
	return []string{
		"KUBECONFIG", "NODE_NAME", "NODE_IP", "NODE_IPS", "DEVICE", "POD_CIDR", "CLUSTER_CIDR", "CLUSTER_CIDR_V4", "CLUSTER_CIDR_V6", "SERVICE_CIDR", "IPV6",
		"STATE_DIR", "BPFFS", "CGROUP_ROOT", "NETNS_DIR", "FILES", "PATH", "HOME",
	}
}

// ReplicaVariables lists what the environment of a component with one replica has.
func ReplicaVariables() []string {
	return []string{"KUBECONFIG", "NODE_IP", "NODE_IPS", "CLUSTER_CIDR", "CLOUD_API", "STATE_DIR", "FILES", "PATH", "HOME"}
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

// Literal returns what [Expand] turns into the text.
func Literal(text string) string {
	return reference.ReplaceAllStringFunc(text, func(ref string) string { return "$" + ref })
}
