package targets

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// fileFormat is the newest version of target files that this release reads. A file that does not say is of version 1.
const fileFormat = 1

// file is a target file.
type file struct {
	Format  int    `yaml:"format"`
	Name    string `yaml:"name"`
	Version string `yaml:"version"`

	Command    []string           `yaml:"command"`
	Features   []timeline.Feature `yaml:"features"`
	Env        map[string]string  `yaml:"env"`
	StopSignal string             `yaml:"stopSignal"`
	Deadline   string             `yaml:"deadline"`
	Subset     string             `yaml:"subset"`
	Objects    []map[string]any   `yaml:"objects"`
	Ready      readiness          `yaml:"ready"`
	Hooks      hooks              `yaml:"hooks"`
	Kind       *installation      `yaml:"kind"`
}

type readiness struct {
	HTTP    string   `yaml:"http"`
	Command []string `yaml:"command"`
}

type hooks struct {
	PodAttached     []string            `yaml:"podAttached"`
	BeforeDowngrade []string            `yaml:"beforeDowngrade"`
	Dump            []string            `yaml:"dump"`
	Inspect         map[string][]string `yaml:"inspect"`
}

var (
	stopSignals  = []string{"SIGTERM", "SIGINT", "SIGQUIT", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGKILL"}
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

func load(path string) (*Target, error) {
	f, lines, err := decodeFile(path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	t := &Target{Label: f.Name, Version: f.Version, Features: f.Features, Deadline: defaultDeadline}
	t.Name, t.Dir = strings.TrimSpace(f.Name+" "+f.Version), dir
	for _, part := range []struct {
		field string
		read  func(*Target) error
	}{
		{"name", f.name}, {"env", f.env}, {"command", f.command}, {"features", f.features}, {"stopSignal", f.stopSignal},
		{"deadline", f.deadline}, {"objects", f.objects}, {"ready", f.ready}, {"hooks", f.hooks}, {subsetOption, f.subset}, {"kind", f.kind},
	} {
		if err := part.read(t); err != nil {
			return nil, fmt.Errorf("%s: line %d: %s: %w", path, max(lines[part.field], 1), part.field, err)
		}
	}
	return t, nil
}

func (f *file) name(*Target) error {
	if strings.TrimSpace(f.Name) == "" {
		return errors.New("missing: reports need something to call the target")
	}
	return nil
}

func (f *file) env(t *Target) error {
	for _, name := range slices.Sorted(maps.Keys(f.Env)) {
		if !variableName.MatchString(name) {
			return fmt.Errorf("%q is not the name of a variable", name)
		}
		if unknown := runner.Unknown(f.Env[name], runner.Variables()); len(unknown) > 0 {
			return unknownVariable(unknown[0], runner.Variables())
		}
		t.Env = append(t.Env, name+"="+f.Env[name])
	}
	return nil
}

func unknownVariable(name string, known []string) error {
	return fmt.Errorf("$(%s) is not one of %s; write $$(%[1]s) to pass it on as it is", name, strings.Join(known, ", "))
}

func (f *file) command(t *Target) (err error) {
	if len(f.Command) == 0 && f.Kind != nil {
		return nil
	} else if len(f.Command) == 0 {
		return errors.New("missing: give the program and its arguments as a list")
	}
	if t.Command, err = f.resolve(t, f.Command, nil); err == nil {
		t.executable, _ = runner.LookPath(t.Command[0], runner.Path()) // resolve has looked
	}
	return err
}

// resolve checks a command, and makes its program's path independent of the working folder.
func (f *file) resolve(t *Target, command, extra []string) ([]string, error) {
	if len(command) == 0 {
		return nil, nil
	}
	return f.locate(t, command, slices.Concat(runner.Variables(), extra, slices.Sorted(maps.Keys(f.Env))))
}

// locate is resolve for a command that may refer to the known variables.
func (f *file) locate(t *Target, command, known []string) ([]string, error) {
	// A shell script has its own use for $(...), in lower case.
	for _, name := range runner.Unknown(strings.Join(command, " "), known) {
		if name == strings.ToUpper(name) {
			return nil, unknownVariable(name, known)
		}
	}
	program := command[0]
	switch {
	case strings.Contains(program, "$("):
		return command, nil
	case !strings.Contains(program, "/"):
		path := runner.Expand(cmp.Or(f.Env["PATH"], "$(PATH)"), map[string]string{"PATH": runner.Path()})
		if _, err := runner.LookPath(program, path); err != nil {
			return nil, fmt.Errorf("%q is %w; write ./%s for a program beside this file", program, err, program)
		}
		return command, nil
	case !filepath.IsAbs(program):
		program = filepath.Join(t.Dir, program)
		if _, err := os.Stat(program); err != nil {
			if here, _ := filepath.Abs(command[0]); executable(here) == nil {
				program = here
			}
		}
	}
	return append([]string{program}, command[1:]...), executable(program)
}

func executable(path string) error {
	if _, err := exec.LookPath(path); err != nil {
		return fmt.Errorf("cannot run %s: %w", path, errors.Unwrap(err))
	}
	return nil
}

func (f *file) features(*Target) error {
	for _, feature := range f.Features {
		if feature.About() == "" {
			return fmt.Errorf("unknown feature %q: the features are %v", feature, timeline.Features())
		}
	}
	return nil
}

func (f *file) stopSignal(t *Target) error {
	if f.StopSignal == "" {
		return nil
	}
	if t.StopSignal = "SIG" + strings.TrimPrefix(strings.ToUpper(f.StopSignal), "SIG"); !slices.Contains(stopSignals, t.StopSignal) {
		return fmt.Errorf("%q is not one of %s", f.StopSignal, strings.Join(stopSignals, ", "))
	}
	return nil
}

func (f *file) deadline(t *Target) (err error) {
	if f.Deadline == "" {
		return nil
	}
	if t.Deadline, err = time.ParseDuration(f.Deadline); err != nil || t.Deadline < time.Second || t.Deadline > time.Hour {
		return fmt.Errorf("%q is not a duration from 1s to 1h", f.Deadline)
	}
	return nil
}

func (f *file) objects(t *Target) error {
	for i, object := range f.Objects {
		o := proxyConfig(object)
		if o.text("apiVersion") == "" || o.text("kind") == "" || o.text("metadata.name") == "" {
			return fmt.Errorf("object %d needs an apiVersion, a kind and a metadata.name", i+1)
		}
		body, err := json.Marshal(object)
		if err != nil {
			return fmt.Errorf("object %d: %w", i+1, err)
		}
		t.Objects = append(t.Objects, body)
	}
	return nil
}

func (f *file) ready(t *Target) (err error) {
	if t.ReadyURL = f.Ready.HTTP; t.ReadyURL != "" {
		u, err := url.Parse(runner.Expand(t.ReadyURL, map[string]string{"NODE_IP": "127.0.0.1"}))
		if err == nil && u.Hostname() == "localhost" {
			u.Host = net.JoinHostPort("127.0.0.1", cmp.Or(u.Port(), "80"))
			t.ReadyURL = u.String()
		}
		if err == nil {
			_, err = netip.ParseAddr(u.Hostname())
		}
		if err != nil || u.Scheme != "http" {
			return fmt.Errorf("%q is not a URL in the node, such as http://127.0.0.1:10256/healthz", f.Ready.HTTP)
		}
	}
	t.ReadyCommand, err = f.resolve(t, f.Ready.Command, nil)
	return err
}

func (f *file) hooks(t *Target) error {
	var errs []error
	resolve := func(name string, command []string, extra ...string) []string {
		command, err := f.resolve(t, command, extra)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
		return command
	}
	t.PodAttached = resolve("podAttached", f.Hooks.PodAttached, runner.PodVariables()...)
	t.BeforeDowngrade = resolve("beforeDowngrade", f.Hooks.BeforeDowngrade)
	t.Dump, t.Inspect = resolve("dump", f.Hooks.Dump), map[string][]string{}
	for _, query := range slices.Sorted(maps.Keys(f.Hooks.Inspect)) {
		t.Inspect[query] = resolve("inspect "+query, f.Hooks.Inspect[query])
	}
	return errors.Join(errs...)
}
