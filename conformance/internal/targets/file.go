package targets

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/throughline/throughline/scenarios/timeline"
)

// fileFormat is the newest version of target files that this release reads. Version 2 added components.
const fileFormat = 2

// file is a target file. One with a single component may give that component's fields at the top.
type file struct {
	Format    int                `yaml:"format"`
	Name      string             `yaml:"name"`
	Version   string             `yaml:"version"`
	ProbeRate uint               `yaml:"probeRate"`
	Features  []timeline.Feature `yaml:"features"`
	Deadline  string             `yaml:"deadline"`
	Subset    string             `yaml:"subset"`

	// Mode picks one of Modes.
	Mode  string              `yaml:"mode"`
	Modes map[string]modeSpec `yaml:"modes"`

	Components []namedComponent `yaml:"components"`
	Only       componentSpec    `yaml:",inline"`
}

type namedComponent struct {
	Name string        `yaml:"name"`
	Spec componentSpec `yaml:",inline"`
}

// field reads one field of a file.
type field struct {
	name string
	read func() error
}

// origin is where a part of a target file stands.
type origin struct {
	// dir is the folder in which its relative paths begin.
	dir string
	// lines has the line of each field by its path, and prefix begins the paths of this part.
	lines  map[string]int
	prefix string
	// builtIn means that the user does not see the file, so messages name no line or field.
	builtIn bool
}

// read stops at the first mistake.
func (o origin) read(fields ...field) error {
	for _, f := range fields {
		switch err := f.read(); {
		case err != nil && o.builtIn:
			return err
		case err != nil:
			return fmt.Errorf("line %d: %s: %w", cmp.Or(o.lines[o.prefix+f.name], o.lines[o.prefix], 1), f.name, err)
		}
	}
	return nil
}

func load(path string) (*Target, error) {
	f, lines, err := decodeFile(path)
	if err != nil {
		return nil, err
	}
	t, err := f.target(origin{dir: filepath.Dir(path), lines: lines})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (f *file) target(from origin) (t *Target, err error) {
	if from.dir, err = filepath.Abs(from.dir); err != nil {
		return nil, err
	}
	if err := from.read(field{"mode", f.applyMode}); err != nil {
		return nil, err
	}
	t = &Target{Label: f.Name, Version: f.Version, Features: f.Features, ProbeRate: int64(f.ProbeRate), mode: f.Mode}
	err = from.read(field{"name", f.checkName}, field{"features", func() error { return checkFeatures(f.Features) }}, field{"components", f.checkComponents},
		field{"deadline", func() (err error) {
			t.Deadline, err = parseDeadline(cmp.Or(f.Deadline, defaultDeadline.String()))
			return err
		}})
	if err == nil {
		err = f.readComponents(t, from)
	}
	if f.Mode != "" {
		t.Label += ":" + f.Mode
	}
	if err != nil {
		return nil, err
	}
	// A target has the feature of a role's name exactly if it has the role.
	for _, role := range []timeline.Role{timeline.PolicyRole, timeline.GatewayRole, timeline.MembersRole} {
		t.Features = without(t.Features, timeline.Feature(role))
		if t.has(role) {
			t.Features = append(t.Features, timeline.Feature(role))
		}
	}
	for i := range t.Components {
		c := &t.Components[i]
		c.Build = cmp.Or(c.Build, strings.TrimSpace(c.Name+" "+t.Version))
	}
	return t, from.read(field{subsetOption, func() error { return t.chooseSubset(f.Subset) }})
}

func (f *file) readComponents(t *Target, from origin) error {
	if len(f.Components) == 0 {
		return f.readOnly(t, from)
	}
	for i, c := range f.Components {
		from.prefix = fmt.Sprintf("components[%d].", i)
		if err := c.Spec.addTo(t, c.Name, from); err != nil {
			return err
		}
	}
	return nil
}

// readOnly reads the one component of a file that lists none. Without roles it is a proxy, and with the
// feature policy it also enforces what the native policy controller distributes, as version 1 has it.
func (f *file) readOnly(t *Target, from origin) error {
	spec, enforces := f.Only, len(f.Only.Roles) == 0 && slices.Contains(f.Features, timeline.FeaturePolicy)
	if enforces {
		spec.Roles = []timeline.Role{timeline.ProxyRole, timeline.PolicyRole}
	} else if len(spec.Roles) == 0 {
		spec.Roles = []timeline.Role{timeline.ProxyRole}
	}
	if err := spec.addTo(t, f.Name, from); err != nil {
		return err
	}
	if enforces {
		t.Components[0].Watches = spec.Watches
		t.Components = append(t.Components, nativeController(timeline.PolicyRole))
	}
	return nil
}

func (f *file) checkName() error {
	if strings.TrimSpace(f.Name) == "" {
		return errors.New("missing: reports need something to call the target")
	}
	return nil
}

func checkFeatures(features []timeline.Feature) error {
	for _, feature := range features {
		if feature.About() == "" {
			return fmt.Errorf("unknown feature %q: the features are %v", feature, timeline.Features())
		}
	}
	return nil
}

// maxComponentName leaves room for the testbed's prefix in the name of a host.
const maxComponentName = 40

func (f *file) checkComponents() error {
	if len(f.Components) == 0 {
		return nil
	}
	if !reflect.ValueOf(f.Only).IsZero() {
		return errors.New("a file that lists components gives the command, and all that belongs to it, in each of them and not at the top")
	}
	for i, c := range f.Components {
		switch {
		case len(validation.IsDNS1123Label(c.Name)) > 0 || len(c.Name) > maxComponentName:
			return fmt.Errorf("component %d needs a name of at most %d lower-case letters, digits and hyphens, not %q", i+1, maxComponentName, c.Name)
		case slices.ContainsFunc(f.Components[:i], func(other namedComponent) bool { return other.Name == c.Name }):
			return fmt.Errorf("two are named %s", c.Name)
		}
	}
	if !slices.ContainsFunc(f.Components, func(c namedComponent) bool { return len(c.Spec.Roles) > 0 }) {
		return fmt.Errorf("none has a role, so no scenario would be about the target: the roles are %v", timeline.Roles())
	}
	return nil
}

func parseDeadline(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Second || d > time.Hour {
		return 0, fmt.Errorf("%q is not a duration from 1s to 1h", text)
	}
	return d, nil
}
