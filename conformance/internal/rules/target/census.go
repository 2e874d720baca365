package target

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
)

// slack is how far a count may stay above the earlier one. The canary's own last changes leave a few things that a target has yet to tidy.
const slack = 8

// Leaks says what has grown since the census that this one is to be compared with.
func Leaks(c history.Census, earlier []history.Census) (grown []string) {
	i := slices.IndexFunc(earlier, func(e history.Census) bool { return e.Name == c.Against })
	if i < 0 {
		return nil
	}
	for _, kind := range slices.Sorted(maps.Keys(c.Counts)) {
		if before, counted := earlier[i].Counts[kind]; counted && c.Counts[kind] > before+slack {
			grown = append(grown, fmt.Sprintf("%s went from %d to %d", kind, before, c.Counts[kind]))
		}
	}
	return grown
}

func checkCensuses(j *rules.Judging) {
	for i, c := range j.H.Censuses {
		if grown := Leaks(c, j.H.Censuses[:i]); len(grown) > 0 {
			j.Record(rules.Finding{Rule: nothingLeaks, Text: fmt.Sprintf("on node %s, %s", c.Node, strings.Join(grown, ", and "))}, c.Node, c.At)
		}
	}
}
