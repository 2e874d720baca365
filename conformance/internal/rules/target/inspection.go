package target

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/rules"
	"github.com/throughline/throughline/scenarios/timeline"
)

// quoteLimit bounds how much of an answer a message repeats.
const quoteLimit = 300

// Unmet says which of an inspection's conditions its answer does not meet, or is empty.
func Unmet(in history.Inspection, earlier []history.Inspection) string {
	if found, _ := regexp.MatchString(in.Matches, in.Output); !found {
		return fmt.Sprintf("does not match %q: %.*q", in.Matches, quoteLimit, in.Output)
	}
	if lacks, err := regexp.Compile(in.Lacks); in.Lacks != "" && err == nil && lacks.MatchString(in.Output) {
		return fmt.Sprintf("still shows %.*q", quoteLimit, lacks.FindString(in.Output))
	}
	i := slices.IndexFunc(earlier, func(e history.Inspection) bool { return e.Name == in.SameAs })
	if i < 0 || earlier[i].Output == in.Output {
		return ""
	}
	return fmt.Sprintf("went from %.*q to %.*q", quoteLimit, without(earlier[i].Output, in.Output), quoteLimit, without(in.Output, earlier[i].Output))
}

// without returns the lines of text that other lacks.
func without(text, other string) string {
	others := strings.Split(other, "\n")
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(others, line) }), "\n")
}

func checkInspections(j *rules.Judging) {
	for i, in := range j.H.Inspections {
		if in.Error != "" {
			j.Doubt("inspecting %s on node %s: %s", in.Query, in.Node, in.Error)
		} else if unmet := Unmet(in, j.H.Inspections[:i]); unmet != "" {
			v := j.Record(rules.Finding{Rule: inspectionHolds, Blames: timeline.ProxyRole, Text: fmt.Sprintf("%s on node %s %s", in.Query, in.Node, unmet)}, in.Node, in.At)
			v.Promise = cmp.Or(in.Promise, v.Promise)
		}
	}
}
