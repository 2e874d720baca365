package manifests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throughline/throughline/scenarios/timeline"
)

// reporter is what *testing.T and *rapid.T share.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func loadText(text string) (*Cluster, error) { return Load(strings.NewReader(text), "-") }

// casesOf loads manifests that must be sound, and checks what holds for every case.
func casesOf(t reporter, text string) []Case {
	t.Helper()
	c, err := loadText(text)
	if err != nil {
		t.Fatalf("Load: %v", err)
	}
	cases := c.Cases()
	checkCases(t, cases)
	return cases
}

func checkCases(t reporter, cases []Case) {
	t.Helper()
	for _, c := range cases {
		if (c.Timeline == nil) == (c.Untestable == "") {
			t.Fatalf("%s must have a timeline or a reason, and only one: %+v", c.Name, c)
		}
		if text := strings.Join(c.Notes, "") + c.Untestable; strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("%s has notes that are not plain text: %q", c.Name, text)
		}
		if c.Timeline == nil {
			continue
		}
		if err := c.Timeline.Validate(); err != nil || c.Timeline.Name != c.Name {
			t.Fatalf("%s has the timeline %s: %v", c.Name, c.Timeline.Name, err)
		}
		running := 0
		for a := range c.Timeline.Actions() {
			if running += len(a.StartFlows) - len(a.StopFlows); running >= 40 {
				t.Fatalf("%s runs %d flows at once", c.Name, running)
			}
		}
	}
}

func asJSON(t reporter, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatalf("Marshal: %v", err)
	}
	return string(text)
}

// web is a Service with the given fields in its spec.
func web(spec string) string {
	return "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {" + spec + "}}\n"
}

// webSlice is an IPv4 slice of web, with the given ports and a ready endpoint for each host number.
func webSlice(name, ports string, hosts ...int) string {
	var endpoints []string
	for _, host := range hosts {
		endpoints = append(endpoints, fmt.Sprintf("{addresses: [192.0.2.%d], nodeName: worker-1}", host))
	}
	return fmt.Sprintf("---\n{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, "+
		"metadata: {name: %s, labels: {kubernetes.io/service-name: web}}, ports: [%s], endpoints: [%s]}\n", name, ports, strings.Join(endpoints, ", "))
}

func worker(number int, addresses ...string) string {
	var list []string
	for _, address := range addresses {
		list = append(list, fmt.Sprintf("{type: InternalIP, address: %q}", address))
	}
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: worker-%d}, status: {addresses: [%s]}}\n", number, strings.Join(list, ", "))
}

// built is a case's timeline, sorted out for assertions.
type built struct {
	Case
	service timeline.Service
	pods    map[string]timeline.Pod
	// slices are those of the setup.
	slices []timeline.Slice
	flows  []timeline.Flow
}

func inspect(t reporter, c Case) built {
	t.Helper()
	if c.Timeline == nil {
		t.Fatalf("%s is untestable: %s", c.Name, c.Untestable)
	}
	b := built{Case: c, pods: map[string]timeline.Pod{}}
	for _, a := range c.Timeline.Setup {
		switch {
		case a.AddPod != nil:
			b.pods[a.AddPod.Name] = *a.AddPod
		case a.PutService != nil:
			b.service = *a.PutService
		case a.PutSlice != nil:
			b.slices = append(b.slices, *a.PutSlice)
		}
	}
	for a := range c.Timeline.Actions() {
		b.flows = append(b.flows, a.StartFlows...)
	}
	return b
}

func build(t reporter, text string) built {
	t.Helper()
	return inspect(t, casesOf(t, text)[0])
}

// paths lists each client and destination once, sorted.
func (b built) paths() []string {
	var paths []string
	for _, f := range b.flows {
		paths = append(paths, f.From+">"+f.To.String())
	}
	return sortedSet(paths)
}

// backends describes the setup's slices, without the endpoints that come and go.
func (b built) backends() []string {
	var out []string
	for _, s := range b.slices {
		text := strings.ReplaceAll(fmt.Sprint(s.Family, s.Ports), " 0}", "}") // a slice has no node ports
		for _, e := range s.Endpoints {
			if pod := b.pods[e.Pod]; !strings.Contains(e.Pod, "churn") {
				text += " " + pod.Node + ":" + string(e.State)
				if pod.HostNetwork {
					text += "(host)"
				}
			}
		}
		out = append(out, text)
	}
	return out
}

func (b built) wantNote(t *testing.T, part string) {
	t.Helper()
	if !slices.ContainsFunc(b.Notes, func(note string) bool { return strings.Contains(note, part) }) {
		t.Errorf("no note says %q in %q", part, b.Notes)
	}
}

func wantList[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}
