package scenarios_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// cloudScript has traffic through the balancer to a Service on two nodes.
type cloudScript struct {
	*scenarios.Script
	cloud  *scenarios.Cloud
	nodes  []*scenarios.Node
	client *scenarios.Outside
	app    *scenarios.Service
}

func withCloud(body func(cloudScript)) (*timeline.Timeline, error) {
	return scenarios.New("subset/test", "", func(s *scenarios.Script) {
		c := cloudScript{Script: s, cloud: s.Cloud(time.Second)}
		c.nodes, c.client = c.cloud.Zone("a", 2), c.cloud.Client()
		c.app = s.Service("app", scenarios.TCP(80).To(s.Pods("app", 2)), scenarios.Type(timeline.LoadBalancer), scenarios.ExternalIP(true))
		s.Hold(c.client, c.app.LoadBalancer())
		body(c)
	}).Timeline()
}

func TestACloudScenarioBecomesATimelineThatCanBeSaved(t *testing.T) {
	written, err := withCloud(func(c cloudScript) {
		joined := c.cloud.Join("b", 1)
		c.cloud.Drain(joined...)
		c.cloud.NotReady(joined...)
		c.cloud.Restore(joined...)
		c.cloud.Misbehave(timeline.CloudFaults{Stalled: true})
		c.cloud.CrashController()
		c.cloud.Recover()
		c.cloud.Failover()
		c.cloud.Pad("b", 2)
		c.app.Edit(scenarios.Internal(), scenarios.ExternalPolicy(scenarios.Local))
	})
	if err != nil {
		t.Fatal(err)
	}
	var states []timeline.NodeState
	for a := range written.Actions() {
		if a.PutNode != nil {
			states = append(states, *a.PutNode)
		}
	}
	want := []timeline.NodeState{
		{Name: "a-1", Zone: "a"}, {Name: "a-2", Zone: "a"}, {Name: "b-1"}, {Name: "b-1", Zone: "b"},
		{Name: "b-1", Zone: "b", Draining: true}, {Name: "b-1", Zone: "b", Draining: true, NotReady: true}, {Name: "b-1", Zone: "b"},
	}
	if !slices.Equal(states, want) || !written.IsLate("b-1") || written.IsLate("a-1") || !written.Balanced(written.Steps[0].Do[0].StartFlows[0]) {
		t.Errorf("the Nodes are written as %+v, with the cloud %+v", states, written.Cloud)
	}
	if needs := written.Needs(); !slices.Contains(needs, timeline.FeatureHealthCheck) {
		t.Errorf("a Local Service behind the balancer needs only %v", needs)
	}

	path := filepath.Join(t.TempDir(), "timeline.json")
	data, err := json.Marshal(written)
	if err != nil || os.WriteFile(path, data, 0o600) != nil {
		t.Fatal("cannot save the timeline: ", err)
	}
	if loaded, err := timeline.Load(path); err != nil || !reflect.DeepEqual(loaded, written) {
		t.Errorf("the timeline came back as %+v: %v", loaded, err)
	}
}

func TestMistakesWithACloudAreNamed(t *testing.T) {
	for want, body := range map[string]func(cloudScript){
		"has one cloud":                 func(c cloudScript) { c.Cloud(time.Second) },
		"clients must be declared":      func(c cloudScript) { c.cloud.Client() },
		"cannot be part of Together":    func(c cloudScript) { c.Together("join", func() { c.cloud.Join("a", 1) }) },
		"controller is already running": func(c cloudScript) { c.cloud.StartController() },
		"its controller stopped":        func(c cloudScript) { c.cloud.KillController() },
		"its cloud halted":              func(c cloudScript) { c.cloud.Misbehave(timeline.CloudFaults{Refuse: 1}) },
		"not between 0 and 1":           func(c cloudScript) { c.cloud.Misbehave(timeline.CloudFaults{Fail: math.NaN()}) },
		"quota cannot be negative":      func(c cloudScript) { c.cloud.Misbehave(timeline.CloudFaults{MaxPending: -1}) },
		"moves is negative":             func(c cloudScript) { c.cloud.Rebalance(-1) },
		"serves no external IP":         func(c cloudScript) { c.Hold(c.client, c.app.ExternalIP()) },
		"only sound TCP and UDP":        func(c cloudScript) { c.Hold(c.client, c.app.LoadBalancer().Ports(scenarios.SCTP(80))) },
		"a-1 no longer exists":          func(c cloudScript) { c.RemoveNode(c.nodes[0]); c.cloud.Drain(c.nodes[0]) },
		"Nodes without a machine":       func(c cloudScript) { c.cloud.Pad("a", 2001) },
	} {
		if _, err := withCloud(body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMistakesInASavedCloudAreNamed(t *testing.T) {
	for want, edit := range map[string]func(*timeline.Timeline){
		"needs a timeline with a cloud": func(t *timeline.Timeline) { t.Cloud, t.Outside[0].Via = nil, "a-1" },
		`no node named ""`:              func(t *timeline.Timeline) { t.Cloud = nil },
		"is not above zero":             func(t *timeline.Timeline) { t.Cloud.Drain = 0 },
		`no node named "c"`:             func(t *timeline.Timeline) { t.Cloud.Late = []string{"c"} },
		"b-1 has not joined yet":        func(t *timeline.Timeline) { slices.Reverse(t.Steps[1].Do) },
		`zone name "a/b"`:               func(t *timeline.Timeline) { t.Setup[0].PutNode.Zone = "a/b" },
	} {
		saved, err := withCloud(func(c cloudScript) { c.cloud.Join("b", 1) })
		if err != nil {
			t.Fatal(err)
		}
		edit(saved)
		if err := saved.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
