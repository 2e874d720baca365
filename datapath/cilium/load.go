package cilium

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/cilium/ebpf"
)

const (
	// mapSize replaces the objects' sizes, which are too small for flows, or cost each node hundreds of megabytes.
	mapSize = 1 << 16
	// readOnlyToPrograms is BPF_F_RDONLY_PROG. Only some versions set it, so a map that has it could not be shared.
	readOnlyToPrograms = 1 << 7
)

// mapSet holds the maps that both objects share, with each other and with the next version.
type mapSet struct {
	// dir is where they are pinned, or empty if they are not.
	dir  string
	log  *slog.Logger
	open map[role]*ebpf.Map
}

// get adopts the map that has the spec's role, or creates it. It changes the spec to match.
func (s *mapSet) get(spec *ebpf.MapSpec) (m *ebpf.Map, err error) {
	r := roleOf(spec.Name)
	spec.Flags &^= readOnlyToPrograms
	if spec.MaxEntries > mapSize || spec.Type == ebpf.LRUHash {
		spec.MaxEntries = mapSize
	}
	if m = s.open[r]; m == nil {
		if m, err = s.adoptOrCreate(r, spec); err != nil {
			return nil, fmt.Errorf("the map %s: %w", spec.Name, err)
		}
		s.open[r] = m
	}
	spec.MaxEntries, spec.Flags = m.MaxEntries(), m.Flags()
	return m, nil
}

func (s *mapSet) adoptOrCreate(r role, spec *ebpf.MapSpec) (*ebpf.Map, error) {
	if s.dir == "" {
		return ebpf.NewMap(spec)
	}
	path := filepath.Join(s.dir, string(r))
	m, err := ebpf.LoadPinnedMap(path, nil)
	if err == nil {
		if m.Type() == spec.Type && m.KeySize() == spec.KeySize && m.ValueSize() == spec.ValueSize {
			return m, nil
		}
		s.log.Warn("this version lays a map out differently, so it starts empty", "map", r)
		err = errors.Join(m.Close(), os.Remove(path))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if m, err = ebpf.NewMap(spec); err != nil {
		return nil, err
	}
	if err := m.Pin(path); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// loaded is a pair of objects in the kernel.
type loaded struct {
	maps         mapSet
	host, socket *ebpf.Collection
	// calls holds the tail calls, for as long as it is open or pinned. It is nil if there are none.
	calls *ebpf.Map
}

// load attaches nothing. With an empty dir it pins nothing either.
func (o objects) load(dir string, uplink int, log *slog.Logger) (l *loaded, err error) {
	l = &loaded{maps: mapSet{dir, log, map[role]*ebpf.Map{}}}
	if l.host, err = l.add(o.host, uplink); err == nil {
		l.socket, err = l.add(o.socket, uplink)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *loaded) add(o *object, uplink int) (*ebpf.Collection, error) {
	if err := o.configure(settingsFor(uplink)); err != nil {
		return nil, fmt.Errorf("%s: %w", o.path, err)
	}
	options, calls := ebpf.CollectionOptions{MapReplacements: map[string]*ebpf.Map{}}, ""
	for name, spec := range o.Maps {
		spec.Pinning, spec.Extra = ebpf.PinNone, nil
		switch {
		case roleOf(name) == callsMap:
			calls = name
			for slot, program := range o.tails {
				spec.Contents = append(spec.Contents, ebpf.MapKV{Key: slot, Value: program})
			}
		case spec.Type == ebpf.Hash || spec.Type == ebpf.LRUHash || spec.Type == ebpf.LPMTrie:
			m, err := l.maps.get(spec)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", o.path, explain(err))
			}
			options.MapReplacements[name] = m
		}
	}
	collection, err := ebpf.NewCollectionWithOptions(o.CollectionSpec, options)
	if err != nil {
		return nil, fmt.Errorf("%s: the kernel refuses it: %w", o.path, explain(err))
	}
	if calls != "" {
		l.calls = collection.Maps[calls]
	}
	return collection, nil
}

// explain replaces the library's guess at why permission was denied.
func explain(err error) error {
	if strings.Contains(err.Error(), "MEMLOCK") {
		return fmt.Errorf("loading BPF needs root: %w", fs.ErrPermission)
	}
	return err
}

// close releases what the process holds. What is pinned stays.
func (l *loaded) close() {
	for _, collection := range []*ebpf.Collection{l.host, l.socket} {
		if collection != nil {
			collection.Close()
		}
	}
	for _, m := range l.maps.open {
		_ = m.Close() // nothing is buffered
	}
}
