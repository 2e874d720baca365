package kernel

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"github.com/cilium/ebpf"
	"golang.org/x/sync/errgroup"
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

// holds reports whether the pinned programs are those of the configuration.
func (p pins) holds(config Config) bool {
	build, _ := os.Readlink(p.path(programPins, buildPin))
	return build == config.build()
}

func (p pins) forgetBuild() error { return os.RemoveAll(p.path(programPins, buildPin)) }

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
	// The verifier takes most of a first start, and can work on all programs at once.
	var group errgroup.Group
	for name, place := range into.byName() {
		group.Go(func() error {
			one := *spec
			one.Programs = map[string]*ebpf.ProgramSpec{name: spec.Programs[name]}
			loaded, err := ebpf.NewCollectionWithOptions(&one, ebpf.CollectionOptions{MapReplacements: shared})
			if err == nil {
				*place = loaded.DetachProgram(name)
				loaded.Close()
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		err = errors.Join(err, into.Close())
		*into = bpfPrograms{}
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
	if p.holds(config) {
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
