//go:build realapi

package realapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throughline/throughline/topology/kubeapi"
	"github.com/throughline/throughline/topology/kubeapi/apitest"
	"github.com/throughline/throughline/topology/network"
	"github.com/throughline/throughline/topology/sandbox"
)

const testRole = "realapi-test"

// The sandbox answers once it is ready, and again after each reset.
func init() {
	if os.Args[0] != testRole {
		return
	}
	sandbox.Serve(func(box *sandbox.Box) error {
		server, err := Start(box, network.ClusterIPs[:1])
		for err == nil {
			if err := box.Send(nil); err != nil {
				return err
			}
			if err := box.Receive(new(any)); err != nil {
				return err
			}
			err = server.Reset()
		}
		return err
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// session is a client, with what it was told of changes.
type session struct {
	*Client
	t    *testing.T
	dial Dial
	// reporting is held while a change is reported.
	reporting sync.Mutex
	changes   []string
	last      kubeapi.Change
}

func TestRealAPI(t *testing.T) {
	child := must(sandbox.Spawn(t.Context(), testRole))
	defer func() { _ = child.Close() }()
	ready := func(t *testing.T) {
		if child.Receive(new(any)) != nil {
			t.Fatal(child.Close())
		}
	}
	ready(t)
	dial := must(DialInto(must(child.Network())))
	for _, test := range []struct {
		name string
		run  func(*session)
	}{
		{"changes are reported in order", changesAreReportedInOrder},
		// The second time shows that the first left nothing: no object, address, port, kind or label.
		{"a reset", fillEverything}, {"a reset", fillEverything},
		{"no answer overtakes the report", noAnswerOvertakesTheReport},
		{"a gate holds and breaks", aGateHoldsAndBreaks},
		{"a custom resource keeps its version", aCustomResourceKeepsItsVersion},
		{"it answers as the embedded API does", func(s *session) { apitest.Compare(s.t, s) }},
		{"mistakes are named", mistakesAreNamed},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &session{t: t, dial: dial}
			s.Client = must(Connect(t.Context(), dial, func(c kubeapi.Change) {
				s.reporting.Lock()
				defer s.reporting.Unlock()
				s.changes, s.last = append(s.changes, fmt.Sprint(c.Kind, " ", c.Name, " ", c.Deleted)), c
			}))
			test.run(s)
		})
		must(0, child.Send(nil))
		ready(t)
	}
}

func (s *session) apply(apiVersion, kind, metadata, rest string) string {
	s.t.Helper()
	stored, err := s.Apply(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {%s}%s}`, apiVersion, kind, metadata, rest))
	if err != nil {
		s.t.Fatal(err)
	}
	return string(stored)
}

func (s *session) get(path string) (int, string) {
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, path, nil))
	return answer.Code, answer.Body.String()
}

// watch returns the names of the objects in the events. The channel is closed when the watch ends.
func (s *session) watch(handler http.Handler, path string) <-chan string {
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	response := must(server.Client().Do(must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, server.URL+path+"?watch=1&resourceVersion=0", nil)))) //nolint:bodyclose // the reader closes it
	names := make(chan string, 100)
	go func() {
		defer close(names)
		defer func() { _ = response.Body.Close() }()
		var event struct {
			Object struct{ Metadata struct{ Name string } }
		}
		for decoder := json.NewDecoder(response.Body); decoder.Decode(&event) == nil; {
			names <- event.Object.Metadata.Name
		}
	}()
	return names
}

func (s *session) expect(names <-chan string, want string) {
	s.t.Helper()
	select {
	case got := <-names:
		if got != want {
			s.t.Fatalf("the watch gave %q, want %q", got, want)
		}
	case <-time.After(patience):
		s.t.Fatalf("the watch never gave %q", want)
	}
}

func changesAreReportedInOrder(s *session) {
	s.changes = nil
	const pod = `, "spec": {"nodeName": "a", "containers": [{"name": "c", "image": "i"}]}, "status": {"phase": "Running"}`
	for range 2 {
		if stored := s.apply("v1", "Pod", `"name": "p", "namespace": "other"`, pod); !strings.Contains(stored, `"phase":"Running"`) {
			s.t.Errorf("the pod is %s", stored)
		}
	}
	must(0, s.Delete("v1", "Pod", "other", "p"))
	must(0, s.Delete("v1", "Namespace", "", "other"))
	want := []string{"Namespace other false", "Pod p false", "Pod p true", "Namespace other false", "Namespace other true"}
	if got := slices.Compact(s.changes); !slices.Equal(got, want) {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func fillEverything(s *session) {
	for path, leftover := range map[string]string{
		"/api/v1/services": "web", "/api/v1/configmaps": "kept", "/api/v1/namespaces": "marked", "/apis": "example.com",
	} {
		// Version 0 asks the server's cache.
		if code, body := s.get(path + "?resourceVersion=0"); code != http.StatusOK || strings.Contains(body, `"`+leftover) {
			s.t.Errorf("%s is %d: %s", path, code, body)
		}
	}
	name := fmt.Sprintf(`"name": "web%d", "finalizers": ["example.com/f"]`, time.Now().UnixNano())
	s.apply("v1", "Service", name, `, "spec": {"type": "NodePort", "clusterIP": "198.18.64.9", "ports": [{"port": 80, "nodePort": 30080}]}`)
	s.apply("v1", "ConfigMap", `"name": "kept", "finalizers": ["example.com/f"]`, "")
	s.apply("v1", "Namespace", `"name": "default", "labels": {"marked": "yes"}`, "")
	if stored := s.apply("example.com/v1", "Gateway", `"name": "g", "namespace": "default"`, `, "spec": {"any": 1}`); !strings.Contains(stored, `"any":1`) {
		s.t.Errorf("the object is %s", stored)
	}
	if code, body := s.get("/apis/example.com/v1/gateways"); code != http.StatusOK {
		s.t.Errorf("the new kind is %d: %s", code, body)
	}
}

func noAnswerOvertakesTheReport(s *session) {
	const path = "/api/v1/namespaces/default/configmaps"
	names := s.watch(s, path)
	// A client that reports nothing sees the change first, which shows that the server has sent it.
	bystander := &session{t: s.t, Client: must(Connect(s.t.Context(), s.dial, func(kubeapi.Change) {}))}
	seen := bystander.watch(bystander, path)
	s.reporting.Lock()
	listed := make(chan string, 1)
	bystander.apply("v1", "ConfigMap", `"name": "news"`, "")
	go func() {
		_, body := s.get(path + "/news")
		listed <- body
	}()
	bystander.expect(seen, "news")
	bystander.apply("v1", "ConfigMap", `"name": "later"`, "")
	bystander.expect(seen, "later")
	if len(names) > 0 || len(listed) > 0 {
		s.t.Error("the change was revealed before it was reported")
	}
	s.reporting.Unlock()
	s.expect(names, "news")
	if body := <-listed; !strings.Contains(body, `"news"`) {
		s.t.Errorf("got %s", body)
	}
}

func aGateHoldsAndBreaks(s *session) {
	gate := kubeapi.NewGate(s)
	names := s.watch(gate, "/api/v1/namespaces/default/configmaps")
	gate.Hold("configmaps", "default/held")
	s.apply("v1", "ConfigMap", `"name": "held"`, "")
	s.apply("v1", "ConfigMap", `"name": "free"`, "")
	s.expect(names, "free")
	gate.Release("configmaps")
	s.expect(names, "held")
	gate.SetDown(true)
	s.expect(names, "")
}

func aCustomResourceKeepsItsVersion(s *session) {
	const version = `{"name": %q, "served": true, "storage": %t, "schema": {"openAPIV3Schema": {"type": "object"}}}`
	s.apply("apiextensions.k8s.io/v1", "CustomResourceDefinition", `"name": "things.example.com"`, fmt.Sprintf(
		`, "spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "Thing", "plural": "things"}, "versions": [`+version+`, `+version+`]}`,
		"v1beta1", true, "v1", false))
	s.apply("example.com/v1", "Thing", `"name": "a"`, "")
	s.reporting.Lock()
	defer s.reporting.Unlock()
	if s.last.APIVersion != "example.com/v1" || strings.Contains(string(s.last.Object), "v1beta1") {
		s.t.Errorf("it was reported as %s: %s", s.last.APIVersion, s.last.Object)
	}
}

func mistakesAreNamed(s *session) {
	for object, want := range map[string]string{
		`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "dat": {}}`: `unknown field "dat"`,
		`{"apiVersion": "apps/v1", "kind": "Deploymant", "metadata": {"name": "a"}}`:      `no kind "Deploymant"`,
	} {
		if _, err := s.Apply([]byte(object)); err == nil || !strings.Contains(err.Error(), want) {
			s.t.Errorf("got %v, want %q", err, want)
		}
	}
	const malformed = `, "spec": {"ingress": [{"from": [{"ipBlock": {"cidr": "198.19.0.0/33"}}]}]}`
	if _, err := s.Apply([]byte(`{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "p"}` + malformed + `}`)); err == nil {
		s.t.Error("a malformed policy was stored outside a scenario that asks for it")
	}
	s.MalformedPolicies = true
	if stored := s.apply("networking.k8s.io/v1", "NetworkPolicy", `"name": "p"`, malformed); !strings.Contains(stored, "/33") {
		s.t.Errorf("the policy is %s", stored)
	}
	s.get("/api/v1/namespaces/default/pods/absent")
	s.get("/apis/absent.example/v1/things")
	if got := s.Unserved(); !slices.Equal(got, []string{"GET /api/v1/namespaces/default/pods/absent: 404, there is no such object", "GET /apis/absent.example/v1/things: no such path"}) {
		s.t.Errorf("unserved: %q", got)
	}
}
