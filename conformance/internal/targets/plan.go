package targets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Choice names what to test, as the command line does: one target, or two builds, or nothing for the default.
type Choice struct {
	Target, From, To string
	// With fills the roles that the target leaves empty. The default is native.
	With string
}

// Plan is what a run tests: the builds that upgrades and downgrades swap, which may be one.
type Plan struct {
	Label          string
	From, To, With *Target
	// Features are those that both builds are held to. A user of the older build relies on all that it has.
	Features []timeline.Feature
	// Compares means that the user named two builds.
	Compares bool
	// bare is the default target, which alone runs scenarios that pin their builds.
	bare bool
}

// NewPlan reads the targets.
func NewPlan(choice Choice) (p *Plan, err error) {
	from, to := choice.From, choice.To
	p = &Plan{Compares: from != ""}
	switch {
	case choice.Target != "" && (from != "" || to != ""):
		return nil, errors.New("give either a target, or both the builds to go from and to")
	case (from == "") != (to == ""):
		return nil, errors.New("an upgrade needs both builds: the one to go from, and the one to go to")
	case p.Compares:
	case choice.Target == "" || choice.Target == "native":
		from, to, p.bare = "native:v2", "native:v3", true
	default:
		to = choice.Target
	}
	if p.To, err = Parse(to); err != nil {
		return nil, err
	}
	p.From, p.Label = p.To, p.To.Label
	if from != "" {
		if p.From, err = Parse(from); err != nil {
			return nil, err
		}
	}
	if p.Compares {
		p.Label = p.From.Label + " -> " + p.To.Label
	}
	if p.With, err = Parse(cmp.Or(choice.With, "native")); err != nil {
		return nil, fmt.Errorf("--with: %w", err)
	}
	if p.borrowsProxy() && !p.With.has(timeline.ProxyRole) {
		return nil, fmt.Errorf("neither %s nor %s has a component with the role proxy, and every scenario needs Services", p.Label, p.With.Label)
	}
	if p.borrowsProxy() && cmp.Or(choice.With, "native") != "native" {
		p.Label += " with " + p.With.Label
	}
	p.Features = p.heldTo()
	return p, p.checkNetworks()
}

// checkNetworks refuses builds that cannot follow one another under pods that keep running.
func (p *Plan) checkNetworks() error {
	describe := func(t *Target) string {
		switch cni := runner.Build(t.Components).CNI(); {
		case cni == nil:
			return "no network plugin"
		case cni.Primary:
			return "a primary network plugin"
		}
		return "chained network plugins"
	}
	if from, to := describe(p.From), describe(p.To); from != to {
		return fmt.Errorf("%s has %s and %s has %s, so pods would have to be made anew, which no upgrade in place does", p.From.Label, from, p.To.Label, to)
	}
	if p.borrowsProxy() && runner.Build(p.To.Components).CNI() != nil && runner.Build(p.With.Components).CNI() != nil {
		return fmt.Errorf("both %s and %s bring network plugins, and a node has one chain of them", p.To.Label, p.With.Label)
	}
	return nil
}

func (p *Plan) borrowsProxy() bool {
	return !p.From.has(timeline.ProxyRole) || !p.To.has(timeline.ProxyRole)
}

// ownFeatures are those that no other target can have on a target's behalf.
var ownFeatures = []timeline.Feature{
	timeline.FeatureGateway, timeline.FeatureGatewayAddresses, timeline.FeatureGatewayTCP, timeline.FeatureGatewayUDP, timeline.FeatureMembers,
	timeline.FeatureGatewayMethods, timeline.FeatureGatewayPorts, timeline.FeatureGatewayQueries, timeline.FeatureGatewayTLS, timeline.FeatureGatewayTLSTerminate,
	timeline.FeaturePolicy, timeline.FeaturePolicyClient, timeline.FeaturePolicyRevoke, timeline.FeatureInspect, timeline.FeatureIPv6, timeline.FeatureSCTP,
	timeline.FeaturePolicyEndPort, timeline.FeaturePolicyHairpin, timeline.FeaturePolicyPodBlocks,
}

// featuresOf adds those of the proxy that a build borrows.
func (p *Plan) featuresOf(t *Target) []timeline.Feature {
	if t.has(timeline.ProxyRole) {
		return t.Features
	}
	proxyLacks := without([]timeline.Feature{timeline.FeatureIPv6, timeline.FeatureSCTP}, p.With.Features...)
	return slices.Concat(without(t.Features, proxyLacks...), without(p.With.Features, ownFeatures...))
}

// testbedFeatures say how a build is tested, or what it can be rolled back to. No cluster loses them in an upgrade.
var testbedFeatures = []timeline.Feature{timeline.FeatureInspect, timeline.FeatureProtocolDowngrade, timeline.FeatureGatewayAddresses, timeline.FeatureSocketBalancing}

func (p *Plan) heldTo() []timeline.Feature {
	held := without(p.featuresOf(p.From), without(testbedFeatures, p.featuresOf(p.To)...)...)
	return slices.Compact(slices.Sorted(slices.Values(held)))
}

// Lost lists the features that the older build declares and the newer does not.
func (p *Plan) Lost() []timeline.Feature { return without(p.Features, p.featuresOf(p.To)...) }

// Untuned says, a sentence each, which of the older build's settings the newer does not follow.
func (p *Plan) Untuned() (sentences []string) {
	for _, path := range slices.Sorted(maps.Keys(p.From.tuning)) {
		_, name, _ := strings.Cut(path, ".")
		value := p.From.tuning[path]
		if p.To.tuning[path] == value || p.To.tuning[p.To.mode+"."+name] == value {
			continue
		}
		sentence := fmt.Sprintf("The setting %s: %s stops applying", path, value)
		if slices.Contains([]string{"masqueradeAll", "masqueradeBit", "syncPeriod", "minSyncPeriod"}, name) && p.To.kind == p.From.kind && p.To.mode == "nftables" {
			sentence += fmt.Sprintf(", since nftables mode reads nftables.%s", name)
		}
		sentences = append(sentences, sentence+".")
	}
	return sentences
}

// Control returns the plan that stays on the older build, which shows what was broken before.
func (p *Plan) Control() *Plan {
	return &Plan{Label: p.From.Label, From: p.From, To: p.From, With: p.With, Features: p.Features}
}

// builds returns the plan's builds, each once.
func (p *Plan) builds() []*Target { return slices.Compact([]*Target{p.From, p.To}) }

// Targets returns the plan's builds and, if its proxy runs beside them, the target that fills their empty roles.
func (p *Plan) Targets() []*Target {
	if p.borrowsProxy() {
		return append(p.builds(), p.With)
	}
	return p.builds()
}

// Components lists those of all the plan's targets.
func (p *Plan) Components() (all []runner.Component) {
	for _, t := range p.Targets() {
		all = append(all, t.Components...)
	}
	return all
}

// CheckCommands fails if a component can only be installed in a real cluster.
func (p *Plan) CheckCommands() error {
	for _, c := range p.Components() {
		if len(c.Command) == 0 {
			return fmt.Errorf("the target %s has no command, so it runs only on the tier kind", c.Build)
		}
	}
	return nil
}

// Describe says for a report what is tested.
func (p *Plan) Describe() reports.Target {
	described := reports.Target{Name: p.Label, Features: without(p.Features, p.Lost()...)}
	for _, t := range p.builds() {
		described.Builds = append(described.Builds, t.describe())
	}
	if p.borrowsProxy() {
		described.With = new(p.With.describe())
	}
	return described
}

// Unsupported says why the plan cannot run the timeline, or is empty.
func (p *Plan) Unsupported(t *timeline.Timeline) string {
	if t.Build != "" && !p.bare {
		return "the scenario pins its own native builds"
	}
	for _, target := range p.builds() {
		if reason := cmp.Or(target.cannotBeJudgedBy(t), p.cannotFill(target, t)); reason != "" {
			return reason
		}
	}
	if lacking := without(t.Needs(), p.Features...); len(lacking) > 0 {
		return fmt.Sprintf("the target does not declare %v", lacking)
	}
	for a := range t.Actions() {
		for _, target := range p.builds() {
			if a.Inspect != nil && !slices.ContainsFunc(target.Components, func(c runner.Component) bool { return c.Inspect[a.Inspect.Query] != nil }) {
				return fmt.Sprintf("the target has no hook to inspect %s", a.Inspect.Query)
			}
		}
	}
	return ""
}

// cannotBeJudgedBy says why the timeline's verdict would not be about the target, or is empty.
func (t *Target) cannotBeJudgedBy(line *timeline.Timeline) string {
	subjects := line.Subjects()
	if slices.Contains(line.Labels, timeline.NativeOnly) {
		for _, role := range subjects {
			if !t.has(role) || slices.ContainsFunc(t.Components, func(c runner.Component) bool { return c.Has(role) && !c.Native }) {
				return "the scenario tests Throughline's own custom resources or strategies"
			}
		}
	}
	// What a cloud's balancer forwards also tests the proxy behind it.
	if slices.ContainsFunc(subjects, t.has) || len(line.Controllers) == 0 && t.has(timeline.ProxyRole) {
		return ""
	}
	return fmt.Sprintf("%s has no component with the role %s", t.Label, subjects[0])
}
