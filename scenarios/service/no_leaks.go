package service

import (
	"fmt"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
)

func init() {
	kit.Both("service/no-leaks",
		"After sixteen Services have come, changed and gone, the node holds no more than before.",
		func(s *kit.Script) {
			a := s.Node("a")
			pods, outside := s.Pods("app", 2), s.Outside(a)
			rich := func(pods *scenarios.Pods) []scenarios.ServiceOption {
				return []scenarios.ServiceOption{kit.LoadBalancer, kit.Web.To(pods), kit.DNS.To(pods), scenarios.ExternalIP(true), scenarios.Affinity(time.Hour), scenarios.SourceRanges(outside)}
			}
			s.Hold(s.Client(a), s.Service("app", rich(pods)...), scenarios.Count(1))
			others := s.Pods("other", 2)
			census := s.Census(a)
			var passing []*scenarios.Service
			s.Together("create Services", func() {
				for i := range 16 {
					passing = append(passing, s.Service(fmt.Sprint("passing-", i), rich(others)...))
				}
			})
			others.Listen(7070)
			s.Together("delete them", func() {
				for _, svc := range passing {
					svc.Delete()
				}
			})
			census.Again()
		})
}
