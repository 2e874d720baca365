// Package trackrecord has the faults that scenarios have shown in outside software, and recognises them in a failure.
package trackrecord

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// unreported starts the ID of a fault for which no upstream report is known.
const unreported = "throughline:"

// Fault is one bug of one implementation.
type Fault struct {
	// ID is the upstream report, as in kubernetes#122740, or else a name of Throughline's.
	ID             string
	Implementation string
	// Modes is empty if all have it.
	Modes []string
	// First and Last are the releases on which it was seen. Before and After are the nearest that pass, if any is known.
	Before, First, Last, After string
	// Symptom is what users see. Cause is given where there is no report that does.
	Symptom, Cause string

	// Rules are those that it breaks, the surest first. Protocol is empty if it hits all.
	Rules    []string
	Protocol string
	// Scenario shows it, and so do those that the expression Also matches.
	Scenario, Also string
	// AtStart means that it shows in any scenario whenever the build starts, and AtModeChange whenever it replaces another mode.
	AtStart, AtModeChange bool
	// Race means that only some runs show it.
	Race bool

	// Fails and Passes are targets, or OLD -> NEW for an upgrade. A variable stands for the user's own copy.
	Fails, Passes string
}

// All lists the faults, implementation by implementation.
func All() []Fault {
	return slices.Concat(kubeProxy(), cilium(), calico(), kubeNetworkPolicies(), others())
}

// Find returns the fault with that ID.
func Find(id string) (Fault, bool) {
	if id == "" {
		return Fault{}, false
	}
	all := All()
	if i := slices.IndexFunc(all, func(f Fault) bool { return f.ID == id }); i >= 0 {
		return all[i], true
	}
	return Fault{}, false
}

// Report is the upstream report, or is empty.
func (f Fault) Report() string {
	if strings.HasPrefix(f.ID, unreported) {
		return ""
	}
	return f.ID
}

// Releases says where the fault was seen.
func (f Fault) Releases() string {
	text := f.First
	if f.Last != f.First {
		text += " to " + f.Last
	}
	if len(f.Modes) > 0 {
		text += " in " + strings.Join(f.Modes, " or ") + " mode"
	}
	return text
}

// History says who has reported the fault, and which releases have it.
func (f Fault) History() string {
	text := fmt.Sprintf("%s; seen in %s %s", cmp.Or(f.Report(), "no upstream report known"), f.Implementation, f.Releases())
	if f.After != "" {
		text += ", and gone in " + f.After
	}
	return text
}

// Sentence tells the whole fault.
func (f Fault) Sentence() string { return f.Symptom + " (" + f.History() + ")" }

// repositories are on GitHub, by the name that a report begins with.
var repositories = map[string]string{
	"calico": "projectcalico/calico", "cilium": "cilium/cilium", "kpng": "kubernetes-sigs/kpng",
	"kube-router": "cloudnativelabs/kube-router", "kubernetes": "kubernetes/kubernetes", "traefik": "traefik/traefik",
	"kube-network-policies": "kubernetes-sigs/kube-network-policies",
}

// URL leads to a report such as kubernetes#122740. It is empty for any other text.
func URL(report string) string {
	if project, number, found := strings.Cut(report, "#"); found && repositories[project] != "" {
		return "https://github.com/" + repositories[project] + "/issues/" + number
	}
	return ""
}

// Release is one build of an implementation.
type Release struct{ Implementation, Mode, Version string }

// Sighting is a violation, with the build that was running.
type Sighting struct {
	Scenario, Rule, Protocol string
	// Replaced is the build that ran before, if the violation came in a step that started this one.
	Build, Replaced Release
}

// Match returns the ID of the first fault that accounts for the sighting, or nothing.
func Match(s Sighting) string {
	for _, f := range All() {
		if f.Affects(s.Build) && slices.Contains(f.Rules, s.Rule) && cmp.Or(f.Protocol, s.Protocol) == s.Protocol && f.showsIn(s) {
			return f.ID
		}
	}
	return ""
}

func (f Fault) showsIn(s Sighting) bool {
	switch {
	case f.AtModeChange:
		return s.Replaced.Implementation == s.Build.Implementation && s.Replaced.Mode != s.Build.Mode
	case f.AtStart:
		return s.Replaced != Release{} || f.Also != "" && f.ShownBy(s.Scenario)
	}
	return f.ShownBy(s.Scenario)
}

// ShownBy reports whether the scenario is one of the fault's, in either family.
func (f Fault) ShownBy(scenario string) bool {
	plain := strings.TrimSuffix(scenario, "-ipv6")
	return scenario == f.Scenario || plain == f.Scenario || f.Also != "" && regexp.MustCompile("^("+f.Also+")(-ipv6)?$").MatchString(scenario)
}

// Affects reports whether the build lies between the releases that are known to pass. One without a version may.
func (f Fault) Affects(r Release) bool {
	if r.Implementation != f.Implementation || len(f.Modes) > 0 && !slices.Contains(f.Modes, r.Mode) {
		return false
	}
	v, err := version.ParseGeneric(r.Version)
	return err != nil || (f.Before == "" || version.MustParseGeneric(f.Before).LessThan(v)) && (f.After == "" || v.LessThan(version.MustParseGeneric(f.After)))
}
