package targets

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/throughline/throughline/conformance/internal/runner"
	"github.com/throughline/throughline/scenarios/timeline"
)

// Job gives the timeline its builds.
func (p *Plan) Job(t *timeline.Timeline, seed uint64) (*runner.Job, error) {
	job := &runner.Job{
		Timeline: *t, Features: p.Features, Seed: seed, First: t.Build, Subset: cmp.Or(p.To.Subset, p.With.Subset, defaultSubset),
		Builds: map[string]runner.Build{},
	}
	for _, target := range p.Targets() {
		job.Deadline = max(job.Deadline, target.Deadline)
		if target.ProbeRate > 0 {
			job.ProbeRate = min(cmp.Or(job.ProbeRate, target.ProbeRate), target.ProbeRate)
		}
	}
	job.Deadline = cmp.Or(time.Duration(t.Deadline), job.Deadline)
	names := []string{timeline.From, timeline.To, t.Build}
	for a := range t.Actions() {
		if a.Start == nil {
			continue
		}
		// The nodes begin with whichever build the first swap leaves.
		names, job.First = append(names, a.Start.Build), cmp.Or(job.First, map[string]string{timeline.To: timeline.From, timeline.From: timeline.To}[a.Start.Build])
	}
	job.First = cmp.Or(job.First, timeline.To)
	for _, name := range names {
		if name == "" || job.Builds[name] != nil {
			continue
		}
		target, err := p.named(name)
		if err != nil {
			return nil, err
		}
		job.Builds[name] = p.assemble(target, t)
		if err := fitNative(job.Builds[name], job); err != nil {
			return nil, err
		}
	}
	return job, nil
}

func (p *Plan) named(build string) (*Target, error) {
	switch {
	case build == timeline.From:
		return p.From, nil
	case build == timeline.To:
		return p.To, nil
	case kindOf(build) != "native":
		return nil, fmt.Errorf("a scenario can pin native builds only, not %q", build)
	}
	return Parse(build)
}

// rolesOf lists the roles that must be filled for the timeline to run.
func rolesOf(t *timeline.Timeline) []timeline.Role {
	return slices.Compact(append([]timeline.Role{timeline.ProxyRole}, t.Subjects()...))
}

// serving returns the components that have one of the roles and, if there are any, those that have no role at all.
func (t *Target) serving(roles []timeline.Role) []runner.Component {
	if !slices.ContainsFunc(roles, t.has) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Components), func(c runner.Component) bool { return len(c.Roles) > 0 && !slices.ContainsFunc(roles, c.Has) })
}

// emptyRoles lists those that the timeline needs and the target does not have.
func (t *Target) emptyRoles(line *timeline.Timeline) []timeline.Role {
	return slices.DeleteFunc(rolesOf(line), t.has)
}

// cannotFill says why the roles that the target leaves empty cannot be filled, or is empty.
func (p *Plan) cannotFill(t *Target, line *timeline.Timeline) string {
	empty := t.emptyRoles(line)
	for _, role := range empty {
		if !p.With.has(role) {
			return fmt.Sprintf("neither %s nor %s has a component with the role %s", t.Label, p.With.Label, role)
		}
	}
	for _, c := range p.With.serving(empty) {
		// The native agent enforces what the native policy controller distributes.
		if c.Native && c.Has(timeline.PolicyRole) && t.has(timeline.ProxyRole) {
			return "the native policy engine runs only beside the native proxy"
		}
		if i := slices.IndexFunc(c.Roles, t.has); i >= 0 {
			return fmt.Sprintf("%s and %s would both have the role %s", t.Label, c.Name, c.Roles[i])
		}
	}
	return ""
}

// assemble returns the target's components that the timeline needs, and those that fill its empty roles.
func (p *Plan) assemble(t *Target, line *timeline.Timeline) runner.Build {
	roles := rolesOf(line)
	build := slices.Concat(t.serving(roles), p.With.serving(t.emptyRoles(line)))
	for i := range build {
		c := &build[i]
		c.Roles = slices.DeleteFunc(slices.Clone(c.Roles), func(role timeline.Role) bool { return !slices.Contains(roles, role) })
		c.Slot = slotOf(*c, build[:i])
	}
	return build
}

// slotOf names a component after its first role, unless an earlier one has taken that name.
func slotOf(c runner.Component, earlier []runner.Component) string {
	for _, role := range timeline.Roles() {
		slot := role.Host()
		if c.PerNode {
			slot = string(role)
		}
		if c.Has(role) && slot != "" && !slices.ContainsFunc(earlier, func(other runner.Component) bool { return other.Slot == slot }) {
			return slot
		}
	}
	if c.PerNode {
		return "component-" + c.Name
	}
	return timeline.ReservedPrefix + "component-" + c.Name
}
