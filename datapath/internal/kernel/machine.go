package kernel

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cilium/ebpf"
)

// Machine is a node's kernel in simulation. Its maps and its links outlive the
// datapaths that are opened on it, as pinned ones do. It is not safe for concurrent use.
type Machine struct {
	State
	// Gate, if set, is called before each write of a datapath. With an error, the write does not happen.
	Gate func() error

	sizes map[string]uint32
	// shrunk names the maps that are smaller than the configuration asked for.
	shrunk []string
	// loaded has the programs of each build that has been opened, and pinned the last that was activated.
	loaded map[variant]*bpfPrograms
	pinned bpfPrograms
	links  map[side]*ebpf.Program

	settings bpfSettings
	// recalled is the last reading of that counter.
	recalled uint64
}

type variant struct {
	generation Generation
	protoDiff  bool
}

type side struct {
	device int
	egress bool
}

// compactSizes are enough for most timelines. A walk over a map takes as long as the map is large, however empty.
var compactSizes = map[string]uint32{
	bpfMapFlows: 1 << 14, bpfMapServices: 1 << 8, bpfMapBackends: 1 << 11, bpfMapMembers: 1 << 11, bpfMapAffinity: 1 << 8,
	bpfMapFragments: 1 << 8, bpfMapEarly: 1 << 8, bpfMapDevices: 1 << 9, bpfMapAddresses: 1 << 5,
}

// NewMachine makes the maps that the configuration asks for. If compact, it makes them smaller: see [Machine.Outgrown].
func NewMachine(config Config, compact bool) (*Machine, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	m := &Machine{sizes: config.sizes(), loaded: map[variant]*bpfPrograms{}, links: map[side]*ebpf.Program{}}
	for name, size := range compactSizes {
		if asked, sized := m.sizes[name]; compact && (!sized || size < asked) {
			m.sizes[name], m.shrunk = size, append(m.shrunk, name)
		}
	}
	spec, err := config.spec(m.sizes)
	if err != nil {
		return nil, err
	}
	if err := m.create(spec); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Close unloads everything.
func (m *Machine) Close() error {
	err := m.State.Close()
	for _, programs := range m.loaded {
		err = errors.Join(err, programs.Close())
	}
	return err
}

// Open is the package's Open, on this machine. Each build's programs are loaded only once.
func (m *Machine) Open(config Config) (*Datapath, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	build := variant{config.Generation, config.ProtoDiff}
	if m.loaded[build] == nil {
		spec, err := config.spec(m.sizes)
		if err != nil {
			return nil, err
		}
		var programs bpfPrograms
		if err := m.load(spec, config, &programs); err != nil {
			return nil, err
		}
		m.loaded[build] = &programs
	}
	config.ManualClock = true
	d := &Datapath{
		State: m.State, config: config, machine: m, hooked: map[int]bool{}, listed: map[int]bool{},
		home: m, gate: m.pass, programs: *m.loaded[build], previous: m.pinned,
	}
	return d, d.adopt()
}

func (m *Machine) pass() error { return gate(m.Gate).pass() }

func (m *Machine) keep(programs *bpfPrograms, _ Config) error {
	err := m.pass()
	if err == nil {
		m.pinned = *programs
	}
	return err
}

func (m *Machine) attach(index int, programs *bpfPrograms) error {
	if err := m.link(side{index, true}, programs.Egress); err != nil || index == loopbackIndex {
		return err
	}
	return m.link(side{index, false}, programs.Ingress)
}

func (m *Machine) detachIf(unwanted func(index int) bool) (err error) {
	var devices []int
	for s := range maps.Keys(m.links) {
		if unwanted(s.device) {
			devices = append(devices, s.device)
		}
	}
	slices.Sort(devices)
	for _, device := range slices.Compact(devices) {
		err = errors.Join(err, m.link(side{device, true}, nil), m.link(side{device, false}, nil))
	}
	return err
}

func (m *Machine) link(s side, program *ebpf.Program) error {
	if err := m.pass(); err != nil {
		return err
	}
	m.links[s] = program
	if program == nil {
		delete(m.links, s)
	}
	return nil
}

// SetClock sets the programs' time. It must not go back.
func (m *Machine) SetClock(now time.Duration) error {
	if m.settings.Clock == uint64(now) {
		return nil
	}
	m.settings.Clock = uint64(now)
	return m.maps.Settings.Put(uint32(0), &m.settings)
}

// Ingress puts a frame through the program that a device has on that side, as Datapath.Run does, but in place.
func (m *Machine) Ingress(device int, frame []byte) (Fate, []byte, error) {
	return run(m.links[side{device, false}], device, frame)
}

// Egress does so for a frame that leaves by a device, and that entered by another or is FromNode.
func (m *Machine) Egress(device, entered int, frame []byte) (Fate, []byte, error) {
	// The program leaves what was routed afresh alone, and a run costs a system call.
	if entered == loopbackIndex {
		return Routed, frame, nil
	}
	return run(m.links[side{device, true}], entered, frame)
}

// Recalled returns how many copies of first fragments the programs have asked for since the last call.
// Each must enter as its original did, in a frame with room for any fragment.
func (m *Machine) Recalled() (int, error) {
	before := m.recalled
	var err error
	m.recalled, err = m.counter(bpfCounterCOUNTER_RECALLED)
	return int(m.recalled - before), err
}

// Outgrown reports whether a map that was made compact has been full, so that what happened since proves nothing.
func (m *Machine) Outgrown() (bool, error) {
	if len(m.shrunk) == 0 {
		return false, nil
	}
	counters, err := m.Counters()
	return slices.ContainsFunc(m.shrunk, func(name string) bool { return counters.Full[name] > 0 || name == bpfMapFlows && counters.Evicted > 0 }), err
}

// Reset makes the machine as it was when new, but for the programs that it has loaded.
func (m *Machine) Reset() error {
	m.Gate, m.pinned, m.settings = nil, bpfPrograms{}, bpfSettings{}
	clear(m.links)
	m.recalled = 0
	all := &m.maps
	err := errors.Join(
		empty[bpfAddress, uint8](all.Addresses), empty[bpfClient, bpfPreference](all.Affinity), empty[bpfSlot, bpfBackend](all.Backends),
		empty[bpfPlace, bpfPart](all.Early), empty[uint32, bpfTrait](all.Devices), empty[bpfTuple, bpfFlow](all.Flows), empty[bpfDatagram, bpfTrail](all.Fragments),
		empty[bpfMember, bpfBackend](all.Members), empty[bpfRange, uint8](all.Ranges), empty[bpfFrontend, bpfService](all.Services),
		all.Settings.Put(uint32(0), &m.settings), all.Pressure.Put(uint32(0), make([]byte, all.Pressure.ValueSize())))
	counters := make([]uint32, all.Counters.MaxEntries())
	for i := range counters {
		counters[i] = uint32(i)
	}
	_, failed := all.Counters.BatchUpdate(counters, make([]uint64, len(counters)*ebpf.MustPossibleCPU()), nil)
	return errors.Join(err, failed)
}
