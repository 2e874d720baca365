package filter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cilium/ebpf"

	"github.com/throughline/throughline/datapath/internal/hook"
	"github.com/throughline/throughline/datapath/internal/kernel"
)

// format numbers the layouts in maps.h and the names of the pins. It is the target of a symbolic link.
const format = "1"

// pins is the folder of the pinned maps.
type pins string

func pinsIn(bpffs string) pins { return pins(kernel.Annex(bpffs, "policy")) }

func (p pins) path(name string) string { return filepath.Join(string(p), name) }

// checkFormat refuses state that this build would misread. It wraps fs.ErrNotExist if there is none.
func (p pins) checkFormat() error {
	found, err := os.Readlink(p.path("format"))
	if err == nil && found != format {
		return fmt.Errorf("policy's state in %s has format %s, and this build reads only %s; `agent cleanup --policy` removes it, and lifts every policy", p, found, format)
	}
	return err
}

func (p pins) prepare() error {
	err := p.checkFormat()
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(string(p), 0o700); err == nil {
			err = os.Symlink(format, p.path("format"))
		}
	}
	return err
}

// openMap leaves a pinned map at the size that it has.
func (p pins) openMap(spec *ebpf.MapSpec) (*ebpf.Map, error) {
	m, err := ebpf.LoadPinnedMap(p.path(spec.Name), nil)
	if errors.Is(err, fs.ErrNotExist) {
		if m, err = ebpf.NewMap(spec); err == nil {
			err = m.Pin(p.path(spec.Name))
		}
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Exists reports whether an agent has left policy's state in bpffs.
func Exists(bpffs string) bool { return !errors.Is(pinsIn(bpffs).checkFormat(), fs.ErrNotExist) }

// OpenMaps opens the state pinned in bpffs, whether or not an agent is running.
func OpenMaps(bpffs string) (Maps, error) {
	p, m := pinsIn(bpffs), Maps{map[string]*ebpf.Map{}}
	if err := p.checkFormat(); errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("no agent with --policy has pinned its state in %s", bpffs)
	} else if err != nil {
		return m, err
	}
	for name := range (Limits{}).byName() {
		one, err := ebpf.LoadPinnedMap(p.path(name), &ebpf.LoadPinOptions{ReadOnly: true})
		if err != nil {
			return Maps{}, errors.Join(fmt.Errorf("open the %s map in %s: %w", name, p, err), m.Close())
		}
		m.all[name] = one
	}
	return m, nil
}

// Cleanup detaches the programs and removes their state, of whatever format. The proxy's stays.
func Cleanup(bpffs string) error {
	if !Exists(bpffs) {
		return nil
	}
	lock, err := kernel.Lock(bpffs)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := kernel.Hooks(bpffs, hook.AfterProxy).DetachIf(func(int) bool { return true }); err != nil {
		return err
	}
	// The format goes last, so that no map is ever found without it.
	p := pinsIn(bpffs)
	entries, err := os.ReadDir(string(p))
	for _, entry := range entries {
		if entry.Name() != "format" {
			err = errors.Join(err, os.RemoveAll(p.path(entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(string(p))
}
