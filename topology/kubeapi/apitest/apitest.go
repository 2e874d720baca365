// Package apitest has requests that the embedded API and kube-apiserver must answer alike.
package apitest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"
)

const (
	widgets    = "/apis/example.test/v1/namespaces/default/widgets"
	policies   = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies"
	widget     = "apiVersion: example.test/v1, kind: Widget, metadata: {name: a}"
	definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer, default: 3}
                parts: {type: array, items: {type: object, properties: {weight: {type: integer, default: 1}}}}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items: {type: object, required: [type], properties: {type: {type: string}, status: {type: string}}}`
)

// exchange is a request, with the status of its answer, and what a JSONPath template makes of that.
type exchange struct {
	method, path, body string
	status             int
	template, want     string
}

var exchanges = []exchange{
	{"GET", "/api/v1/namespaces/kube-system", "", 200, "{.status.phase} {.metadata.labels.kubernetes\\.io/metadata\\.name}", "Active kube-system"},
	{"GET", "/api/v1/namespaces/default/services/kubernetes", "", 200, "{.spec.ports[0].port} {.spec.type}", "443 ClusterIP"},
	{
		"GET", "/api/v1/namespaces/default/endpoints?fieldSelector=metadata.name%3Dabsent&watch=1&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan&timeoutSeconds=1",
		"", 200, "{.type} {.object.metadata.annotations.k8s\\.io/initial-events-end}", "BOOKMARK true",
	},
	{"GET", "/api/v1/namespaces/default/configmaps/absent", "", 404, "{.reason}", "NotFound"},
	{"POST", "/api/v1/namespaces/default/secrets", "{metadata: {name: a}, stringData: {key: text}}", 201, "{.type} {.data.key}{.stringData}", "Opaque dGV4dA=="},
	{"POST", policies, "{metadata: {name: a}, spec: {podSelector: {}, egress: [{ports: [{port: 53}]}]}}", 201, "{.spec.policyTypes[*]} {.spec.egress[0].ports[0].protocol}", "Ingress Egress TCP"},
	{"POST", policies, "{metadata: {name: a}, spec: {podSelector: {}}}", 409, "{.reason}", "AlreadyExists"},
	{"POST", widgets, "{" + widget + ", spec: {parts: [{}], unknown: 1}, status: {conditions: []}}", 201, "{.spec.size} {.spec.parts[0].weight}{.spec.unknown}{.status}", "3 1"},
	{"PUT", widgets + "/a", "{" + widget + ", spec: {size: 4}}", 422, "{.reason}", "Invalid"},
	{"PATCH", widgets + "/a/status?fieldManager=one", "{" + widget + ", status: {conditions: [{type: A, status: x}]}}", 200, "{.metadata.generation}", "1"},
	{"PATCH", widgets + "/a/status?fieldManager=two", "{" + widget + ", status: {conditions: [{type: B, status: x}]}}", 200, "{.status.conditions[*].type}", "A B"},
	{"PATCH", widgets + "/a/status?fieldManager=two", "{" + widget + ", status: {conditions: [{type: A, status: z}]}}", 409, "{.reason}", "Conflict"},
	{"PATCH", widgets + "/a/status?fieldManager=one", "{" + widget + ", status: {conditions: []}}", 200, "{.status.conditions[*].type}", "B"},
	{"DELETE", widgets + "/a", "", 200, "", ""},
}

// Compare sends the requests to a fresh API.
func Compare(t *testing.T, api http.Handler) {
	t.Helper()
	exchange{"POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition, 201, "", ""}.check(t, api)
	// A real server takes a moment to serve a new kind.
	for i := 0; i < 300 && (exchange{method: "GET", path: widgets}).send(t, api).Code != http.StatusOK; i++ {
		time.Sleep(100 * time.Millisecond)
	}
	for _, e := range exchanges {
		e.check(t, api)
	}
}

func (e exchange) send(t *testing.T, api http.Handler) *httptest.ResponseRecorder {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(e.body))
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequestWithContext(t.Context(), e.method, e.path, strings.NewReader(strings.TrimPrefix(string(body), "null")))
	request.Header.Set("Content-Type", "application/json")
	if e.method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
	}
	answer := httptest.NewRecorder()
	api.ServeHTTP(answer, request)
	return answer
}

func (e exchange) check(t *testing.T, api http.Handler) {
	t.Helper()
	answer := e.send(t, api)
	var object any
	var got strings.Builder
	template := jsonpath.New("").AllowMissingKeys(true)
	if json.NewDecoder(bytes.NewReader(answer.Body.Bytes())).Decode(&object) == nil && template.Parse(e.template) == nil {
		_ = template.Execute(&got, object) // what it lacks shows below
	}
	if answer.Code != e.status || got.String() != e.want {
		t.Errorf("%s %s with %s: got %d and %q, want %d and %q:\n%s", e.method, e.path, e.body, answer.Code, &got, e.status, e.want, answer.Body)
	}
}
