package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/throughline/throughline/scenarios/timeline"
)

// Selection narrows a run. Its zero value selects everything.
type Selection struct {
	// Focus is a regular expression for names, Label a Ginkgo label filter, and Shard "I/N" with I from 1.
	Focus, Label, Shard string
}

// Chosen is the outcome of a selection.
type Chosen struct {
	Selection
	Cases      []Case
	Deselected []string
	// Deal is a digest of how the cases were dealt to shards, if they were.
	Deal string
	// Only means that the cases were given in place of the catalog.
	Only bool
}

// Labels returns what a label filter can ask of the case: its group, its own
// labels, and the features that it needs, or "core" if there is none.
func (c Case) Labels() []string {
	group, _, _ := strings.Cut(c.Name, "/")
	labels := []string{group}
	if c.Scenario == nil {
		return labels
	}
	t, err := c.Scenario.Timeline()
	if err != nil {
		return labels
	}
	labels = append(labels, t.Labels...)
	needs := t.Needs()
	for _, f := range needs {
		labels = append(labels, string(f))
	}
	if t.Build != "" {
		labels = append(labels, "pinned")
	} else if len(needs) == 0 {
		labels = append(labels, "core")
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// Choose applies the selection. A long case must be asked for, by that label or by its whole name.
// Shards deal out what the filters leave, by its estimated cost.
func (s Selection) Choose(cases []Case) (Chosen, error) {
	chosen := Chosen{Selection: s}
	focus, err := regexp.Compile(s.Focus)
	if err != nil {
		return chosen, fmt.Errorf("the focus %q: %w", s.Focus, err)
	}
	labelled, err := types.ParseLabelFilter(s.Label)
	if err != nil {
		return chosen, fmt.Errorf(`the label filter %q is not an expression such as "udp && !ipv6"`, s.Label)
	}
	shard, shards, err := parseShard(s.Shard)
	if err != nil {
		return chosen, err
	}
	cases = slices.SortedFunc(slices.Values(cases), func(a, b Case) int { return strings.Compare(a.Name, b.Name) })
	matches := func(c Case) bool {
		labels := c.Labels()
		wanted := !slices.Contains(labels, timeline.Long) || strings.Contains(s.Label, timeline.Long) || s.Focus == "^"+regexp.QuoteMeta(c.Name)+"$" || len(cases) == 1
		return wanted && focus.MatchString(c.Name) && (s.Label == "" || labelled(labels))
	}
	if s.Shard != "" {
		dealt := deal(slices.DeleteFunc(slices.Clone(cases), func(c Case) bool { return !matches(c) }), shards)
		chosen.Deal, matches = digest(dealt), func(c Case) bool { return dealt[c.Name] == shard }
	}
	for _, c := range cases {
		if matches(c) {
			chosen.Cases = append(chosen.Cases, c)
		} else {
			chosen.Deselected = append(chosen.Deselected, c.Name)
		}
	}
	return chosen, nil
}

// Keep deselects every case but the named ones.
func (c Chosen) Keep(names []string) Chosen {
	kept := Chosen{Selection: c.Selection, Deal: c.Deal, Only: c.Only, Deselected: slices.Clone(c.Deselected)}
	for _, one := range c.Cases {
		if slices.Contains(names, one.Name) {
			kept.Cases = append(kept.Cases, one)
		} else {
			kept.Deselected = append(kept.Deselected, one.Name)
		}
	}
	return kept
}
