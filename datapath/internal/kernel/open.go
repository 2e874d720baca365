package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/cilium/ebpf"
	"golang.org/x/sync/errgroup"
)

// noPrealloc is BPF_F_NO_PREALLOC.
const noPrealloc = 1

// open finds or makes the maps and the programs. If all are pinned, it does not even read the object.
func (d *Datapath) open(log *slog.Logger) error {
	sizes, pinned := d.config.sizes(), 0
	if d.config.BPFFS != "" {
		if err := d.openPins(); err != nil {
			return err
		}
	}
	for name, m := range d.byName() {
		if *m == nil {
			continue
		}
		if wanted, sized := sizes[name]; sized && wanted != (*m).MaxEntries() {
			log.Warn("a pinned map keeps its size until `agent cleanup`", "map", name, "size", (*m).MaxEntries(), "wanted", wanted)
		}
		sizes[name], pinned = (*m).MaxEntries(), pinned+1
	}
	if d.maps.Flows != nil {
		if preallocated := d.maps.Flows.Flags()&noPrealloc == 0; preallocated != d.config.PreallocateFlows {
			log.Warn("the pinned flow table stays as it was made until `agent cleanup`", "preallocated", preallocated)
			d.config.PreallocateFlows = preallocated
		}
	}
	var err error
	if whole := pinned == len(d.byName()); whole && d.pins.holds(d.config) {
		err = d.pins.openPrograms(&d.programs)
	} else {
		err = d.complete(sizes)
	}
	if err != nil {
		return err
	}
	d.blank = pinned == 0
	return d.adopt()
}

// openPins takes the lock, and opens whatever is pinned.
func (d *Datapath) openPins() (err error) {
	d.pins = pinsIn(d.config.BPFFS)
	d.home = d.pins
	if d.lock, err = d.pins.lock(); err != nil {
		return err
	}
	if err := d.pins.prepare(); err != nil {
		return err
	}
	for name, m := range d.byName() {
		if *m, err = ebpf.LoadPinnedMap(d.pins.path(mapPins, name), nil); errors.Is(err, fs.ErrNotExist) {
			// Pinned programs know nothing of a new map.
			err = d.pins.forgetBuild()
		}
		if err != nil {
			return fmt.Errorf("open the %s map: %w", name, err)
		}
	}
	if err := d.pins.openPrograms(&d.previous); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// complete makes and pins the maps that are missing, and loads the programs.
func (d *Datapath) complete(sizes map[string]uint32) error {
	spec, err := d.config.spec(sizes)
	if err != nil {
		return err
	}
	if err := d.create(spec); err != nil {
		return err
	}
	for name, m := range d.byName() {
		if d.pins != "" && !(*m).IsPinned() {
			if err := (*m).Pin(d.pins.path(mapPins, name)); err != nil {
				return fmt.Errorf("pin the %s map: %w", name, err)
			}
		}
	}
	return d.load(spec, d.config, &d.programs)
}

// spec reads the generation's object, and gives its maps the sizes.
func (c Config) spec(sizes map[string]uint32) (*ebpf.CollectionSpec, error) {
	spec, err := ebpf.LoadCollectionSpecFromReader(bytes.NewReader(c.object()))
	if err != nil {
		return nil, err
	}
	for name, size := range sizes {
		spec.Maps[name].MaxEntries = size
	}
	if c.PreallocateFlows {
		spec.Maps[bpfMapFlows].Flags &^= noPrealloc
	}
	return spec, nil
}

// create checks the maps that the state has, and makes the others. It makes them all at once, since each clears megabytes.
func (s *State) create(spec *ebpf.CollectionSpec) error {
	var group errgroup.Group
	for name, m := range s.byName() {
		group.Go(func() (err error) {
			if *m != nil {
				if err := spec.Maps[name].Compatible(*m); err != nil {
					return fmt.Errorf("open the %s map: %w", name, err)
				}
			} else if *m, err = ebpf.NewMap(spec.Maps[name]); err != nil {
				return fmt.Errorf("create the %s map, which needs CAP_BPF: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}
