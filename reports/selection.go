package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// parts returns the runs that the report holds: itself, unless it is merged.
func (r *Report) parts() []Part {
	if len(r.Parts) > 0 {
		return r.Parts
	}
	targets := r.targetNames()
	for _, t := range r.Targets {
		targets = append(targets, t.Name)
	}
	return []Part{{Run: r.Run, Targets: sortedSet(targets), Tiers: r.tiers(), Deselected: r.Deselected}}
}

// selection tells what a report's runs chose not to run.
type selection struct {
	parts      []Part
	deselected []map[string]bool // for each part
	// single marks one run, which by choosing its tier and target left out all others.
	// A merged report is held to the whole baseline, so that a lost part is noticed.
	single bool
}

func (r *Report) selection() selection {
	s := selection{parts: r.parts(), single: r.Run != nil && len(r.Parts) == 0}
	for _, p := range s.parts {
		set := make(map[string]bool, len(p.Deselected))
		for _, name := range p.Deselected {
			set[name] = true
		}
		s.deselected = append(s.deselected, set)
	}
	return s
}

// leavesOut reports whether every run that could have produced old chose not to.
func (s selection) leavesOut(old *Result, byTarget bool) bool {
	covered := false
	for i, p := range s.parts {
		if !admits(p.Tiers, old.Tier) || byTarget && old.Target != "" && !admits(p.Targets, old.Target) {
			continue
		}
		if !s.deselected[i][old.Scenario] && (p.Run == nil || !p.Run.Only) {
			return false
		}
		covered = true
	}
	return covered || s.single
}

// admits takes an empty list, as a run with no results has, for any value.
func admits(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }

// missingShards describes each sharded run of which the parts hold only some.
func missingShards(parts []Part) []string {
	type sharding struct {
		targets, focus, label, deal string
		total                       int
	}
	sets := map[sharding][]Part{}
	for _, p := range parts {
		if p.Run == nil {
			continue
		}
		_, total, _ := strings.Cut(p.Run.Shard, "/")
		if n, err := strconv.Atoi(total); err == nil {
			key := sharding{strings.Join(p.Targets, ", "), p.Run.Focus, p.Run.Label, p.Run.Deal, n}
			sets[key] = append(sets[key], p)
		}
	}
	var gaps []string
	for key, set := range sets {
		var cause string
		for other := range sets {
			if other.deal != key.deal && other.targets == key.targets && other.total == key.total {
				cause = ", and other shards divided other scenarios: all need the same release, --focus and --label"
			}
		}
		tiers := map[string]bool{}
		for _, p := range set {
			for _, tier := range p.Tiers {
				tiers[tier] = true
			}
		}
		for tier := range tiers {
			var have []string
			for _, p := range set {
				if admits(p.Tiers, tier) {
					have = append(have, p.Run.Shard)
				}
			}
			if have = sortedSet(have); len(have) < key.total {
				gaps = append(gaps, fmt.Sprintf("%s on %s has only %d of its %d shards (%s)%s",
					cmp.Or(key.targets, "the run"), tier, len(have), key.total, strings.Join(have, ", "), cause))
			}
		}
	}
	return sortedSet(gaps)
}
