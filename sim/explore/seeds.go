package explore

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/throughline/throughline/conformance/engine"
)

// Seeds is a range that includes both ends. It is a command-line flag's value.
type Seeds struct{ First, Last uint64 }

// mostSeeds bounds one run, since its report has a result for each.
const mostSeeds = 1_000_000

// Set reads "A..B", or one number.
func (s *Seeds) Set(text string) error {
	first, last, isRange := strings.Cut(text, "..")
	if !isRange {
		last = first
	}
	a, errA := strconv.ParseUint(first, 10, 64)
	b, errB := strconv.ParseUint(last, 10, 64)
	if errA != nil || errB != nil {
		return fmt.Errorf("%q is not a seed or a range of seeds, such as 17 or 1..200", text)
	}
	*s = Seeds{a, b}
	return s.check()
}

func (s Seeds) check() error {
	switch {
	case s.First < 1 || s.Last < s.First:
		return fmt.Errorf("the seeds %s must start at 1 or above, and end no lower", s)
	case s.Last-s.First >= mostSeeds:
		return fmt.Errorf("the seeds %s are more than the %d that one run takes", s, mostSeeds)
	}
	return nil
}

func (s Seeds) String() string { return fmt.Sprintf("%d..%d", s.First, s.Last) }

// Type names the value in a command's help.
func (Seeds) Type() string { return "A..B" }

func nameOf(seed uint64) string { return fmt.Sprint("explore/seed-", seed) }

// shard returns the shard's seeds in order, and the same as a selection for the report.
func (s Seeds) shard(shard string) ([]uint64, engine.Chosen, error) {
	if err := s.check(); err != nil {
		return nil, engine.Chosen{}, err
	}
	cases := make([]engine.Case, s.Last-s.First+1)
	for i := range cases {
		cases[i].Name = nameOf(s.First + uint64(i))
	}
	chosen, err := engine.Selection{Shard: shard}.Choose(cases)
	if err != nil {
		return nil, chosen, err
	}
	mine := map[string]bool{}
	for _, c := range chosen.Cases {
		mine[c.Name] = true
	}
	var seeds []uint64
	for i, c := range cases {
		if mine[c.Name] {
			seeds = append(seeds, s.First+uint64(i))
		}
	}
	if len(seeds) == 0 {
		return nil, chosen, fmt.Errorf("the shard %s has none of the seeds %s", shard, s)
	}
	chosen.Only, chosen.Deselected = true, nil
	return seeds, chosen, nil
}
