package kernel

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/cilium/ebpf"
)

// buildPin is a symbolic link whose target names the build of the pinned programs.
const buildPin = "build"

func (p *bpfPrograms) byName() map[string]**ebpf.Program {
	return map[string]**ebpf.Program{bpfProgIngress: &p.Ingress, bpfProgEgress: &p.Egress, bpfProgSweep: &p.Sweep}
}

func (c Config) build() string {
	sum := sha256.Sum256(c.object())
	return fmt.Sprintf("%s-%t-%x", c.Generation, c.ProtoDiff, sum[:8])
}

func (p pins) forgetBuild() error { return os.RemoveAll(p.path(programPins, buildPin)) }

// loadPrograms spares the verifier if the pinned programs are of this build.
func (d *Datapath) loadPrograms(spec *ebpf.CollectionSpec) error {
	if d.pins != "" {
		if err := d.pins.openPrograms(&d.previous); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if build, _ := os.Readlink(d.pins.path(programPins, buildPin)); build == d.config.build() {
			return d.pins.openPrograms(&d.programs)
		}
	}
	return d.load(spec, d.config, &d.programs)
}

// load loads a generation's programs over the state's maps.
func (s *State) load(spec *ebpf.CollectionSpec, config Config, into *bpfPrograms) error {
	if config.Generation != V1 {
		if err := spec.Variables[bpfVarProtoDiff].Set(encodeBool(config.ProtoDiff)); err != nil {
			return err
		}
	}
	shared := map[string]*ebpf.Map{}
	for name, m := range s.byName() {
		shared[name] = *m
	}
	if err := spec.LoadAndAssign(into, &ebpf.CollectionOptions{MapReplacements: shared}); err != nil {
		return fmt.Errorf("load the %s programs, which need CAP_BPF, CAP_PERFMON, CAP_NET_ADMIN and Linux 6.1: %w", config.Generation, err)
	}
	return nil
}

// openPrograms opens all the pinned programs, or none.
func (p pins) openPrograms(into *bpfPrograms) error {
	var opened bpfPrograms
	for name, program := range opened.byName() {
		var err error
		if *program, err = ebpf.LoadPinnedProgram(p.path(programPins, name), nil); err != nil {
			return errors.Join(fmt.Errorf("open the pinned %s program: %w", name, err), opened.Close())
		}
	}
	*into = opened
	return nil
}

// keep replaces the pinned programs, and names their build only once all are in place.
func (p pins) keep(programs *bpfPrograms, config Config) error {
	if build, _ := os.Readlink(p.path(programPins, buildPin)); build == config.build() {
		return nil
	}
	next := p.path(programPins, "next")
	if err := errors.Join(p.forgetBuild(), os.RemoveAll(next)); err != nil {
		return err
	}
	for name, program := range programs.byName() {
		if err := (*program).Pin(next); err != nil {
			return fmt.Errorf("pin the %s program: %w", name, err)
		}
		if err := os.Rename(next, p.path(programPins, name)); err != nil {
			return err
		}
	}
	return os.Symlink(config.build(), p.path(programPins, buildPin))
}

// Activate puts this generation's programs on every device, each in one atomic update.
func (d *Datapath) Activate() error {
	if d.home != nil {
		if err := d.home.keep(&d.programs, d.config); err != nil {
			return err
		}
	}
	d.active = true
	clear(d.hooked)
	return d.hookDevices()
}

// serving returns the programs that packets should meet now, which are nil on a node that never had any.
func (d *Datapath) serving() *bpfPrograms {
	switch {
	case d.active:
		return &d.programs
	case d.previous.Ingress != nil:
		return &d.previous
	}
	return nil
}
