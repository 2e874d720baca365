package kernel

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/cilium/ebpf"
)

// Datapath is one generation's programs over a node's state. Apart from the
// methods of State, it is not safe for concurrent use.
type Datapath struct {
	State
	table
	config   Config
	settings bpfSettings
	// pins is empty if nothing is pinned.
	pins pins
	lock *os.File
	// home is the pins, or a simulated machine, or nil.
	home    home
	machine *Machine
	gate    gate
	// blank means that the maps were just made. A walk over an empty one takes as long as the map is large.
	blank bool

	programs bpfPrograms
	// previous holds the last agent's programs, if any. They serve until Activate.
	previous bpfPrograms
	active   bool
	node     Node
	// hooked holds the devices that have the serving programs, and listed those whose entry is up to date.
	hooked, listed map[int]bool
	// staged is TRAIT_STAGED in state.h.
	staged bool
}

// home is where programs stay, and go on serving, when their agent has ended.
type home interface {
	keep(*bpfPrograms, Config) error
	attach(index int, programs *bpfPrograms) error
	detachIf(unwanted func(index int) bool) error
}

// Open adopts or creates the state and loads the programs. Packets meet them only after Activate.
func Open(config Config, log *slog.Logger) (*Datapath, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	d := &Datapath{config: config, hooked: map[int]bool{}, listed: map[int]bool{}}
	if err := d.open(log); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// adopt takes over whatever the maps hold.
func (d *Datapath) adopt() error {
	if err := d.maps.Settings.Lookup(uint32(0), &d.settings); err != nil {
		return err
	}
	d.settings.UdpTimeout, d.settings.TcpTimeout = uint64(d.config.UDPTimeout), uint64(d.config.TCPTimeout)
	d.settings.Seed, d.settings.ManualClock = d.config.Seed, uint32(encodeBool(d.config.ManualClock))
	if err := d.storeSettings(); err != nil {
		return err
	}
	if err := d.adoptDevices(); err != nil {
		return err
	}
	return d.adoptTable()
}

// Close releases what the process holds. Pinned programs go on serving.
func (d *Datapath) Close() error {
	if d.machine != nil {
		return nil
	}
	err := errors.Join(d.programs.Close(), d.previous.Close(), d.State.Close())
	if d.lock != nil {
		err = errors.Join(err, d.lock.Close())
	}
	return err
}

func (d *Datapath) storeSettings() error {
	err := d.gate.pass()
	if err == nil && d.machine != nil {
		d.settings.Clock = d.machine.settings.Clock
		d.machine.settings = d.settings
	}
	if err == nil {
		err = d.maps.Settings.Put(uint32(0), &d.settings)
	}
	if err != nil {
		return fmt.Errorf("write the settings: %w", err)
	}
	return nil
}

// SetClock sets the time of a datapath with a manual clock. It must not go back.
func (d *Datapath) SetClock(now time.Duration) error {
	d.settings.Clock = uint64(now)
	return d.storeSettings()
}

// MaxFlows is the limit with which the flow table was made.
func (s *State) MaxFlows() int { return int(s.maps.Flows.MaxEntries()) / entriesPerFlow }

// Sweep frees expired entries. Packets ignore those by themselves, so when it
// runs matters only once a map is full.
func (d *Datapath) Sweep() error {
	if _, err := d.programs.Sweep.Run(&ebpf.RunOptions{}); err != nil {
		return fmt.Errorf("sweep expired flows: %w", err)
	}
	return nil
}
