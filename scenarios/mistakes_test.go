package scenarios_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
)

// here returns the caller's place as a scenario names it.
func here() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("scenarios/%s:%d", filepath.Base(file), line)
}

// mistake is a scenario whose error is at one line.
type mistake struct {
	line, cause string
	body        func(*scenarios.Script)
}

func checkMistakes(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		written, err := scenarios.New("service/test", "A test.", m.body).Timeline()
		if written != nil || err == nil || !strings.Contains(err.Error(), m.line+": ") || !strings.Contains(err.Error(), m.cause) {
			t.Errorf("got the error %v\nwant %q at %s", err, m.cause, m.line)
		}
	}
}

func TestMisuseIsReportedWithItsLine(t *testing.T) {
	checkMistakes(t, []mistake{
		{here(), "pods need a node", func(s *scenarios.Script) { s.Pods("p", 1) }},
		{here(), "node c must be declared before the first step", func(s *scenarios.Script) { start(s).Node("c") }},
		{here(), "already a group of pods named p", func(s *scenarios.Script) { declare(s).Pods("p", 1) }},
		{here(), "p has 2 pods, so there is no pod 2", func(s *scenarios.Script) { s.KillPod(start(s).pods.Pod(2)) }},
		{here(), "client-1 is not in p", func(s *scenarios.Script) { c := start(s); c.pods.Remove(c.client) }},
		{here(), "already a Service named web", func(s *scenarios.Script) { declare(s).Service("web", scenarios.TCP(1)) }},
		{here(), "Service api needs a port", func(s *scenarios.Script) { s.Service("api") }},
		{here(), "drop 80/UDP from web: this changes no Service", func(s *scenarios.Script) { start(s).web.Drop(scenarios.UDP(80)) }},
		{here(), "Hold starts no flow", func(s *scenarios.Script) { c := declare(s); s.Hold(c.a, c.web, scenarios.Only(timeline.OneWay)) }},
		{here(), "nothing to waive before traffic starts", func(s *scenarios.Script) { declare(s).pods.Grow(1).MustBreak(&scenarios.Traffic{}) }},
		{here(), "Wait needs a positive duration", func(s *scenarios.Script) { start(s).Wait(0) }},
		{here(), "Apply: yaml", func(s *scenarios.Script) { start(s).Apply("a: [") }},
		{here(), "not 0s", func(s *scenarios.Script) { start(s).Wait(0); s.Wait(-1) }},
	})
}

func TestAnInvalidStepIsReportedWithItsLine(t *testing.T) {
	checkMistakes(t, []mistake{
		{here(), "already running", func(s *scenarios.Script) { start(s).Start() }},
		{here(), "client-1 still sends", func(s *scenarios.Script) { s.KillPod(start(s).client) }},
		{here(), "has no node port", func(s *scenarios.Script) { c := declare(s); s.Hold(c.client, c.web.NodePort(c.a)) }},
		{here(), "it needs a port", func(s *scenarios.Script) { start(s).web.Drop(scenarios.TCP(80)) }},
		{here(), `port name "Web"`, func(s *scenarios.Script) { start(s).web.Edit(scenarios.TCP(80).Named("Web")) }},
		{here(), "pins its first build", func(s *scenarios.Script) { start(s).Switch("native:v1") }},
		{here(), "it does nothing", func(s *scenarios.Script) { start(s).Together("idle", func() {}) }},
		{here(), "cannot be waived", func(s *scenarios.Script) { c := start(s); s.Restart().MayBreak(timeline.Separation, c.traffic, "") }},
	})
}

func TestAMistakeInTheSetupOrWithinAStepIsReportedWithItsOwnLine(t *testing.T) {
	second := mistake{here(), "has no node port", nil}
	second.body = func(s *scenarios.Script) {
		c := start(s)
		second.line, _ = here(), s.Hold(c.client, c.web.NodePort(c.a))
	}
	scenarios.New("service/test", "A test.", second.body)
	checkMistakes(t, []mistake{
		second,
		{here(), `name "Web"`, func(s *scenarios.Script) { s.Service("Web", scenarios.TCP(1)); start(s) }},
		{here(), "an MTU of 9", func(s *scenarios.Script) { declare(s).Pods("narrow", 1, scenarios.BehindMTU(9)); s.Wait(1) }},
	})
}

func TestAMistakeInNoStepIsReportedWithTheScenariosLine(t *testing.T) {
	line, sc := here(), scenarios.New("service/quiet", "A test.", func(s *scenarios.Script) { declare(s) })
	want := "scenario service/quiet (" + line + "): no traffic"
	if _, err := sc.Timeline(); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got the error %v\nwant %s", err, want)
	}
}
