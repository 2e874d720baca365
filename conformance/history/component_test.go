package history_test

import (
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestComponentAtFollowsAnUpgradeNodeByNode(t *testing.T) {
	proxy, policy := timeline.ProxyRole, timeline.PolicyRole
	h := &history.History{
		Components: []history.Component{
			{Name: "old", Roles: []timeline.Role{proxy}}, {Name: "new", Roles: []timeline.Role{proxy, policy}},
			{Name: "controller", Roles: []timeline.Role{policy}},
		},
		Processes: []history.Process{
			{Node: policy.Host(), Component: "controller", Start: 1}, {Node: "a", Component: "old", Start: 2},
			{Node: "b", Component: "old", Start: 3}, {Node: "a", Component: "new", Start: 10},
		},
	}
	for _, c := range []struct {
		role timeline.Role
		host string
		at   history.Time
		want string
	}{
		{proxy, "a", 0, "old"}, {proxy, "a", 9, "old"}, {proxy, "a", 10, "new"}, {proxy, "b", 11, "old"}, {proxy, "", 11, "new"},
		{policy, policy.Host(), 11, "controller"}, {policy, "a", 11, "new"}, {timeline.GatewayRole, "a", 11, ""},
	} {
		if got, found := h.ComponentAt(c.role, c.host, c.at); got.Name != c.want || found != (c.want != "") {
			t.Errorf("%s on %q at %d is %q, want %q", c.role, c.host, c.at, got.Name, c.want)
		}
	}
}
