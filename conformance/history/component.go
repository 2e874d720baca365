package history

import (
	"slices"
	"time"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Component is one program of a target.
type Component struct {
	Name  string          `json:"name"`
	Roles []timeline.Role `json:"roles,omitempty"`
	// PerNode means that it runs on every node, like a DaemonSet. Otherwise the cluster has one replica.
	PerNode bool `json:"perNode,omitempty"`
	// Native means that it is Throughline's own.
	Native bool `json:"native,omitempty"`
	// ControllerName is that of the GatewayClasses which it serves, if it has the role gateway.
	ControllerName string `json:"controllerName,omitempty"`
}

// Has reports whether the component has the role.
func (c Component) Has(role timeline.Role) bool { return slices.Contains(c.Roles, role) }

// ComponentAt returns the component that had the role at a moment. It prefers one on the given host, which
// may be empty, and then the one that started last. A history that lists no components has none.
func (h *History) ComponentAt(role timeline.Role, host string, at Time) (component Component, found bool) {
	onHost := false
	for _, p := range h.Processes {
		i := slices.IndexFunc(h.Components, func(c Component) bool { return c.Name == p.Component && c.Has(role) })
		if i < 0 || found && p.Start > at || onHost && p.Node != host {
			continue
		}
		component, found, onHost = h.Components[i], true, p.Node == host
	}
	return component, found
}

// Process is one start of a component on one host.
type Process struct {
	// Node is a node or, for a component with one replica, the host that it has to itself.
	Node      string `json:"node"`
	Component string `json:"component,omitempty"`
	Build     string `json:"build"`
	Start     Time   `json:"start"`
	End       Time   `json:"end"`
	// Exit is set if the process ended although no step stopped it. It gives the status and the last output.
	Exit string `json:"exit,omitempty"`
	// Reason goes with Exit.
	Reason ExitReason `json:"reason,omitempty"`
	// CPU is the processor time of its whole tree, and PeakMemory its resident memory in bytes, on a tier that measures them.
	CPU        time.Duration `json:"cpu,omitempty"`
	PeakMemory int64         `json:"peakMemory,omitempty"`
}

// ExitReason is the circumstance in which a process ended.
type ExitReason string

// The reasons.
const (
	// Crashed is an exit that nothing in the scenario accounts for.
	Crashed ExitReason = ""
	// NotReady is a process that was given up on at its start deadline.
	NotReady ExitReason = "not-ready"
	// APIDown is an exit while the process could not reach the API.
	APIDown ExitReason = "api-down"
	// NodeChanged is an exit after the scenario changed or deleted the Node that the process runs on.
	NodeChanged ExitReason = "node-changed"
	// WriteFailed is an exit on an error that the scenario injected into one of the process's writes.
	WriteFailed ExitReason = "write-failed"
)

// Failed reports whether the process crashed or never became ready. Any other exit counts only by what it does to traffic.
func (p Process) Failed() bool { return p.Exit != "" && (p.Reason == Crashed || p.Reason == NotReady) }

// Native reports whether the role is one of Throughline's own components'. In a history that lists none, every role but the proxy's is.
func (h *History) Native(role timeline.Role) bool {
	if len(h.Components) == 0 {
		return role != timeline.ProxyRole
	}
	return !slices.ContainsFunc(h.Components, func(c Component) bool { return c.Has(role) && !c.Native })
}

// NativeGatewayController is the controller that the GatewayClasses of a timeline name.
const NativeGatewayController = "networking.throughline.test/gateway"

// GatewayController returns the name of the controller whose Gateways are judged.
func (h *History) GatewayController() string {
	for _, c := range h.Components {
		if c.ControllerName != "" {
			return c.ControllerName
		}
	}
	return NativeGatewayController
}
