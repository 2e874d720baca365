package kind

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/conformance/internal/runner"

	"github.com/throughline/throughline/scenarios/catalog"
	"github.com/throughline/throughline/scenarios/timeline"
)

var (
	proxyRole = history.Component{Roles: []timeline.Role{timeline.ProxyRole}, PerNode: true}
	agent     = runner.Component{Component: proxyRole, Build: "native", Command: []string{runner.AgentRole}}
	installed = runner.Component{Component: proxyRole, Build: "chart", Installation: &runner.Installation{DaemonSet: "kube-system/proxy", Install: []string{"helm"}}}
)

func timelineOf(t *testing.T, name string) *timeline.Timeline {
	t.Helper()
	for _, sc := range catalog.All() {
		if sc.Name() == name {
			found, err := sc.Timeline()
			if err != nil {
				t.Fatal(err)
			}
			return found
		}
	}
	t.Fatalf("the catalog has no %s", name)
	return nil
}

func jobOf(t *timeline.Timeline, b runner.Component) *runner.Job {
	return &runner.Job{Timeline: *t, Builds: map[string]runner.Build{timeline.From: {b}, timeline.To: {b}}, First: timeline.To}
}

func TestWhatAClusterCannotExpressHasAReason(t *testing.T) {
	for _, c := range []struct {
		scenario string
		build    runner.Component
		size     int
		reason   string
	}{
		{"upgrade/rolling", agent, 3, ""},
		{"upgrade/rolling", installed, 3, ""},
		{"upgrade/rolling", agent, 2, "it has 3 nodes and the cluster 2"},
		{"subset/node-replaced", agent, 3, ""},
		{"subset/node-fails", agent, 4, ""},
		{"service/pod-address-reused", agent, 3, "cannot choose its address"},
		{"restart/late-slices", agent, 3, ""},
		{"restart/late-slices", installed, 3, "events cannot be held"},
	} {
		got := unsupported(jobOf(timelineOf(t, c.scenario), c.build), c.size)
		if !strings.Contains(got, c.reason) || (got == "") != (c.reason == "") {
			t.Errorf("%s with %s on %d nodes: the reason is %q, want %q", c.scenario, c.build.Build, c.size, got, c.reason)
		}
	}
}

func TestNoPodStartsWhereTheKubeletHearsNothing(t *testing.T) {
	cut := func(on bool) timeline.Action { return timeline.Action{Partition: &timeline.Switch{Node: "a", On: on}} }
	add := timeline.Action{AddPod: &timeline.Pod{Name: "p", Node: "a"}}
	reason := func(actions ...timeline.Action) string {
		return unsupported(jobOf(&timeline.Timeline{Nodes: []string{"a"}, Setup: actions}, agent), 3)
	}
	if got := reason(cut(true), add); !strings.Contains(got, "kubelet of a node") {
		t.Errorf("during a partition the reason is %q", got)
	}
	if got := reason(cut(true), cut(false), add); got != "" {
		t.Errorf("after a partition the reason is %q", got)
	}
}

func TestEachNodeHasAMachineAndTheControlPlaneNeverFails(t *testing.T) {
	nodes := []string{"a", "b", "c"}
	for _, c := range []struct {
		removed []string
		size    int
		want    map[string]int
	}{
		{nil, 3, map[string]int{"a": 0, "b": 1, "c": 2}},
		{[]string{"a"}, 3, map[string]int{"a": 1, "b": 0, "c": 2}},
		{nodes, 4, map[string]int{"a": 1, "b": 2, "c": 3}},
		{nodes, 3, nil},
	} {
		line := &timeline.Timeline{Nodes: slices.Clone(nodes)}
		for _, name := range c.removed {
			line.Setup = append(line.Setup, timeline.Action{RemoveNode: name})
		}
		if got, reason := place(line, c.size); !maps.Equal(got, c.want) || (reason == "") != (c.want != nil) {
			t.Errorf("with %v removed of %d: %v (%s), want %v", c.removed, c.size, got, reason, c.want)
		}
	}
}

func TestBuildsMustBeOneDaemonSet(t *testing.T) {
	proxy := runner.Component{Component: proxyRole, Build: "kube-proxy", Command: []string{"/bin/kube-proxy"}, KubeProxy: true}
	plain := runner.Component{Component: proxyRole, Build: "plain", Command: []string{"/bin/proxy"}}
	newer := runner.Component{Component: proxyRole, Build: "chart 2", Installation: installed.Installation}
	for _, c := range []struct {
		from, to runner.Component
		want     string
	}{
		{agent, agent, ""}, {proxy, proxy, ""}, {installed, installed, ""},
		{plain, plain, "cannot install plain"},
		{proxy, agent, "one each"}, {installed, agent, "one each"}, {agent, installed, "one each"},
		{installed, newer, "no command to upgrade"},
	} {
		if err := CheckBuilds(runner.Build{c.from}, runner.Build{c.to}); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("from %s to %s: %v, want %q", c.from.Build, c.to.Build, err, c.want)
		}
	}
}
