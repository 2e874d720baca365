package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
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

// Choose applies the selection. Shards deal out what the filters leave, in order of name.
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
	shard, shards, err := s.shard()
	if err != nil {
		return chosen, err
	}
	matched := 0
	for _, c := range slices.SortedFunc(slices.Values(cases), func(a, b Case) int { return strings.Compare(a.Name, b.Name) }) {
		match := focus.MatchString(c.Name) && (s.Label == "" || labelled(c.Labels()))
		if match {
			match = matched%shards == shard-1
			matched++
		}
		if match {
			chosen.Cases = append(chosen.Cases, c)
		} else {
			chosen.Deselected = append(chosen.Deselected, c.Name)
		}
	}
	return chosen, nil
}

// Keep deselects every case but the named ones.
func (c Chosen) Keep(names []string) Chosen {
	kept := Chosen{Selection: c.Selection, Only: c.Only, Deselected: slices.Clone(c.Deselected)}
	for _, one := range c.Cases {
		if slices.Contains(names, one.Name) {
			kept.Cases = append(kept.Cases, one)
		} else {
			kept.Deselected = append(kept.Deselected, one.Name)
		}
	}
	return kept
}

func (s Selection) shard() (shard, shards int, err error) {
	if s.Shard == "" {
		return 1, 1, nil
	}
	i, n, _ := strings.Cut(s.Shard, "/")
	shard, _ = strconv.Atoi(i) // what is no number is out of range
	shards, _ = strconv.Atoi(n)
	if shard < 1 || shard > shards {
		return 0, 0, fmt.Errorf("the shard %q is not I/N with I from 1 to N, such as 2/3", s.Shard)
	}
	return shard, shards, nil
}
