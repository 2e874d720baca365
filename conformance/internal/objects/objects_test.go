package objects

import (
	"net/netip"
	"testing"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/scenarios/timeline"
)

func TestAnEndpointRefersToItsPodsNamespace(t *testing.T) {
	b := NewBook()
	for _, name := range []string{"a", "web", "db"} {
		b.AddHost(history.Host{Name: name, Node: "a", Addrs: []netip.Addr{netip.MustParseAddr("198.19.0.2")}})
	}
	pods := []timeline.Pod{{Name: "web", Node: "a"}, {Name: "db", Node: "a", Namespace: "shop"}}
	for _, pod := range pods {
		want := b.Pod(pod).Namespace
		slice := b.Slice(timeline.Slice{Name: "app", Namespace: "shop", Family: timeline.IPv4, Endpoints: []timeline.Endpoint{{Pod: pod.Name}}})
		if ref := slice.Endpoints[0].TargetRef; ref.Namespace != want {
			t.Errorf("the targetRef of %s has the namespace %q, want %q", pod.Name, ref.Namespace, want)
		}
	}
}
