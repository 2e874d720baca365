package members_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	"pgregory.net/rapid"

	"github.com/throughline/throughline/controlplane/internal/plannertest"
	"github.com/throughline/throughline/controlplane/members"
	"github.com/throughline/throughline/controlplane/reconcile"
	"github.com/throughline/throughline/internal/seeded"
)

func member(i int) members.Member {
	return members.Member{Name: fmt.Sprint("m", i), IPv4: fmt.Sprintf("198.19.%d.%d", i/250, i%250+1)}
}

func farm(list ...members.Member) map[string]any {
	return map[string]any{
		"apiVersion": members.Services.APIVersion(), "kind": "NetworkService", "metadata": map[string]any{"namespace": "default", "name": "farm"},
		"spec": members.Spec{Ports: []members.Port{{Name: "http", Port: 80}}, Members: list},
	}
}

func shards(c *plannertest.Cluster) []discoveryv1.EndpointSlice {
	return plannertest.List[discoveryv1.EndpointSlice](c, "EndpointSlice")
}

// listings counts how often each member is in a shard.
func listings(c *plannertest.Cluster) map[string]int {
	counts := map[string]int{}
	for _, shard := range shards(c) {
		for _, e := range shard.Endpoints {
			counts[*e.Hostname]++
		}
	}
	return counts
}

func TestShardsStayFewAndWholeThroughAnyChangeAndCrash(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		c, present := plannertest.New(t, members.New()), map[int]bool{}
		for step := range 2 {
			before, single := maps.Clone(present), step > 0 && rapid.Bool().Draw(t, "single")
			if first := rapid.IntRange(0, 210).Draw(t, "first"); single && present[first] {
				delete(present, first)
			} else if present[first] = true; !single {
				clear(present)
				for i := range rapid.SampledFrom([]int{0, 50, 100, 101, 200, 201}).Draw(t, "size") {
					present[first/8+i] = true
				}
			}
			var list []members.Member
			for _, i := range slices.Sorted(maps.Keys(present)) {
				list = append(list, member(i))
			}
			c.Apply(farm(list...))
			c.AfterWrite = func() {
				if len(before) == 0 {
					return
				}
				counts := listings(c)
				for i := range before {
					if present[i] && counts[member(i).Name] == 0 {
						t.Fatalf("member %d is in no shard between two writes", i)
					}
				}
			}
			allowed := rapid.IntRange(0, 4).Draw(t, "writes before the crash")
			c.Refuse = func(reconcile.Write) error {
				if allowed--; allowed < 0 {
					return errors.New("crashed")
				}
				return nil
			}
			writes := c.Settle()
			c.Refuse = nil
			c.Restart(members.New())
			writes = slices.DeleteFunc(append(writes, c.Settle()...), func(w string) bool { return !strings.Contains(w, "EndpointSlice") })

			counts := listings(c)
			if single && len(writes) > 2 {
				t.Fatalf("one member's change cost %v", writes)
			}
			if got := shards(c); len(got) != max((len(list)+99)/100, 1) || got[0].Name != "farm.shard-0" || len(counts) != len(list) {
				t.Fatalf("%d members are %d in %d shards", len(list), len(counts), len(got))
			}
			for _, m := range list {
				if counts[m.Name] != 1 {
					t.Fatalf("%s is listed %d times", m.Name, counts[m.Name])
				}
			}
		}
	})
}

func TestAChangeOfFamilyLeavesNoGap(t *testing.T) {
	c := plannertest.New(t, members.New())
	both := members.Member{Name: "both", IPv4: "198.19.9.1"}
	c.Apply(farm(member(1), both))
	c.Settle()
	both.IPv6 = "2001:db8::1"
	c.Apply(farm(member(1), both))
	c.AfterWrite = func() {
		if listings(c)["both"] == 0 {
			t.Fatal("the member is in no shard between two writes")
		}
	}
	c.Settle()
	if got := shards(c); len(got) != 1 || got[0].Name != "farm.shard-0" || got[0].AddressType != discoveryv1.AddressTypeIPv6 {
		t.Errorf("the shards are %v", got)
	}
	status := plannertest.List[members.NetworkService](c, "NetworkService")[0].Status
	if got := status.Conditions[0]; got.Reason != "MembersUnaddressable" || !strings.Contains(got.Message, "1 of 2 members have no usable IPv6 address, first m1") {
		t.Errorf("the condition is %v", got)
	}
}

func TestAnAddressThatNoSliceMayListFailsOnlyItsMember(t *testing.T) {
	for _, address := range []string{"", "127.0.0.1", "169.254.1.1", "0.0.0.0", "2001:db8::1", "nonsense"} {
		c := plannertest.New(t, members.New())
		c.Apply(farm(member(1), members.Member{Name: "odd", IPv4: address}))
		c.Settle()
		if got := listings(c); !maps.Equal(got, map[string]int{"m1": 1}) {
			t.Errorf("with %q the shards list %v", address, got)
		}
	}
}
