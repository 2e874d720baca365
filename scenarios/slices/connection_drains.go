package slices

import (
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.Lasting("slices/connection-drains",
		"A held connection outlives its backend's removal from the Service.",
		func(s *kit.Script) {
			s.Requires(timeline.FeatureTCPDrain)
			a := s.Node("a")
			pods := s.Pods("app", 3)
			s.Hold(s.Client(a), s.Service("app", kit.Web.To(pods)))
			pods.Replace()
			s.Endure()
		})
}
