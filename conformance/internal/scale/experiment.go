package scale

import (
	"encoding/json"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
)

const (
	// LimiterRest outlasts the second for which kube-proxy puts off a sync that follows another.
	LimiterRest = 1200 * time.Millisecond
	// WindowRest outlasts the native agent's coalescing.
	WindowRest = 100 * time.Millisecond
)

// Experiment is what one sandbox measures. Only one proxy runs at a time, and they take turns.
type Experiment struct {
	Proxies []Proxy
	// Load has objects that stand for Loaded of each proxy's Services. The others are generated.
	Load   []json.RawMessage
	Loaded int
	// In each of the Rounds, each proxy starts on a fresh node and follows so many Changes, with a Rest before each.
	Rounds, Changes int
	Rest            time.Duration
	// Thorough adds a restart and a transfer to each round.
	Thorough bool
	// Batches of connections then go through the rules or programs that each one left on its last node.
	Batches int
	// Direct makes them batches of packets that go straight to a pod.
	Direct   bool
	Patience time.Duration
	// Stopped ends each proxy before the changes, which it then cannot follow.
	Stopped bool
}

// Proxy is a program, and how many Services it is given.
type Proxy struct {
	Name      string
	Component runner.Component
	// Path is its PATH, if that is not the usual one, and Rest replaces the experiment's.
	Path     string
	Rest     time.Duration
	Services int
	// Again measures a second start on the node, after a change that the first did not see.
	Again bool
}

// Samples are one proxy's.
type Samples struct {
	// Connect has the times of the batches' connections.
	Cold, Change, Connect []time.Duration
	// These are taken at the end of each round. Throughput is in bytes a second.
	Usage      []Usage
	Gap        []time.Duration
	Throughput []float64
}

// Usage is what a proxy has taken.
type Usage struct {
	// CPU, Resident and its Peak are those of its own process. Maps is the kernel's memory for the BPF maps that it holds. All but CPU are in bytes.
	CPU                  time.Duration
	Resident, Peak, Maps float64
	// TreeCPU and TreePeak include the programs that it runs.
	TreeCPU  time.Duration
	TreePeak float64
}
