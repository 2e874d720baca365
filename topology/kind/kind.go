// Package kind runs a kind cluster that ends with its caller.
//
// A supervisor process outlives the caller for just long enough to remove the cluster.
// When Podman runs the node image that is assembled here, it does so in new namespaces, whose
// first process is the supervisor. Otherwise the user's own engine runs the nodes.
//
// It is part of the testbed's machinery and is not a promised API.
package kind

import "fmt"

// name is that of the cluster and of the engine's network.
const name = "throughline-testbed"

// Engine is the program that runs the nodes' containers.
type Engine string

const (
	docker Engine = "docker"
	podman Engine = "podman"
)

// maxNodes bounds a cluster's size.
const maxNodes = 64

// Options describe a cluster.
type Options struct {
	// Image is a node image for the user's own engine. Without one, an image is assembled from packages.
	Image string
	// Nodes counts the control plane too.
	Nodes int
}

// Site is what a process needs to work on a running cluster.
type Site struct {
	Engine Engine
	Image  string
	// Dir is for files that end with the cluster, among them its kubeconfig.
	Dir string
	// Nodes starts with the control plane. Containers and Node objects have these names.
	Nodes []string
}

// Kubeconfig is the administrator's, for this cluster alone.
func (s *Site) Kubeconfig() string { return s.Dir + "/kubeconfig" }

func nodeNames(count int) []string {
	names := []string{name + "-control-plane", name + "-worker"}
	for n := 2; n < count; n++ {
		names = append(names, fmt.Sprint(name, "-worker", n))
	}
	return names[:count]
}
