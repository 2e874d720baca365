package targets

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/throughline/throughline/scenarios/timeline"
)

// modeSpec is one way to run a file's only component. Its roles and requirements replace the file's, and the rest is added.
type modeSpec struct {
	Roles    []timeline.Role    `yaml:"roles"`
	Requires *requirements      `yaml:"requires"`
	Features []timeline.Feature `yaml:"features"`
	Env      map[string]string  `yaml:"env"`
	Mounts   []mountSpec        `yaml:"mounts"`
}

func (f *file) applyMode() error {
	mode, known := f.Modes[f.Mode]
	switch {
	case f.Mode == "" && len(f.Modes) == 0:
		return nil
	case len(f.Components) > 0:
		return errors.New("modes are for a file with one component, whose fields stand at the top")
	case len(f.Modes) == 0:
		return fmt.Errorf("%s has no modes", f.Name)
	case !known:
		return fmt.Errorf("the mode %q is not one of %v", f.Mode, slices.Sorted(maps.Keys(f.Modes)))
	}
	c := &f.Only
	if len(mode.Roles) > 0 {
		c.Roles = mode.Roles
	}
	if mode.Requires != nil {
		c.Requires = *mode.Requires
	}
	if c.Env == nil {
		c.Env = map[string]string{}
	}
	maps.Copy(c.Env, mode.Env)
	f.Features, c.Mounts = append(f.Features, mode.Features...), append(c.Mounts, mode.Mounts...)
	return nil
}
