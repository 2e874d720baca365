package kubeapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"

	"github.com/throughline/throughline/topology/kubeapi/apitest"
)

func TestNewRefusesBadRanges(t *testing.T) {
	for ranges, want := range map[string]string{
		"198.18.0.1/24":               "not a network prefix",
		"198.18.0.0/31":               "too small",
		"198.18.0.0/24 198.19.0.0/24": "second range",
	} {
		var opts Options
		for text := range strings.FieldsSeq(ranges) {
			opts.ServiceCIDRs = append(opts.ServiceCIDRs, netip.MustParsePrefix(text))
		}
		refused(t, errOf(New(opts)), anyError, want)
	}
}

func anyError(error) bool { return true }

func TestOnChangeSeesEveryStoredChange(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("a", "1")
		c.set("a", "1")
		must(c.client.CoreV1().ConfigMaps("default").Update(t.Context(), configMap("a", "2"), metav1.UpdateOptions{}))
		c.unset("a")
		var got []string
		for _, change := range c.changes {
			var object metav1.PartialObjectMetadata
			succeeds(t, json.Unmarshal(change.Object, &object))
			got = append(got, fmt.Sprint(change.APIVersion, " ", change.Kind, " ", change.Namespace, "/", change.Name,
				" ", change.Deleted, " ", object.ResourceVersion, " ", object.Labels["value"]))
		}
		equal(t, "changes", got, []string{
			"networking.k8s.io/v1 ServiceCIDR /kubernetes false 2 ",
			"v1 ConfigMap default/a false 3 1", "v1 ConfigMap default/a false 4 2", "v1 ConfigMap default/a true 5 2",
		})
	})
}

func TestOnChangeRunsWhileReadersAreShutOut(t *testing.T) {
	var s *Server
	calls := 0
	s = must(New(Options{OnChange: func(Change) {
		calls++
		if s.mu.TryRLock() {
			s.mu.RUnlock()
			t.Error("a client could read during OnChange")
		}
	}}))
	must(s.Apply(mustJSON(configMap("a", "1"))))
	equal(t, "calls", calls, 1)
}

func TestApplyNamesWhatIsWrong(t *testing.T) {
	s := must(New(Options{}))
	for object, want := range map[string]string{
		`[]`:                    "read the object",
		`{metadata: {name: a}}`: "apiVersion and kind",
		`{apiVersion: v1, kind: Servce, metadata: {name: a}}`:                              `no kind "Servce"`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}`:                  `unknown field "dta"`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: A}}`:                           "metadata.name",
		`{apiVersion: v1, kind: ConfigMap}`:                                                "metadata.name",
		`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 1}]}}`: "no service CIDR",
		`{apiVersion: example.com/v1, kind: Thing, metadata: {name: a, labels: 7}}`:        "labels",
	} {
		refused(t, errOf(applyYAML(s, object)), anyError, want)
	}
	refused(t, s.Delete("v1", "ConfigMap", "", "a"), apierrors.IsNotFound, `"a"`)
	refused(t, s.Delete("example.com/v1", "Thing", "", "a"), apierrors.IsNotFound, `no kind "Thing"`)
}

func TestKubeconfigLeadsAClientToTheServer(t *testing.T) {
	server := httptest.NewServer(must(New(Options{ServiceCIDRs: dualStack})))
	defer server.Close()
	client := kubernetes.NewForConfigOrDie(must(clientcmd.RESTConfigFromKubeConfig(Kubeconfig(server.URL))))
	cidr := must(client.NetworkingV1().ServiceCIDRs().Get(t.Context(), "kubernetes", metav1.GetOptions{}))
	equal(t, "ranges", cidr.Spec.CIDRs, []string{"198.18.0.0/24", "2001:db8::/112"})
	older := must(client.NetworkingV1beta1().ServiceCIDRs().List(t.Context(), metav1.ListOptions{}))
	equal(t, "ranges in an older version", older.Items[0].Spec.CIDRs, cidr.Spec.CIDRs)
}

func TestConflictsLoseNoUpdate(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		c.set("a", "")
		maps, backoff := c.client.CoreV1().ConfigMaps("default"), retry.DefaultRetry
		backoff.Steps = 20
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				err := retry.RetryOnConflict(backoff, func() error {
					object := must(maps.Get(t.Context(), "a", metav1.GetOptions{}))
					object.Data["value"] += "x"
					return errOf(maps.Update(t.Context(), object, metav1.UpdateOptions{}))
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		equal(t, "value", must(maps.Get(t.Context(), "a", metav1.GetOptions{})).Data["value"], "xxxxxxxx")
	})
}

func TestDiscoveryMapsKindsToResources(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		must(applyYAML(c.Server, `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: a, namespace: default}}`))
		must(applyYAML(c.Server, `{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: a}}`))
		mapper := restmapper.NewDiscoveryRESTMapper(must(restmapper.GetAPIGroupResources(c.client.Discovery())))
		for kind, want := range map[string]string{
			"Service":                                "v1 services namespace",
			"Endpoints":                              "v1 endpoints namespace",
			"Node":                                   "v1 nodes root",
			"EndpointSlice.discovery.k8s.io":         "v1 endpointslices namespace",
			"NetworkPolicy.networking.k8s.io":        "v1 networkpolicies namespace",
			"ServiceCIDR.networking.k8s.io":          "v1 servicecidrs root",
			"Lease.coordination.k8s.io":              "v1 leases namespace",
			"Gateway.gateway.networking.k8s.io":      "v1 gateways namespace",
			"GatewayClass.gateway.networking.k8s.io": "v1 gatewayclasses root",
		} {
			m := must(mapper.RESTMapping(schema.ParseGroupKind(kind)))
			equal(t, kind, fmt.Sprint(m.Resource.Version, " ", m.Resource.Resource, " ", m.Scope.Name()), want)
		}
		equal(t, "version", must(c.client.Discovery().ServerVersion()).Minor, "36")
		equal(t, "unserved", len(c.Unserved()), 0)
	})
}

func TestDefinedKinds(t *testing.T) {
	run(t, func(t *testing.T, c *cluster) {
		must(applyYAML(c.Server, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Mouse, plural: mice}
  versions: [{name: v1, served: true, subresources: {status: {}}}, {name: v2, served: true}, {name: v3, served: false}]`))
		in := func(version string) dynamic.ResourceInterface {
			return dynamic.NewForConfigOrDie(c.config).Resource(schema.GroupVersionResource{Group: "example.com", Version: version, Resource: "mice"}).Namespace("default")
		}
		ctx := t.Context()
		mouse := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": map[string]any{"name": "a"},
			"spec": map[string]any{"size": int64(1<<53 + 1)}, "status": map[string]any{"fed": true},
		}}
		created := must(in("v1").Apply(ctx, "a", mouse, metav1.ApplyOptions{FieldManager: "one"}))
		equal(t, "created", []any{created.Object["spec"], created.Object["status"]}, []any{mouse.Object["spec"], nil})
		mouse.SetResourceVersion(created.GetResourceVersion())
		fed := must(in("v1").UpdateStatus(ctx, mouse, metav1.UpdateOptions{}))
		equal(t, "fed", []any{fed.Object["status"], fed.GetGeneration()}, []any{mouse.Object["status"], int64(1)})
		grown := must(in("v2").Patch(ctx, "a", types.MergePatchType, []byte(`{"spec":{"size":2}}`), metav1.PatchOptions{}))
		equal(t, "grown", []any{grown.GetAPIVersion(), grown.GetGeneration()}, []any{"example.com/v2", int64(2)})
		refused(t, errOf(in("v1").Patch(ctx, "a", types.StrategicMergePatchType, []byte(`{}`), metav1.PatchOptions{})), apierrors.IsUnsupportedMediaType, "strategic")
		refused(t, errOf(in("v3").Get(ctx, "a", metav1.GetOptions{})), apierrors.IsNotFound, "no such resource")

		w := must(in("v1").Watch(ctx, metav1.ListOptions{}))
		defer w.Stop()
		succeeds(t, c.Delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "mice.example.com"))
		var events []string
		for e := range w.ResultChan() {
			events = append(events, fmt.Sprint(e.Type, " ", e.Object.GetObjectKind().GroupVersionKind().Version))
		}
		equal(t, "events until the kind is gone", events, []string{"ADDED v1", "DELETED v1"})
		refused(t, errOf(in("v1").List(ctx, metav1.ListOptions{})), apierrors.IsNotFound, "no such resource")
	})
}

func TestRefusalsAreReportedOnlyIfTheServerIsAtFault(t *testing.T) {
	const maps = "/api/v1/namespaces/default/configmaps"
	for _, test := range []struct {
		method, path, body string
		header             []string
		code               int
		unserved           string
	}{
		{method: "GET", path: "/apis/example.com/v1/things", code: 404, unserved: "GET /apis/example.com/v1/things: no such resource"},
		{method: "GET", path: "/api/v1/namespaces/default/pods/a/log", code: 404, unserved: "no such subresource"},
		{method: "GET", path: "/openapi/v3", code: 404, unserved: "no such path"},
		{method: "GET", path: maps + "?fieldSelector=data.a=1", code: 400, unserved: "field label not supported: data.a"},
		{method: "GET", path: maps, header: []string{"Accept", "application/vnd.kubernetes.protobuf"}, code: 406, unserved: "answers are JSON"},
		{method: "POST", path: maps, header: []string{"Content-Type", "application/cbor"}, code: 415, unserved: "application/cbor"},
		{method: "PUT", path: maps, code: 405, unserved: "method not allowed"},
		{method: "GET", path: maps + "/absent", code: 404, unserved: "no such object"},
		{method: "GET", path: maps + "?labelSelector=!!", code: 400},
		{method: "GET", path: maps + "?resourceVersion=x", code: 400},
		{method: "GET", path: maps + "?continue=x", code: 400},
		{method: "GET", path: maps + "?watch=1&sendInitialEvents=true", code: 422},
		{method: "POST", path: maps, body: "{", code: 400},
		{method: "POST", path: maps, body: `{"kind":"Pod","metadata":{"name":"a"}}`, code: 400},
		{method: "POST", path: maps, body: `{"metadata":{"name":"a","namespace":"other"}}`, code: 400},
		{method: "POST", path: maps + "?fieldValidation=Strict", body: `{"metadata":{"name":"a"},"x":1}`, code: 400},
		{method: "POST", path: maps, body: "x", header: []string{"Content-Type", "application/vnd.kubernetes.protobuf"}, code: 400},
		{method: "POST", path: maps, body: strings.Repeat(" ", maxBody+1), code: 413},
		{method: "POST", path: maps, body: "metadata: {name: a}", header: []string{"Content-Type", "application/yaml"}, code: 201},
		{method: "GET", path: "/readyz", code: 200},
	} {
		s := must(New(Options{}))
		req, answer := httptest.NewRequest(test.method, test.path, strings.NewReader(test.body)), httptest.NewRecorder()
		if test.header != nil {
			req.Header.Set(test.header[0], test.header[1])
		}
		s.ServeHTTP(answer, req)
		unserved := strings.Join(s.Unserved(), "\n")
		if answer.Code != test.code || !strings.Contains(unserved, test.unserved) || test.unserved == "" && unserved != "" {
			t.Errorf("%s %s: %d %s, unserved %q; want %d, unserved %q", test.method, test.path, answer.Code, answer.Body, unserved, test.code, test.unserved)
		}
	}
}

func TestUnservedIsBounded(t *testing.T) {
	s := must(New(Options{}))
	for i := range 2 * maxUnserved {
		s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, fmt.Sprint("/", i), nil))
	}
	equal(t, "entries", len(s.Unserved()), maxUnserved)
}

func TestItAnswersAsKubeAPIServerDoes(t *testing.T) {
	apitest.Compare(t, must(New(Options{ServiceCIDRs: dualStack, Bootstrap: true})))
}
