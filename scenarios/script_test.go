package scenarios_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// cluster is where most tests start: two nodes, and a Service with two pods under traffic.
type cluster struct {
	*scenarios.Script
	a, b    *scenarios.Node
	client  *scenarios.Pod
	pods    *scenarios.Pods
	web     *scenarios.Service
	traffic *scenarios.Traffic
}

func declare(s *scenarios.Script) *cluster {
	c := &cluster{Script: s, a: s.Node("a"), b: s.Node("b")}
	c.client, c.pods = s.Client(c.a), s.Pods("p", 2)
	c.web = s.Service("web", scenarios.TCP(80).To(c.pods))
	return c
}

func start(s *scenarios.Script) *cluster {
	c := declare(s)
	c.traffic = s.Hold(c.client, c.web, scenarios.Only(timeline.New))
	return c
}

func write(t *testing.T, body func(*scenarios.Script)) *timeline.Timeline {
	t.Helper()
	written, err := scenarios.New("service/test", "A test.", body).Timeline()
	if err != nil {
		t.Fatal(err)
	}
	return written
}

// brief spells actions shortly enough to compare by eye.
func brief(actions []timeline.Action) string {
	var texts []string
	for _, a := range actions {
		var text string
		switch {
		case a.AddPod != nil:
			text = "pod " + a.AddPod.Name + "@" + a.AddPod.Node
		case a.PutService != nil:
			text = fmt.Sprint("service ", a.PutService.Name, " ", a.PutService.Ports)
		case a.PutSlice != nil:
			text = fmt.Sprint("slice ", a.PutSlice.Name, " ", a.PutSlice.Ports, " ", strings.ReplaceAll(fmt.Sprint(a.PutSlice.Endpoints), "  }", "}")) // without empty hints
		case a.StartFlows != nil:
			text = fmt.Sprint(len(a.StartFlows), " flows")
		default:
			text = strings.NewReplacer(`"`, "", "{", "", "}", "").Replace(asJSON(a))
		}
		texts = append(texts, strings.ReplaceAll(text, " 0}", "}")) // without node ports that were not chosen
	}
	return strings.Join(texts, "; ")
}

func wantSteps(t *testing.T, steps []timeline.Step, want ...string) {
	t.Helper()
	var got []string
	for _, step := range steps {
		got = append(got, step.Text+" => "+brief(step.Do))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the steps\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWhatIsDeclaredFirstIsTheSetup(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := declare(s)
		c.pods.Grow(1)
		c.pods.Set(timeline.Unready, c.pods.Pod(0))
		c.web.Edit(scenarios.UDP(80).To(c.pods))
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}")
		s.Hold(c.client, c.web)
	})
	want := "pod client-1@a; pod p-1@a; pod p-2@b; pod p-3@a; apply:apiVersion:v1,kind:ConfigMap,metadata:name:x; " +
		"service web [{tcp-80 TCP 80} {udp-80 UDP 80}]; " +
		"slice web.p.ipv4 [{tcp-80 TCP 8080} {udp-80 UDP 8080}] [{p-1 unready} {p-2 ready} {p-3 ready}]"
	if got := brief(written.Setup); got != want {
		t.Errorf("got the setup\n%s\nwant\n%s", got, want)
	}
	wantSteps(t, written.Steps, "start traffic => 14 flows")
}

func TestLifecycleSteps(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := start(s)
		s.Upgrade(c.a)
		s.Downgrade()
		s.Restart(c.b)
		s.Crash(c.b)
		s.Kill(c.a)
		s.Wait(time.Second)
		s.Start(c.a)
		before := s.Inspect(c.a, "usage")
		s.Inspect(c.a, "usage").SameAs(before).Matches("x").Lacks("y").Else(timeline.Convergence)
	})
	wantSteps(t, written.Steps[1:],
		"upgrade a => stop:node:a; start:node:a,build:to",
		"downgrade a, b => stop:node:a; stop:node:b; start:node:a,build:from; start:node:b,build:from",
		"restart b => stop:node:b; start:node:b",
		"kill -9 and restart b => stop:node:b,kill:true; start:node:b",
		"kill -9 the target on a => stop:node:a,kill:true",
		"wait 1s => wait:1s",
		"start the target on a => start:node:a",
		"inspect usage on a => inspect:name:usage#1,node:a,query:usage",
		"inspect usage on a => inspect:name:usage#2,node:a,query:usage,matches:x,lacks:y,sameAs:usage#1,promise:convergence")
}

func TestFaultSteps(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := start(s)
		s.HoldEvents(c.web.Slices(), c.a)
		s.ReleaseEvents(scenarios.Resource("endpointslices"), c.a)
		s.Relist(c.web.Slices(c.pods), c.b)
		s.StopAPI(c.a)
		s.StartAPI(c.a)
		s.Partition(c.b)
		s.Heal(c.b)
		s.RemoveNode(c.b)
		s.Restart()
	})
	wantSteps(t, written.Steps[1:],
		"hold back web.p.ipv4 on a => holdEvents:node:a,resource:endpointslices,names:[default/web.p.ipv4]",
		"deliver endpointslices on a => releaseEvents:node:a,resource:endpointslices",
		"force a relist of endpointslices on b => relist:node:b,resource:endpointslices",
		"start an API outage on a => outage:node:a,on:true",
		"end the API outage on a => outage:node:a,on:false",
		"partition b => partition:node:b,on:true",
		"reconnect b => partition:node:b,on:false",
		"remove node b => removeNode:b",
		"restart a => stop:node:a; start:node:a")
}

func TestTogetherMakesOneStepWithWaivers(t *testing.T) {
	written := write(t, func(s *scenarios.Script) {
		c := start(s)
		s.Together("lose a pod", func() {
			lost := c.pods.Pod(0)
			s.KillPod(lost)
			s.Together("inner", func() { c.pods.Remove(lost) })
		}).MustBreak(c.traffic).MayBreak(timeline.Continuity, c.traffic, timeline.FeatureTCPDrain)
		s.Client(c.b)
	})
	wantSteps(t, written.Steps[1:],
		"lose a pod => killPod:p-1; slice web.p.ipv4 [{tcp-80 TCP 8080}] [{p-2 ready}]",
		"add pods => pod client-2@b")
	want := `[{"flows":["client-1>web:80/TCP new#1"],"must":true},{"flows":["client-1>web:80/TCP new#1"],"promise":"continuity","unless":"tcp-drain"}]`
	if got := asJSON(written.Steps[1].Waivers); got != want {
		t.Errorf("got the waivers %s\nwant %s", got, want)
	}
}

func TestWhatDescribesAScenario(t *testing.T) {
	sc := scenarios.New("upgrade/pinned", "It holds.", func(s *scenarios.Script) {
		s.Label("slow")
		s.Reported("example#1")
		s.Requires(timeline.FeatureReject)
		s.Deadline(time.Minute)
		s.Pin("native:v1")
		s.Check("own", func(*history.History) []history.Violation { return make([]history.Violation, 2) })
		s.Switch("native:v2", start(s).a)
	})
	written, err := sc.Timeline()
	if err != nil {
		t.Fatal(err)
	}
	want := `{"version":1,"name":"upgrade/pinned","description":"It holds.","labels":["slow"],"reports":["example#1"],` +
		`"requires":["reject"],"build":"native:v1","deadline":"1m0s","nodes":["a","b"],`
	if got := asJSON(written); !strings.HasPrefix(got, want) {
		t.Errorf("got %s\nwant it to start with %s", got, want)
	}
	wantSteps(t, written.Steps[1:], "switch to native:v2 on a => stop:node:a; start:node:a,build:native:v2")
	if checks := sc.Checks(); len(checks) != 1 || checks[0].Name != "own" || len(checks[0].Judge(nil)) != 2 {
		t.Errorf("got the checks %+v", checks)
	}

	replayed := scenarios.FromTimeline(written)
	if again, err := replayed.Timeline(); err != nil || asJSON(again) != asJSON(written) || replayed.Name() != "upgrade/pinned" {
		t.Errorf("FromTimeline gave %+v and %v", again, err)
	}
	if _, err := scenarios.FromTimeline(&timeline.Timeline{}).Timeline(); err == nil {
		t.Error("FromTimeline accepted an empty timeline")
	}
}
