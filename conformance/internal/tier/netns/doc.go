// Package netns is the default tier. Each run of a timeline is a sandbox in
// which nodes and pods are network namespaces, the API is embedded or
// real, and probes use real sockets.
//
// The caller stays where it is. For each scenario it starts its own executable again, as PID 1 of new network, mount, PID and
// cgroup namespaces. That process is the world: it builds nodes and pods, serves the API, sends every probe, and starts the
// target in each node. The native agent and the controllers are further roles of the same executable, picked by argv[0] before
// main runs.
//
// The job goes in and the history comes out over pipes. The caller judges the history while the world still exists, and then
// asks it for evidence: logs, and for a failure the targets' state and the packets around each violation.
package netns
