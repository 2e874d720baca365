// Package targets turns the names and files of targets into components that a tier can start.
package targets

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/conformance/internal/tier/netns"
	"github.com/throughline/throughline/internal/trackrecord"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
	shipped "github.com/throughline/throughline/targets"
)

// defaultDeadline is generous: a target that works is never made to wait for it.
const defaultDeadline = 15 * time.Second

// Target is one build of an implementation: its components, and what is known of them.
type Target struct {
	// Label names it in results. It holds no path, version or digest, so that a baseline outlives them.
	Label      string
	Version    string
	Components []runner.Component
	Features   []timeline.Feature
	// Deadline is how long the target may take over a change, unless a scenario says.
	Deadline time.Duration
	// ProbeRate, unless it is zero, bounds the probes a second, for a target that handles them in user space.
	ProbeRate int64
	// Needs are of the kernel, and Programs must be on the PATH.
	Needs    []netns.Need
	Programs []Program
	// Subset is the strategy of its native subset controller, or empty for the default.
	Subset string
	// Notes qualify every result.
	Notes []string

	// kind is the name of a built-in target, and mode the one that it runs in, if it has several.
	kind, mode string
	// tuning has the settings of its mode that differ from the defaults, by their paths.
	tuning map[string]string
	// executable is the file whose digest identifies the build.
	executable string
	// image is the ID of the image that it runs in, if any.
	image string
	// settings adds to the command lines what else is in effect.
	settings []string
}

// has reports whether one of the target's components has the role.
func (t *Target) has(role timeline.Role) bool {
	return slices.ContainsFunc(t.Components, func(c runner.Component) bool { return c.Has(role) })
}

// proxyComponent begins a component that implements Services on each node.
func proxyComponent(name, build string) runner.Component {
	return runner.Component{Component: history.Component{Name: name, Roles: []timeline.Role{timeline.ProxyRole}, PerNode: true}, Build: build}
}

// Program is one that a target runs, with the package that usually has it.
type Program struct{ Name, Package string }

// Parse reads a target as the command line gives it.
func Parse(spec string) (t *Target, err error) {
	switch kind := kindOf(spec); {
	case kind == "native":
		t, err = parseNative(spec)
	case kind == "kube-proxy":
		t, err = parseKubeProxy(spec)
	case kind == "cilium-bpf":
		t, err = parseCilium(spec)
	case slices.Contains(shipped.Names(), kind) && (kind != spec || !exists(spec)):
		t, err = parseShipped(spec)
	default:
		if _, err := os.Stat(spec); err != nil {
			return nil, fmt.Errorf("target %q is not native[:v1|v2|v3], not kube-proxy:SOURCE, not cilium-bpf:DIR, not %s:SOURCE, and no target file: %w",
				spec, strings.Join(shipped.Names(), ":SOURCE, not "), err)
		}
		return load(spec)
	}
	if err != nil {
		return nil, fmt.Errorf("target %s: %w", spec, err)
	}
	t.kind = kindOf(spec)
	return t, nil
}

// MostServices is how many the target may be given. With far more rules, nf_tables locks the machine's kernel up for minutes.
func (t *Target) MostServices() int {
	if t.mode != "ipvs" && (t.kind == "kube-proxy" || t.kind == "kpng" || slices.Contains(t.Needs, netns.Nftables)) {
		return 2000
	}
	return 100_000
}

// Release names the build as the track record does. That of a user's target file names no implementation.
func (t *Target) Release() trackrecord.Release {
	return trackrecord.Release{Implementation: t.kind, Mode: t.mode, Version: t.Version}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func kindOf(spec string) string { return spec[:strings.IndexAny(spec+":", ":,")] }

// split takes KIND[:ARGUMENT][,KEY=VALUE...] apart, and refuses other keys than the given ones.
func split(spec string, keys ...string) (argument string, options map[string]string, err error) {
	parts := strings.Split(spec, ",")
	_, argument, _ = strings.Cut(parts[0], ":")
	options = map[string]string{}
	for _, option := range parts[1:] {
		switch key, value, _ := strings.Cut(option, "="); {
		case !slices.Contains(keys, key):
			return "", nil, fmt.Errorf("unknown option %q: the options are %s", key, strings.Join(keys, ", "))
		case value == "":
			return "", nil, fmt.Errorf("the option %s needs a value", key)
		case options[key] != "":
			return "", nil, fmt.Errorf("the option %s is given twice", key)
		default:
			options[key] = value
		}
	}
	return argument, options, nil
}

func without(features []timeline.Feature, lacking ...timeline.Feature) []timeline.Feature {
	return slices.DeleteFunc(slices.Clone(features), func(f timeline.Feature) bool { return slices.Contains(lacking, f) })
}

func (t *Target) describe() reports.Build {
	var settings []string
	for _, c := range t.Components {
		if c.PerNode || !c.Native {
			settings = slices.Concat(settings, []string{strings.Join(c.Command, " ")}, c.Env)
		}
	}
	return reports.Build{Name: t.Label, Version: t.Version, Digest: digest(t.executable), Image: t.image, Settings: append(settings, t.settings...)}
}

// digest is empty for a file that cannot be read.
func digest(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return ""
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}
