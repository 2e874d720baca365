package datapath

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"

	"github.com/throughline/throughline/datapath/internal/cni"

	"github.com/throughline/throughline/datapath/internal/agent"
	"github.com/throughline/throughline/datapath/internal/kernel"
)

// What follows lets a simulation run the agent and its programs with no device,
// no socket and no clock. It is not a promised API.

type (
	// Node is what the programs must know of a machine.
	Node = kernel.Node
	// Device is one of a node's.
	Device = kernel.Device
	// Fate is what a program does with a frame.
	Fate = kernel.Fate
	// Pod is what the network plugin asks the agent about.
	Pod = cni.Pod
)

// AdmissionPatience is how long the agent waits for what a new pod lacks, and AdmissionInterval how often it looks.
const (
	AdmissionPatience = cni.Patience
	AdmissionInterval = cni.Interval
)

// ErrUnprotected is the plugin's refusal while an agent that enforces policy is down.
var ErrUnprotected = cni.ErrUnprotected

// The fates, and the device of a frame that the node itself sends.
const (
	Routed     = kernel.Routed
	Dropped    = kernel.Dropped
	Redirected = kernel.Redirected
	FromNode   = kernel.FromNode
)

// Settings are an agent's flags, as far as they matter in simulation.
type Settings struct{ config kernel.Config }

// ParseSettings reads the flags of the agent command.
func ParseSettings(args []string) (Settings, error) {
	flags := Command().Flags()
	if err := flags.Parse(args); err != nil {
		return Settings{}, err
	}
	var c kernel.Config
	var errs [7]error
	var generation string
	generation, errs[0] = flags.GetString("generation")
	c.ProtoDiff, errs[1] = flags.GetBool("bpf-lb-proto-diff")
	c.MaxFlows, errs[2] = flags.GetInt("max-flows")
	c.MaxServices, errs[3] = flags.GetInt("max-services")
	c.MaxBackends, errs[4] = flags.GetInt("max-backends")
	c.UDPTimeout, errs[5] = flags.GetDuration("udp-timeout")
	c.TCPTimeout, errs[6] = flags.GetDuration("tcp-timeout")
	c.Generation = kernel.Generation(generation)
	return Settings{c}, errors.Join(append(errs[:], c.Validate())...)
}

// Sizes are the limits by which a machine's maps are made.
type Sizes struct{ Flows, Services, Backends int }

// Sizes returns the settings' limits.
func (s Settings) Sizes() Sizes {
	return Sizes{s.config.MaxFlows, s.config.MaxServices, s.config.MaxBackends}
}

// Machine is a node's kernel: real maps, and the real programs over them.
type Machine struct{ *kernel.Machine }

// NewMachine makes the maps for an agent with these limits, or smaller ones if compact.
func NewMachine(s Sizes, compact bool) (Machine, error) {
	config := kernel.Defaults()
	config.MaxFlows, config.MaxServices, config.MaxBackends = s.Flows, s.Services, s.Backends
	m, err := kernel.NewMachine(config, compact)
	return Machine{m}, err
}

// Inspect answers as the agent's subcommand of that name does.
func (m Machine) Inspect(query string) (string, error) {
	describe := map[string]func(*bytes.Buffer, *kernel.State) error{
		"services": describeServices, "flows": describeFlows, "usage": describeUsage, "metrics": describeMetrics, "prepare-downgrade": describeDowngrade,
	}[query]
	if describe == nil {
		return "", fmt.Errorf("the agent cannot be asked for %s in simulation", query)
	}
	var out bytes.Buffer
	err := describe(&out, &m.State)
	return out.String(), err
}

// Host is a simulated node, as its agent sees it.
type Host interface {
	Survey() (Node, error)
	Serve(address string, handler http.Handler) (io.Closer, error)
}

// Agent is one start of the agent on a machine.
type Agent struct {
	*agent.Core
	around Surroundings
}

// Surroundings are what an agent is started with, beside its flags.
type Surroundings struct {
	Host         Host
	NodeName     string
	ClusterCIDRs []netip.Prefix
	// Seed keys the programs' hashes.
	Seed uint64
	Log  *slog.Logger
}

// NewAgent returns an agent that has not opened its datapath.
func NewAgent(around Surroundings) *Agent {
	return &Agent{agent.NewCore(around.Host, around.NodeName, len(around.ClusterCIDRs) == 0, around.Log), around}
}

// Open adopts the machine's state. After an error the agent has ended, as the command would have.
func (a *Agent) Open(m Machine, s Settings) error {
	config := s.config
	config.ClusterCIDRs, config.Seed = a.around.ClusterCIDRs, a.around.Seed
	opened, err := m.Open(config)
	if err != nil {
		return err
	}
	native, err := agent.Native(opened, config.Keying(), a.around.Log)
	if err != nil {
		return err
	}
	return a.Begin(native)
}
