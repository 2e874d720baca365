package reports_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios/timeline"
)

func result(scenario string, verdict reports.Verdict, broken ...timeline.Promise) reports.Result {
	r := reports.Result{Scenario: scenario, Target: "proxy", Tier: "netns", Verdict: verdict}
	for _, p := range broken {
		r.Violations = append(r.Violations, reports.Violation{Promise: p, Message: "it broke"})
	}
	return r
}

func on(target string, r reports.Result) reports.Result {
	r.Target = target
	return r
}

// run is the report of one run.
func run(results ...reports.Result) *reports.Report {
	return &reports.Report{Run: &reports.Run{Throughline: "v1.0.0", Kernel: "6.1.0", Seed: 7}, Results: results}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, path string) *reports.Report {
	t.Helper()
	r, err := reports.Load(path)
	must(t, err)
	return r
}

func put(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, files.Write(path, []byte(text)))
	return path
}

func read(t testing.TB, dir, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return string(data)
}

// written writes the report into a new folder.
func written(t testing.TB, r, baseline *reports.Report) string {
	t.Helper()
	dir := t.TempDir()
	must(t, r.Write(dir, baseline))
	return dir
}

func summary(r, baseline *reports.Report) string {
	var out strings.Builder
	r.Summary(&out, "out", baseline, false)
	return out.String()
}

func decode(t testing.TB, text string, v any) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), v))
}

func wantEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%v\nwant:\n%v", got, want)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	wantText(t, err.Error(), parts...)
}

// upgradeHistory lasts three seconds, with an upgrade after one and a rollback
// after two. Flow 0 opens new connections. At the upgrade flow 1 changes backend
// and flow 2 loses three probes; at the rollback flow 3 is reset.
func upgradeHistory(flows, probes int) *history.History {
	h := &history.History{
		Version: history.Version,
		Steps: []history.Step{
			{Text: "start traffic", End: time.Second},
			{Text: "upgrade a", Source: "rollout.go:21", Start: time.Second, End: 2 * time.Second},
			{Text: "downgrade a", Source: "rollout.go:22", Start: 2 * time.Second, End: 3 * time.Second},
		},
		Processes: []history.Process{
			{Node: "a", Build: "proxy 1.0", End: time.Second},
			{Node: "a", Build: "proxy 1.1", Start: 1100 * time.Millisecond, End: 2 * time.Second},
			{Node: "a", Build: "proxy 1.0", Start: 2100 * time.Millisecond, End: history.Never},
		},
		Faults: []history.Fault{{Kind: history.Stopped, Host: "a", Start: time.Second, End: 1100 * time.Millisecond}},
	}
	random := rand.New(rand.NewPCG(1, 2))
	client, backend := netip.MustParseAddrPort("198.18.1.2:40000"), netip.MustParseAddrPort("198.18.2.2:53")
	for n := range flows {
		f := history.Flow{Client: client.Addr(), Addr: netip.MustParseAddrPort("198.19.0.10:53"), End: 3 * time.Second}
		f.Mode = timeline.Held
		if n == 0 {
			f.Mode = timeline.New
		}
		f.Name = fmt.Sprintf("client>dns:53/UDP %s#%d", f.Mode, n)
		for seq := range probes {
			sent := 3 * time.Second * time.Duration(seq) / time.Duration(probes)
			p := history.Probe{Sent: sent, Done: sent + 80*time.Microsecond, Outcome: history.Answered, SourcePort: 40000, Size: 48}
			pod := n % 3
			switch {
			case n == 0:
				pod, p.Fresh = random.IntN(3), true
			case n == 1 && sent >= time.Second:
				pod = 2
			case n == 2 && seq >= probes/3 && seq < probes/3+3:
				p.Outcome = history.Lost
			case n == 3 && seq == 2*probes/3:
				p.Outcome = history.Reset
			}
			if p.Outcome == history.Answered {
				p.Arrivals = []history.Arrival{{At: sent, Pod: fmt.Sprintf("udp-%d", pod), Protocol: timeline.UDP, Backend: backend, Source: client}}
			}
			f.Probes = append(f.Probes, p)
		}
		h.Flows = append(h.Flows, f)
	}
	return h
}

// subsetHistory has flows from outside through a balancer, whose members are
// the first two thirds of the nodes. At the upgrade the first node gives way to the last.
func subsetHistory(nodes int) *history.History {
	h := upgradeHistory(4*nodes, 100)
	h.Steps[1].Text, h.Steps[2].Text = "replace n0", "wait"
	h.Hosts = []history.Host{{Name: "client", Kind: history.Outside}}
	addr := func(n int) netip.Addr { return netip.AddrFrom4([4]byte{198, 18, 3, byte(n)}) }
	for n := range nodes {
		h.Hosts = append(h.Hosts, history.Host{Name: fmt.Sprint("n", n), Kind: history.Node, Addrs: []netip.Addr{addr(n)}})
	}
	member := func(i int, at time.Duration) int {
		if i %= nodes * 2 / 3; i == 0 && at >= time.Second {
			return nodes - 1
		}
		return i
	}
	for _, at := range []time.Duration{0, time.Second} {
		var groups []string
		for i := range nodes * 2 / 3 {
			groups = append(groups, fmt.Sprintf(`{"zone": "zone-%c", "endpoints": [{"node": "n%d"}]}`, 'a'+member(i, at)%3, member(i, at)))
		}
		h.Objects = append(h.Objects, history.Object{
			ObjectRef: timeline.ObjectRef{APIVersion: "cloud.throughline.test/v1", Kind: "Balancer", Name: "dns"},
			At:        at, Body: []byte(`{"groups": [` + strings.Join(groups, ",") + `]}`),
		})
	}
	for i := range h.Flows {
		h.Flows[i].From = "client"
		for _, p := range h.Flows[i].Probes {
			for j := range p.Arrivals {
				p.Arrivals[j].Source = netip.AddrPortFrom(addr(member(i*i%37, p.Sent)), 40000)
			}
		}
	}
	return h
}

// sample writes the compatibility fixture, judged against its baseline, with h as every history.
func sample(t testing.TB, h *history.History) string {
	t.Helper()
	dir, r := t.TempDir(), load(t, "testdata/schema-1.json")
	for _, result := range r.Results {
		if result.Files.History != "" {
			must(t, files.WriteJSON(filepath.Join(dir, result.Files.History), h))
		}
	}
	must(t, r.Write(dir, load(t, "testdata/baseline.json")))
	return dir
}

// attack is text that means something to HTML, XML, Markdown, a terminal and a CI log.
const attack = "</script></details><img src=x onerror=alert(1)>]]>&amp;\"'`\n```\n::error::x\n# [a](javascript:x) @team | \\\x1b[31m\x00\x07\u009b\u202e\r\xff"

// hostile has attack in every text that a user or a target can choose.
func hostile() (r, baseline *reports.Report) {
	step := reports.Step{Text: attack, Source: attack}
	r = run()
	r.Run = &reports.Run{Throughline: attack, Kernel: attack, Focus: attack, Label: attack, Shard: attack, Partial: true, Unfinished: []string{attack}}
	r.Deselected = []string{attack}
	r.Targets = []reports.Target{{
		Name: attack, Features: []timeline.Feature{attack},
		Builds: []reports.Build{{Name: attack, Version: "v" + attack, Digest: attack, Settings: []string{attack}}},
	}}
	for i, verdict := range []reports.Verdict{reports.Fail, reports.Fail, reports.Error, reports.Unsupported, reports.Pass} {
		r.Results = append(r.Results, reports.Result{
			Scenario: fmt.Sprint(attack, i), Target: attack, Tier: fmt.Sprint(attack, i%2), Verdict: verdict,
			Reason: attack, Description: attack, Repeat: attack,
			Reports: []string{attack}, Notes: []string{attack}, Unserved: []string{attack}, Fixed: []timeline.Promise{attack},
			Figures: []reports.Figure{{Name: attack, Unit: attack}},
			Waivers: []reports.Waiver{{Step: step, Promise: attack, Unless: attack}},
			Files:   reports.Files{Evidence: []string{"javascript:alert(1)", "scenarios/a#b?c\x1b<i>.log"}},
			Violations: []reports.Violation{{
				Promise: attack, Message: attack, Flow: attack, Origin: attack, Step: &step,
				Packet: &reports.Packet{Protocol: attack, From: attack, To: attack, Outcome: attack, Reached: attack},
			}},
		})
	}
	return r, run(r.Results[0])
}
