package intent

import (
	"maps"
	"slices"
	"strconv"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/throughline/throughline/datapath/internal/plan"
	"github.com/throughline/throughline/internal/shares"
)

// share is a slice's place among those that divide a port's flows by weight. Plain slices form one share of weight 1.
type share struct {
	name   string
	weight uint64
}

func (f *faults) readShare(slice *discoveryv1.EndpointSlice) share {
	s := share{name: slice.Annotations[shares.Name], weight: 1}
	if text, given := slice.Annotations[shares.Weight]; given && s.name != "" {
		if weight, err := strconv.ParseUint(text, 10, 64); err == nil && weight <= shares.MaxWeight {
			s.weight = weight
		} else {
			f.ignore("weight %q of the slice %s is not a number up to %d", text, slice.Name, shares.MaxWeight)
		}
	}
	return s
}

// weighted returns a port's pool if some of its slices name a share.
func weighted(groups []group, key portKey) (plan.Pool, bool) {
	if !slices.ContainsFunc(groups, func(g group) bool { _, has := g.port(key); return has && g.share.name != "" }) {
		return plan.Pool{}, false
	}
	byName := map[string]plan.Share{}
	for _, g := range groups {
		number, has := g.port(key)
		if !has {
			continue
		}
		s := byName[g.share.name]
		// Slices of one share differ only while its weight changes.
		s.Weight = max(s.Weight, g.share.weight)
		for _, e := range g.endpoints {
			e.join(&s.Pool, number)
		}
		byName[g.share.name] = s
	}
	var all []plan.Share
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, plan.Share{Pool: withFallback(byName[name].Pool), Weight: byName[name].Weight})
	}
	return plan.Weighted(all), true
}
