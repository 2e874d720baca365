package targets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// componentSpec is what a target file says of one component.
type componentSpec struct {
	Roles          []timeline.Role            `yaml:"roles"`
	PerNode        *bool                      `yaml:"perNode"`
	Watches        map[timeline.Role][]string `yaml:"watches"`
	ControllerName string                     `yaml:"controllerName"`

	Source          string           `yaml:"source"`
	Program         string           `yaml:"program"`
	VersionCommand  []string         `yaml:"versionCommand"`
	Requires        requirements     `yaml:"requires"`
	Mounts          []mountSpec      `yaml:"mounts"`
	Settings        *settingsSpec    `yaml:"settings"`
	CNI             *cniSpec         `yaml:"cni"`
	CustomResources []customResource `yaml:"customResources"`

	Command       []string          `yaml:"command"`
	Env           map[string]string `yaml:"env"`
	Files         map[string]string `yaml:"files"`
	StopSignal    string            `yaml:"stopSignal"`
	StartDeadline string            `yaml:"startDeadline"`
	Objects       []map[string]any  `yaml:"objects"`
	Manifests     []string          `yaml:"manifests"`
	Ready         readiness         `yaml:"ready"`
	Hooks         hooks             `yaml:"hooks"`
	Kind          *installation     `yaml:"kind"`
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
	resourceName = regexp.MustCompile(`^[a-z0-9]+$`)
)

// componentReader checks a componentSpec, and makes a component of it.
type componentReader struct {
	componentSpec
	origin
	target *Target
	c      *runner.Component
	source source
}

// addTo adds the component to the target.
func (spec componentSpec) addTo(t *Target, name string, from origin) error {
	r := &componentReader{componentSpec: spec, origin: from, target: t}
	r.c = &runner.Component{Component: history.Component{Name: name}, Files: map[string]string{}}
	if !from.builtIn {
		r.c.Dir = from.dir
	}
	err := from.read(
		field{"roles", r.roles}, field{"perNode", r.perNode}, field{"watches", r.watches}, field{"controllerName", r.controllerName},
		field{"source", r.openSource}, field{"env", r.env}, field{"command", r.command}, field{"program", r.program},
		field{"versionCommand", r.version}, field{"requires", r.requires}, field{"files", r.files}, field{"settings", r.settings},
		field{"mounts", r.mounts}, field{"cni", r.cni}, field{"stopSignal", r.stopSignal}, field{"startDeadline", r.startDeadline},
		field{"objects", r.objects}, field{"customResources", r.customResources}, field{"manifests", r.manifests},
		field{"ready", r.ready}, field{"hooks", r.hooks}, field{"kind", r.kind})
	t.Components = append(t.Components, *r.c)
	return err
}

func checkRole(role timeline.Role) error {
	if !slices.Contains(timeline.Roles(), role) {
		return fmt.Errorf("unknown role %q: the roles are %v", role, timeline.Roles())
	}
	return nil
}

func (r *componentReader) roles() error {
	for _, role := range r.Roles {
		if err := checkRole(role); err != nil {
			return err
		}
	}
	r.c.Roles = slices.DeleteFunc(timeline.Roles(), func(role timeline.Role) bool { return !slices.Contains(r.Roles, role) })
	return nil
}

// perNode is true by default for what works on a node's packets.
func (r *componentReader) perNode() error {
	r.c.PerNode = *cmp.Or(r.PerNode, new(r.c.Has(timeline.ProxyRole) || r.c.Has(timeline.PolicyRole)))
	switch {
	case r.c.Has(timeline.ProxyRole) && !r.c.PerNode:
		return errors.New("a proxy runs on every node")
	case r.c.Has(timeline.SubsetRole) && (r.c.PerNode || len(r.c.Roles) > 1):
		return errors.New("a subset controller has one replica, and no other role")
	}
	return nil
}

func (r *componentReader) watches() error {
	r.c.Watches = map[timeline.Role][]string{timeline.PolicyRole: {"networkpolicies"}}
	for role, resources := range r.Watches {
		if !r.c.Has(role) {
			return cmp.Or(checkRole(role), fmt.Errorf("the component does not have the role %s", role))
		}
		if i := slices.IndexFunc(resources, func(name string) bool { return !resourceName.MatchString(name) }); i >= 0 {
			return fmt.Errorf("%q is not the plural of a resource, such as endpointslices", resources[i])
		}
		r.c.Watches[role] = resources
	}
	return nil
}

func (r *componentReader) controllerName() error {
	r.c.ControllerName = r.ControllerName
	switch gateway := r.c.Has(timeline.GatewayRole); {
	case gateway && !strings.Contains(r.ControllerName, "/"):
		return errors.New("a component with the role gateway needs the name that its GatewayClasses give, such as example.test/gateway")
	case !gateway && r.ControllerName != "":
		return errors.New("only a component with the role gateway has one")
	}
	return nil
}

func (r *componentReader) env() error {
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		if !variableName.MatchString(name) {
			return fmt.Errorf("%q is not the name of a variable", name)
		}
		value := r.seen(r.Env[name])
		if unknown := runner.Unknown(value, r.variables()); len(unknown) > 0 {
			return unknownVariable(unknown[0], r.variables())
		}
		r.c.Env = append(r.c.Env, name+"="+value)
	}
	return nil
}

func (r *componentReader) variables() []string {
	if r.c.PerNode {
		return runner.Variables()
	}
	return runner.ReplicaVariables()
}

func (r *componentReader) command() (err error) {
	switch {
	case len(r.Command) == 0 && r.Kind != nil:
		return nil
	case len(r.Command) == 0:
		return errors.New("missing: give the program and its arguments as a list")
	}
	r.c.Command, err = r.resolve(r.Command)
	if err == nil && r.target.executable == "" {
		_, r.target.executable, _ = r.find(r.c.Command[0]) // resolve has looked
	}
	return err
}

func (r *componentReader) files() error {
	for name := range r.Files {
		if !filepath.IsLocal(name) || name != filepath.Base(name) {
			return fmt.Errorf("%q is not the name of a file in the folder $(FILES)", name)
		}
		r.c.Files[name] = r.seen(r.Files[name])
	}
	return nil
}

func (r *componentReader) stopSignal() error {
	if r.StopSignal == "" {
		return nil
	}
	r.c.StopSignal = "SIG" + strings.TrimPrefix(strings.ToUpper(r.StopSignal), "SIG")
	if !slices.Contains(stopSignals, r.c.StopSignal) {
		return fmt.Errorf("%q is not one of %s", r.StopSignal, strings.Join(stopSignals, ", "))
	}
	return nil
}

func (r *componentReader) startDeadline() (err error) {
	if r.StartDeadline != "" {
		r.c.StartDeadline, err = parseDeadline(r.StartDeadline)
	}
	return err
}

func (r *componentReader) ready() (err error) {
	r.c.ReadyURL = r.Ready.HTTP
	if r.Ready.HTTP != "" {
		u, err := url.Parse(runner.Expand(r.Ready.HTTP, map[string]string{"NODE_IP": "127.0.0.1"}))
		if err == nil && u.Hostname() == "localhost" {
			u.Host = net.JoinHostPort("127.0.0.1", cmp.Or(u.Port(), "80"))
			r.c.ReadyURL = u.String()
		}
		if err == nil {
			_, err = netip.ParseAddr(u.Hostname())
		}
		if err != nil || u.Scheme != "http" {
			return fmt.Errorf("%q is not a URL in the node, such as http://127.0.0.1:10256/healthz", r.Ready.HTTP)
		}
	}
	r.c.ReadyCommand, err = r.resolve(r.Ready.Command)
	return err
}

func (r *componentReader) hooks() error {
	if h := r.Hooks; !r.c.PerNode && len(h.PodAttached)+len(h.BeforeDowngrade)+len(h.Dump)+len(h.Inspect) > 0 {
		return errors.New("only a component that runs on every node has any")
	}
	var errs []error
	resolve := func(name string, command []string, extra ...string) []string {
		command, err := r.resolve(command, extra...)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
		return command
	}
	r.c.PodAttached = resolve("podAttached", r.Hooks.PodAttached, runner.PodVariables()...)
	r.c.BeforeDowngrade = resolve("beforeDowngrade", r.Hooks.BeforeDowngrade)
	r.c.Dump, r.c.Inspect = resolve("dump", r.Hooks.Dump), map[string][]string{}
	for _, query := range slices.Sorted(maps.Keys(r.Hooks.Inspect)) {
		r.c.Inspect[query] = resolve("inspect "+query, r.Hooks.Inspect[query])
	}
	return errors.Join(errs...)
}
