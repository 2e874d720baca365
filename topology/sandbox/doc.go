// Package sandbox runs the caller's own executable again as PID 1 of private
// network, mount, PID and cgroup namespaces, and gives that process the means
// to start and stop others. Whatever it made ends with it.
//
// It is part of the testbed's machinery and is not a promised API.
package sandbox
