package kernel

import (
	"errors"
	"maps"
	"net/netip"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/datapath/internal/plan"
)

func anyEntry(t *rapid.T, f family) plan.Entry {
	numbers := rapid.SliceOfN(rapid.IntRange(1, 6), 0, 4)
	pool := func() plan.Pool {
		p := f.pool(numbers.Draw(t, "active")...)
		p.Draining, p.Local, p.Silent = f.pool(numbers.Draw(t, "draining")...).Active, rapid.Bool().Draw(t, "local"), rapid.Bool().Draw(t, "silent")
		for i := range p.Active {
			p.Active[i].Local = p.Local
		}
		return p.Normalized()
	}
	e := entryOf(pool())
	e.Owner = plan.Owner{Name: rapid.SampledFrom([]string{"a/b", strings.Repeat("n", 317)}).Draw(t, "owner"), Incarnation: rapid.Uint64().Draw(t, "uid")}
	if rapid.Bool().Draw(t, "external") {
		var ranges []netip.Prefix
		for _, n := range numbers.Draw(t, "ranges") {
			ranges = append(ranges, netip.PrefixFrom(f.addr(outsiders, n), rapid.IntRange(0, f.addr(0, 0).BitLen()).Draw(t, "bits")))
		}
		e.Kind, e.Outside, e.Sources, e.Affinity = plan.LoadBalancer, pool(), plan.Only(ranges...), plan.Affinity{Group: 1, Timeout: time.Hour}
	}
	return e
}

func TestTheMapsHoldWhatWasWrittenAndNothingElse(t *testing.T) {
	r := newRig(t, func(c *Config) { c.MaxFlows, c.MaxServices, c.MaxBackends = 1, 5, 24 })
	rapid.Check(t, func(rt *rapid.T) {
		r.t = rt
		defer func() { r.t = t }()
		want := r.Entries()
		for range 12 {
			f := rapid.SampledFrom(families).Draw(rt, "family")
			frontend := plan.Frontend{Addr: f.vip(), Protocol: rapid.SampledFrom(protocols).Draw(rt, "protocol")}
			switch rapid.IntRange(0, 5).Draw(rt, "step") {
			case 0:
				r.check(r.Delete(frontend))
				delete(want, frontend)
			case 1:
				// An agent dies having stored a set, and the next one starts.
				r.check(backendSet(plan.Owner{Name: "dead"}, f.pool(9)).store(nil, &r.maps))
				r.check(r.adoptTable())
			default:
				var full *plan.FullError
				entry := anyEntry(rt, f)
				if err := r.Put(plan.Put{Frontend: frontend, Entry: entry}); !errors.As(err, &full) {
					r.check(err)
					want[frontend] = entry
				}
			}
			got, err := r.Table()
			r.check(err)
			if !maps.EqualFunc(got, want, plan.Entry.Equal) || !maps.EqualFunc(r.Entries(), want, plan.Entry.Equal) {
				rt.Fatalf("the maps hold\n%v\nnot\n%v", got, want)
			}
		}
		for frontend := range want {
			r.check(r.Delete(frontend))
		}
		for name, want := range map[string]int{"services": 0, "backends": 0, "members": 0, "ranges": len(r.config.ClusterCIDRs)} {
			if got := r.entries(name); got != want {
				rt.Fatalf("%d entries are left in %s", got, name)
			}
		}
	})
}

func TestAFullTableCanStillChangeAndMigrate(t *testing.T) {
	r, f := newRig(t, func(c *Config) { c.MaxServices, c.MaxBackends = 2, 4 }), family(4)
	one, two := plan.Frontend{Addr: f.vip()}, plan.Frontend{Addr: f.at(vips, 2, 80)}
	expectFull := func(name string, put plan.Put) {
		t.Helper()
		var full *plan.FullError
		if err := r.Put(put); !errors.As(err, &full) || full.Map != name || r.counters().Full[name] != 1 {
			t.Fatalf("want a full %s map, got %v and %v", name, err, r.counters().Full)
		}
	}
	for _, pool := range []plan.Pool{f.pool(1, 2, 3, 4), f.pool(5, 6, 7, 8)} {
		r.check(r.Put(plan.Put{Frontend: one, Entry: entryOf(pool)}))
		r.check(r.Put(plan.Put{Frontend: two, Entry: entryOf(pool)}))
	}
	expectFull("backends", plan.Put{Frontend: one, Entry: entryOf(f.pool(1, 2, 3, 4, 5))})
	successor := plan.Put{Frontend: plan.Frontend{Addr: f.vip(), Protocol: plan.UDP}, Entry: entryOf(f.pool(5, 6))}
	expectFull("services", successor)
	successor.Succeeds = []plan.Frontend{one}
	r.check(r.Put(successor))
}
