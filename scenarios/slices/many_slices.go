package slices

import (
	"fmt"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Lasting("slices/many-slices",
		"The backends of all of a Service's slices are used, and a change to one slice leaves the others' flows alone.",
		func(s *kit.Script) {
			a := s.Node("a")
			var groups []*scenarios.Pods
			for i := range 8 {
				groups = append(groups, s.Pods(fmt.Sprint("shard", i), 1))
			}
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(groups...), kit.DNS.To(groups...)))
			s.Endure()
			groups[3].Replace()
		})
}
