package policy

import (
	"io/fs"
	"log/slog"
	"maps"
	"slices"

	"github.com/throughline/throughline/datapath/internal/kernel"
	"github.com/throughline/throughline/datapath/policy/internal/filter"
)

// Limits size a machine's maps.
type Limits = filter.Limits

// DefaultLimits are those of an agent with that value of --max-flows.
func DefaultLimits(maxFlows int) Limits { return filter.DefaultLimits(maxFlows) }

// CompactLimits are enough for a simulated node. A walk over a map takes as long as the map is large, however empty.
func CompactLimits() Limits {
	return Limits{Addresses: 1 << 9, Rules: 1 << 11, Members: 1 << 16, Connections: 1 << 15, Datagrams: 1 << 8}
}

// Machine is a node in simulation: the real programs and maps, with no device, pin or disk. Its maps, links
// and files outlive the agents that are started on it. Its Gate is asked before each write of any of them.
type Machine struct {
	*filter.Detached
	files map[string][]byte
}

// NewMachine loads the programs beside the proxy's state, whose clock they read.
func NewMachine(proxy *kernel.State, limits Limits) (*Machine, error) {
	detached, err := filter.OpenDetached(proxy, limits)
	if err != nil {
		return nil, err
	}
	return &Machine{detached, map[string][]byte{}}, nil
}

// Start starts an agent. Give it the routes of the node's pods, and run it with a reconcile.Reconciler.
func (m *Machine) Start(node string, log *slog.Logger) (*Agent, error) {
	return newAgent(node, m.Filter, m, log)
}

// Describe answers as `agent policies` does.
func (m *Machine) Describe() (string, error) { return describe(m.Maps, m) }

// Reset makes the machine as it was when new.
func (m *Machine) Reset() error {
	clear(m.files)
	return m.Detached.Reset()
}

func (m *Machine) list() ([]string, error) { return slices.Sorted(maps.Keys(m.files)), nil }

func (m *Machine) read(name string) ([]byte, error) {
	if data, exists := m.files[name]; exists {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

func (m *Machine) write(name string, data []byte) error {
	return m.Gated(func() error {
		m.files[name] = data
		return nil
	})
}

func (m *Machine) remove(name string) error {
	return m.Gated(func() error {
		delete(m.files, name)
		return nil
	})
}
