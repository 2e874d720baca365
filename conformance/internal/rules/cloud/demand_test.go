package cloud_test

import (
	"fmt"
	"testing"

	"github.com/throughline/throughline/conformance/internal/rules/cloud"
)

func TestForcedEvictions(t *testing.T) {
	zones := func(sizes []int) map[string]string {
		nodes := map[string]string{}
		for zone, size := range sizes {
			for i := range size {
				nodes[fmt.Sprint(zone, "-", i)] = fmt.Sprint(zone)
			}
		}
		return nodes
	}
	for _, c := range []struct {
		candidates, members []int
		limit, want         int
	}{
		{[]int{100, 100}, []int{24}, 24, 12},
		{[]int{100, 100, 100}, []int{12, 12}, 24, 8},
		{[]int{100, 100, 100, 100}, []int{8, 8, 8}, 24, 6},
		{[]int{100, 100, 100, 100, 100}, []int{6, 6, 6, 6}, 25, 4},
		{[]int{100, 100, 100, 100}, []int{83, 83, 84}, 250, 62},
		{[]int{101, 100, 100}, []int{83, 83, 84}, 250, 0},
		{[]int{240, 1, 1}, []int{22, 1, 1}, 24, 0},
		{[]int{240, 2, 1}, []int{22, 1, 1}, 24, 1},
		{[]int{3, 3}, []int{9, 9}, 24, 0},
		{[]int{3, 3}, []int{1, 1}, 1, 1},
		{nil, []int{3}, 24, 0},
	} {
		if got := (cloud.Demand{Candidates: zones(c.candidates)}).Forced(zones(c.members), c.limit); got != c.want {
			t.Errorf("members %v of %v at a limit of %d: %d evictions, want %d", c.members, c.candidates, c.limit, got, c.want)
		}
	}
}
