package view

import "fmt"

// Tally counts results by status.
type Tally map[Status]int

// String is "N passed, N failed", and then whichever other counts are not zero.
func (t Tally) String() string {
	text := fmt.Sprintf("%d passed, %d failed", t[Passed], t[Failed])
	if n := t[Known]; n > 0 {
		text += ", " + Count(n, "known failure")
	}
	if n := t[Errored]; n > 0 {
		text += ", " + Count(n, "error")
	}
	if n := t[Missing]; n > 0 {
		text += fmt.Sprintf(", %d missing", n)
	}
	if n := t[Skipped]; n > 0 {
		text += fmt.Sprintf(", %d skipped", n)
	}
	return text
}

// Count is a number with a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
