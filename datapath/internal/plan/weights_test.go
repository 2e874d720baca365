package plan_test

import (
	"math"
	"net/netip"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/datapath/internal/plan"
	"github.com/throughline/throughline/internal/seeded"
)

// shareOf has its number as the port of all its backends.
func shareOf(number, backends int, weight uint64) plan.Share {
	s := plan.Share{Weight: weight}
	for i := range backends {
		s.Active = append(s.Active, plan.Backend{Addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 19, 0, byte(i + 1)}), uint16(number))})
	}
	return s
}

func TestSmallWeightsAreExactAndTakeFewSlots(t *testing.T) {
	slots := map[uint16]int{}
	for _, b := range plan.Weighted([]plan.Share{shareOf(1, 2, 60), shareOf(2, 3, 30), shareOf(3, 0, 10), shareOf(4, 2, 0)}).Active {
		slots[b.Addr.Port()]++
	}
	if len(slots) != 3 || slots[1] != 6 || slots[2] != 3 || slots[plan.Refusal.Addr.Port()] != 1 {
		t.Errorf("the slots by share are %v", slots)
	}
}

func TestAnyWeightsAreMetWithinAPercentAndNoFlowLosesItsBackend(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var shares []plan.Share
		var total float64
		want := map[uint16]float64{}
		for i := range rapid.IntRange(1, 16).Draw(t, "shares") {
			s := shareOf(i+1, rapid.IntRange(min(1, 1/(i+1)), 40).Draw(t, "backends"), rapid.Uint64Range(1, 1_000_000).Draw(t, "weight"))
			shares, total = append(shares, s), total+float64(s.Weight)
			want[uint16((i+1)*min(len(s.Active), 1))] += float64(s.Weight)
		}
		pool, got := plan.Weighted(shares), map[uint16]float64{}
		for _, b := range pool.Active {
			got[b.Addr.Port()] += 1 / float64(len(pool.Active))
		}
		for port, weight := range want {
			if got[port] == 0 || math.Abs(got[port]-weight/total) > 0.01 {
				t.Fatalf("share %d has %f of the slots, and %f of the weight", port, got[port], weight/total)
			}
		}
		for _, s := range shares {
			for _, b := range s.Active {
				if slices.Contains(pool.Active, b) == slices.Contains(pool.Draining, b) {
					t.Fatalf("%v must be either active or draining", b)
				}
			}
		}
	})
}
