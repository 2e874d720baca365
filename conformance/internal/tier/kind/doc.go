// Package kind is the tier of real clusters. Nodes are kind's, pods and the target are run by their
// kubelets, and probes use real sockets in the pods' network namespaces. One cluster serves many jobs, in turn.
//
// A scenario says which nodes change when. So an admission webhook sets the DaemonSet's maxUnavailable to 100%, lets its
// controller delete a pod only on that node's turn, and keeps each new pod at a scheduling gate until its start.
package kind
