package targets

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/topology/rootfs"
)

// sourceVariable begins a path within the component's source.
const sourceVariable = "$(SOURCE)"

type requirements struct {
	// Programs has the package of each.
	Programs map[string]string `yaml:"programs"`
	Kernel   []netns.Need      `yaml:"kernel"`
}

type mountSpec struct {
	Source string `yaml:"source"`
	Target string `yaml:"target"`
}

type cniSpec struct {
	Mode    string           `yaml:"mode"`
	Path    []string         `yaml:"path"`
	Plugins []map[string]any `yaml:"plugins"`
}

func (r *componentReader) openSource() (err error) {
	if r.Source == "" {
		return nil
	}
	name := r.Source
	if _, err := os.Stat(r.beside(name)); err == nil || strings.HasPrefix(name, ".") {
		name = r.beside(name)
	}
	if r.source, err = openSource(name); err == nil {
		r.source.use(r.target, r.c)
	}
	return err
}

// beside returns the path, on this machine, of a file that the target file names.
func (r *componentReader) beside(path string) string {
	rest, inSource := strings.CutPrefix(path, sourceVariable)
	switch {
	case inSource && r.source.IsImage():
		return rootfs.Within(r.source.Dir, rest)
	case inSource:
		return filepath.Join(cmp.Or(r.source.Dir, "/"), rest)
	case filepath.IsAbs(path) || strings.HasPrefix(path, "$("):
		return path
	}
	return filepath.Join(r.dir, path)
}

// seen rewrites the text's paths within the source as the component sees them.
func (r *componentReader) seen(text string) string {
	prefix := strings.TrimSuffix(r.source.Dir, "/")
	if r.source.IsImage() {
		prefix = ""
	}
	return strings.ReplaceAll(text, sourceVariable, prefix)
}

func (r *componentReader) requires() error {
	var programs []Program
	for _, name := range slices.Sorted(maps.Keys(r.Requires.Programs)) {
		programs = append(programs, Program{name, r.Requires.Programs[name]})
	}
	for _, need := range r.Requires.Kernel {
		if !slices.Contains(netns.Needs(), need) {
			return fmt.Errorf("kernel: %q is not one of %q", need, netns.Needs())
		}
	}
	programs, err := r.source.needs(programs)
	r.target.Programs, r.target.Needs = append(r.target.Programs, programs...), append(r.target.Needs, r.Requires.Kernel...)
	return err
}

func (r *componentReader) mounts() error {
	for _, m := range r.Mounts {
		if m.Source == "" || !filepath.IsAbs(m.Target) || filepath.Clean(m.Target) == "/" {
			return fmt.Errorf("each needs a source, and a target that is an absolute path below /, not %q and %q", m.Source, m.Target)
		}
		from := r.beside(m.Source)
		if unknown := runner.Unknown(from, r.variables()); len(unknown) > 0 {
			return unknownVariable(unknown[0], r.variables())
		}
		if _, err := os.Stat(from); err != nil && !strings.Contains(from, "$(") {
			return err
		}
		r.c.Mounts = append(r.c.Mounts, runner.Mount{Source: from, Target: filepath.Clean(m.Target)})
	}
	return nil
}

func (r *componentReader) cni() error {
	spec := r.CNI
	switch {
	case spec == nil:
		return nil
	case !r.c.PerNode:
		return errors.New("only a component that runs on every node can bring network plugins")
	case spec.Mode != "primary" && spec.Mode != "chained":
		return fmt.Errorf("mode: %q is not primary, where the first plugin makes a pod's link, or chained, where the testbed has made it", spec.Mode)
	case runner.Build(r.target.Components).CNI() != nil:
		return errors.New("an earlier component brings network plugins too, and a node has one chain of them")
	}
	config, err := json.Marshal(map[string]any{"cniVersion": "1.0.0", "name": "throughline", "plugins": spec.Plugins})
	if err != nil {
		return err
	}
	list, err := libcni.NetworkConfFromBytes(config)
	if err != nil || len(list.Plugins) == 0 {
		return fmt.Errorf("plugins: give each plugin's configuration, with its type: %w", cmp.Or(err, errors.New("there is none")))
	}
	r.c.CNI = &runner.CNI{Primary: spec.Mode == "primary", Config: string(config)}
	folders := spec.Path
	if len(folders) == 0 {
		folders = []string{sourceVariable + "/opt/cni/bin", "/usr/lib/cni"}
	}
	for _, dir := range folders {
		if !r.source.IsImage() {
			dir = r.beside(dir)
		}
		r.c.CNI.Path = append(r.c.CNI.Path, r.seen(dir))
	}
	for _, plugin := range list.Plugins {
		if !slices.ContainsFunc(r.c.CNI.Path, func(dir string) bool {
			_, _, err := r.source.Find(filepath.Join(dir, plugin.Network.Type))
			return err == nil
		}) {
			return fmt.Errorf("there is no network plugin %s in %s", plugin.Network.Type, strings.Join(r.c.CNI.Path, " or "))
		}
	}
	return nil
}

var versionNumber = regexp.MustCompile(`\bv?\d+\.\d+\.\d+[-+.\w]*`)

// version asks the first component that has a versionCommand, unless the file states the version.
func (r *componentReader) version() error {
	if len(r.VersionCommand) == 0 || r.target.Version != "" {
		return nil
	}
	command, err := r.resolve(r.VersionCommand)
	if err != nil {
		return err
	}
	program, _, err := r.find(command[0])
	if err != nil {
		return err
	}
	answer, err := r.source.ask(program, command[1:]...)
	if r.target.Version = versionNumber.FindString(answer); err == nil && r.target.Version == "" {
		err = fmt.Errorf("%s names no version: it says %.200q", strings.Join(command, " "), strings.TrimSpace(answer))
	}
	return err
}

// program names the file whose digest identifies the build. It is the first command's, unless a component says.
func (r *componentReader) program() error {
	if r.Program == "" {
		return nil
	}
	command, err := r.resolve([]string{r.Program})
	if err == nil {
		_, r.target.executable, err = r.find(command[0])
	}
	return err
}
