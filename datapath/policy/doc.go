// Package policy enforces NetworkPolicies on a node. Its planner follows the controller's objects, renders
// those that the node's pods need to files, and keeps the maps of the BPF programs in step with them.
//
//	NetworkPolicies, Pods ──► SharedPolicies, AddressSets ──► files ──► maps
//	               controller                          agent
//
// A SharedPolicy holds rules, and lists the NetworkPolicies that use them, each with its pod selector. It is named by a hash of
// the sorted rules alone. An AddressSet holds the addresses of a rule's peers in both families, each with its number for a
// named egress port, and is named by a hash of the peers. So pod churn writes only sets.
//
// Controller and agent are planners on one kind of loop. They plan nothing before a full list of every resource, write only
// differences, and retry a failed key after 10 ms, doubling to 2 s. Selectors are indexed by a label that they demand, and on a
// node each set leads to the objects that cite it.
//
// Each state between two writes is safe. A pod whose new rules lack a set keeps its old rules, and the file stays as it was. A
// file is replaced by renaming. A pod's rules are a table that never changes, and the pod moves to the next in one map update.
//
// Two programs run on each pod's device, after the proxy's, and find a packet's real source in the proxy's flow table. A
// connection keeps its verdict until the agent next changes a pod or a set.
//
// It is not a promised API.
package policy
