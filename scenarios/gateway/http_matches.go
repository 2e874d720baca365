package gateway

import (
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/internal/kit"
	"github.com/throughline/throughline/scenarios/timeline"
)

func init() {
	kit.One("gateway/http-matches",
		"Requests go by the most specific listener, hostname, path, header and query, and get 404 if nothing matches.",
		func(s *kit.Script) {
			a := s.Node("a")
			to := func(name string) scenarios.Rule {
				return scenarios.Forward(s.Service(name, kit.Web.To(s.Pods(name, 1))).Backend(80))
			}
			one, two, three := to("one"), to("two"), to("three")
			edge := s.Gateway("edge", scenarios.HTTPListener(80).Named("wild").Host("*.shop.test"), scenarios.HTTPListener(80).Named("admin").Host("admin.shop.test"))
			wild := scenarios.OnListener("wild")
			edge.HTTPRoute("any", wild, one.Prefix("/cart"), two.Prefix("/cart/items/"), three.Exact("/cart"),
				two.Prefix("/cart").Header("version", "2"), three.Prefix("/cart").Query("debug", "1"))
			named := edge.HTTPRoute("named", wild, scenarios.Hostnames("eu.shop.test"), two)
			edge.HTTPRoute("elsewhere", scenarios.Hostnames("blog.test"), one)
			s.Hold(s.Client(a), edge.Requests(80,
				"us.shop.test/cart", "US.shop.test:80/cart/1", "us.shop.test/cart/items", "us.shop.test/cartel", "a.b.shop.test/cart/1 Version:2",
				"us.shop.test/cart/1 version:3", "us.shop.test/cart/1?debug=1", "eu.shop.test/cart", "admin.shop.test/cart", "shop.test/cart", "blog.test/",
			), scenarios.Only(timeline.Held))
			named.Delete()
		})
}
