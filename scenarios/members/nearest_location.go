package members

import (
	"slices"

	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.One("members/nearest-location",
		"Requests go to the ready members nearest the Gateway, fall back outwards, and follow when the Gateway moves.",
		func(s *kit.Script) {
			a := s.Node("a")
			city, country, overseas := ready(s, "city", 1, "eu.de.fra"), ready(s, "country", 2, "eu.de.ber"), ready(s, "overseas", 2, "us.de.fra")
			farm, edge, _ := serve(s, slices.Concat(city, country, overseas)...)
			edge.Locate("eu.de.fra")
			s.Hold(s.Client(a), edge)
			city[0].Unready = true
			farm.Put(city...)
			farm.Remove(country...)
			farm.Put(country...)
			edge.Locate("us.ca")
		})
}
