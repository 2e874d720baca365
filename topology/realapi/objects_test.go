package realapi

import (
	"fmt"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/throughline/throughline/topology/kubeapi"
)

func TestAWatchTellsOfEveryVersionThatIsApplied(t *testing.T) {
	api, err := kubeapi.New(kubeapi.Options{ServiceCIDRs: []netip.Prefix{netip.MustParsePrefix("198.18.64.0/24")}})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	c, err := NewObjects(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	apply := func(label string, status map[string]any) {
		t.Helper()
		node := map[string]any{"apiVersion": "v1", "kind": "Node", "metadata": map[string]any{"name": "n", "labels": map[string]any{"v": label}}, "status": status}
		if _, err := c.Apply(t.Context(), &unstructured.Unstructured{Object: node}); err != nil {
			t.Fatal(err)
		}
	}
	remove := func(kind string) error { return c.Delete(t.Context(), "v1", kind, "", "n", metav1.DeleteOptions{}) }
	apply("1", map[string]any{})
	versions := make(chan string, 8)
	tell := func(o *unstructured.Unstructured, deleted bool) {
		phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
		versions <- fmt.Sprint(o.GetKind(), o.GetLabels()["v"], phase, deleted)
	}
	if err := c.Watch(t.Context(), "v1", "Node", tell, func(err error) { versions <- err.Error() }); err != nil {
		t.Fatal(err)
	}
	apply("2", map[string]any{"phase": "Running"})
	if err := remove("Node"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Node1false", "Node2false", "Node2Runningfalse", "Node2Runningtrue"} {
		if got := <-versions; got != want {
			t.Fatalf("got the version %s, want %s", got, want)
		}
	}
	if err := remove("Node"); !apierrors.IsNotFound(err) {
		t.Errorf("deleting it again: %v", err)
	}
	if err := remove("Nod"); err == nil || !strings.Contains(err.Error(), `kind "Nod"`) {
		t.Errorf("an unknown kind: %v", err)
	}
}
