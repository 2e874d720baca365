package timeline

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/internal/seeded"
)

// version1 stands for the timelines that users have saved. It must never be edited to suit a change.
const version1 = "testdata/version-1.json"

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestVersion1LoadsAndIsWrittenBackTheSame(t *testing.T) {
	loaded, err := Load(version1)
	if err != nil {
		t.Fatal(err)
	}
	if loaded.Deadline != Duration(45*time.Second) || loaded.Setup[4].PutService.Affinity != Duration(90*time.Second) {
		t.Errorf("the durations were misread: %+v", loaded)
	}
	path := filepath.Join(t.TempDir(), "timeline.json")
	if err := files.WriteJSON(path, loaded); err != nil {
		t.Fatal(err)
	}
	var saved, written any
	if json.Unmarshal(read(t, version1), &saved) != nil || json.Unmarshal(read(t, path), &written) != nil || !reflect.DeepEqual(saved, written) {
		t.Errorf("written back as\n%s", read(t, path))
	}
}

func TestLoadNamesFilePlaceAndCause(t *testing.T) {
	for _, test := range []struct{ old, edit, want string }{
		{`"version": 1`, `"version": 2`, "timeline version 2 is newer than this release reads"},
		{`"45s"`, `45`, `line 9, column 3: 45 is not a duration such as "500ms"`},
		{`"1.5s"`, `"-1s"`, `line 49, column 8: "-1s" is not a duration`},
		{`"kill": true`, `"name": true`, `line 42, column 61: unknown field "steps[2].do[0].stop.name"`},
		{`"sourcePort": 5000`, `"sourcePort": 70000`, "line 34, column 105: field steps.do.startFlows.sourcePort cannot be a JSON number 70000"},
		{`"from": "client"`, `"from": "nobody"`, "upgrade/every_field.go:12: step 1 (start traffic): flow query: there is no pod, node or outside host"},
	} {
		path := filepath.Join(t.TempDir(), "edited.json")
		if err := files.Write(path, []byte(strings.Replace(string(read(t, version1)), test.old, test.edit, 1))); err != nil {
			t.Fatal(err)
		}
		_, err := Load(path)
		wantError(t, err, path+": "+test.want)
	}
}

func TestDurationsSurviveJSON(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		want := Duration(rapid.Int64Min(0).Draw(t, "nanoseconds"))
		var got Duration
		if text, err := json.Marshal(want); err != nil || json.Unmarshal(text, &got) != nil || got != want {
			t.Fatalf("%d was written as %s and read as %d", want, text, got)
		}
	})
}

func TestSwaps(t *testing.T) {
	for build, want := range map[string]bool{From: true, To: true, "": false, "native:v1": false} {
		if got := with(stop("a"), Action{Start: &Start{Node: "a", Build: build}}, Action{Wait: 1}).Swaps(); got != want {
			t.Errorf("a start of the build %q: got %t", build, got)
		}
	}
}

func TestNeeds(t *testing.T) {
	if got := with().Needs(); len(got) > 0 {
		t.Errorf("the core needs %q", got)
	}
	for want, action := range map[Feature]Action{
		FeatureAffinity:          service(func(s *Service) { s.Affinity = Duration(time.Second) }),
		FeatureInternalPolicy:    service(func(s *Service) { s.InternalLocal = true }),
		FeatureExternalPolicy:    service(func(s *Service) { s.ExternalLocal = true }),
		FeatureSourceRanges:      service(func(s *Service) { s.SourceRanges = []string{"far"} }),
		FeatureIPv6:              service(func(s *Service) { s.Families = []Family{IPv6} }),
		FeatureTerminating:       slice(func(s *Slice) { s.Endpoints[0].State = Terminating }),
		FeatureHostNetwork:       pod(Pod{HostNetwork: true}),
		FeatureHostPort:          pod(Pod{HostPorts: []HostPort{{}}}),
		FeatureICMPErrors:        pod(Pod{MTU: 1280}),
		FeatureInspect:           {Inspect: &Inspect{}},
		FeatureHairpin:           flow(func(f *Flow) { f.From = "backend" }),
		FeatureNodeClients:       flow(func(f *Flow) { f.From = "a" }),
		FeatureSCTP:              flow(func(f *Flow) { f.To.Protocol = SCTP }),
		FeatureLoadBalancer:      flow(func(f *Flow) { f.To.Via = LoadBalancer }),
		FeatureExternalIPs:       flow(func(f *Flow) { f.To.Via = ExternalIP }),
		FeatureHealthCheck:       flow(func(f *Flow) { f.To.Via = HealthCheck }),
		FeatureNodePortLoopback:  flow(func(f *Flow) { f.To.Via, f.To.Address = NodePort, Loopback }),
		FeatureNodePortSecondary: flow(func(f *Flow) { f.To.Via, f.To.Address = NodePort, Secondary }),
		FeatureIPOptions:         flow(func(f *Flow) { f.Options = true }),
		FeatureFragments:         flow(func(f *Flow) { f.To.Protocol, f.Sizes = UDP, []int{MinSize, unfragmented + 1} }),
	} {
		if got := with(action).Needs(); !slices.Equal(got, []Feature{want}) || want.About() == "" {
			t.Errorf("got %q, want only %s, with a description", got, want)
		}
	}
}

func TestDestinationString(t *testing.T) {
	for want, d := range map[string]Destination{
		"dns:53/UDP":                       {Via: ClusterIP, Service: "dns", Family: IPv4, Protocol: UDP, Port: 53},
		"dns:53/TCP6@NodePort(a)":          {Via: NodePort, Service: "dns", Node: "a", Address: Primary, Family: IPv6, Protocol: TCP, Port: 53},
		":80/TCP@HostPort(a loopback)":     {Via: OnHost, Node: "a", Address: Loopback, Family: IPv4, Protocol: TCP, Port: 80},
		"dns@HealthCheck(b)":               {Via: HealthCheck, Service: "dns", Node: "b", Family: IPv4, Protocol: TCP},
		"signalling:2905/SCTP6@ExternalIP": {Via: ExternalIP, Service: "signalling", Family: IPv6, Protocol: SCTP, Port: 2905},
	} {
		if got := d.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A timeline that is accepted is left as it was, and can be saved and loaded again.
func FuzzDecodeAndValidate(f *testing.F) {
	small, err := json.Marshal(with(stop("a"), Action{Start: &Start{Node: "a", Build: To}}))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(small)
	f.Add(read(f, version1))
	for _, action := range []string{`{"startFlows":[]}`, `{"stopFlows":[]}`, `{"apply":null}`, `{"relist":{}}`, `null`} {
		f.Add([]byte(strings.Replace(string(small), `{"stop":`, action+`,{"stop":`, 1)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Timeline
		if format.Decode(data, &first) != nil {
			return
		}
		saved, err := json.Marshal(first)
		if err != nil {
			t.Fatal(err)
		}
		if first.Validate() != nil {
			return
		}
		if err := format.Decode(saved, &second); err != nil {
			t.Fatalf("%s cannot be read: %v", saved, err)
		}
		if err := second.Validate(); err != nil {
			t.Fatalf("%s is no longer valid: %v", saved, err)
		}
		if again, _ := json.Marshal(second); string(again) != string(saved) || !slices.Equal(first.Needs(), second.Needs()) {
			t.Fatalf("%s became %s", saved, again)
		}
	})
}
