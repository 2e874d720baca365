package kubeclient

import (
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	c, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	apply := func(label, status string) {
		t.Helper()
		if _, err := c.Apply([]byte(`{"apiVersion":"v1","kind":"Node","metadata":{"name":"n","labels":{"v":"` + label + `"}},"status":` + status + `}`)); err != nil {
			t.Fatal(err)
		}
	}
	apply("1", `{}`)
	events := make(chan Event, 8)
	if err := c.Watch(t.Context(), "v1", "Node", func(e Event) { events <- e }, func(err error) { t.Error(err); close(events) }); err != nil {
		t.Fatal(err)
	}
	apply("2", `{"phase":"Running"}`)
	if err := c.Delete("v1", "Node", "", "n"); err != nil {
		t.Fatal(err)
	}
	if first := <-events; first.Labels["v"] != "1" || !strings.Contains(string(first.Body), `"kind":"Node"`) {
		t.Errorf("the first version is %s", first.Body)
	}
	var last Event
	for e := range events {
		if e.Deleted {
			break
		}
		last = e
	}
	if last.Labels["v"] != "2" || !strings.Contains(string(last.Body), "Running") {
		t.Errorf("the last version is %s", last.Body)
	}
	if err := c.Delete("v1", "Node", "", "n"); !apierrors.IsNotFound(err) {
		t.Errorf("deleting it again: %v", err)
	}
	if err := c.Delete("v1", "Nod", "", "n"); err == nil || !strings.Contains(err.Error(), "no kind Nod") {
		t.Errorf("an unknown kind: %v", err)
	}
}
