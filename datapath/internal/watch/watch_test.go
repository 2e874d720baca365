package watch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func TestChangesNameEveryServiceThatAnEventTouches(t *testing.T) {
	c := New("node", false)
	sliceOf := func(service string) *discoveryv1.EndpointSlice {
		return &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "slice", Labels: map[string]string{discoveryv1.LabelServiceName: service}}}
	}
	expect := func(err error, want string) {
		t.Helper()
		var names []string
		for _, s := range c.Changes() {
			names = append(names, s.Name)
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Fatalf("got %q and %v, want %q", got, err, want)
		}
	}
	expect(errors.Join(c.services.Replace([]any{&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}, ""), c.pods.Replace(nil, "")), "a")
	expect(c.slices.Replace([]any{sliceOf("b")}, ""), "b")
	expect(c.slices.Update(sliceOf("c")), "b c")
	expect(c.slices.Replace(nil, ""), "c")
	if len(c.slices.objects)+len(c.slices.bySource) != 0 {
		t.Errorf("a relist left %v behind", c.slices.bySource)
	}
}

func TestAServiceHasTheSlicesThatNameItNow(t *testing.T) {
	c := New("node", false)
	slice := func(n int, service string) any {
		return &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Name: fmt.Sprint(n), Labels: map[string]string{discoveryv1.LabelServiceName: service}},
			AddressType: discoveryv1.AddressTypeIPv4, Ports: []discoveryv1.EndpointPort{{Port: new(int32(8080))}},
			Endpoints: []discoveryv1.Endpoint{{Addresses: []string{fmt.Sprint("198.19.0.", n)}}},
		}
	}
	expect := func(err error, want string) {
		t.Helper()
		var got string
		for _, b := range c.Intent(Source{Name: "a"}).Claims[0].Entry.Inside.Active {
			got += strings.TrimPrefix(b.Addr.Addr().String(), "198.19.0.")
		}
		if err != nil || got != want {
			t.Fatalf("got the backends %q and %v, want %q", got, err, want)
		}
	}
	expect(c.services.Add(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.ServiceSpec{ClusterIP: "198.18.64.1", Ports: []corev1.ServicePort{{Port: 80}}},
	}), "")
	// A streamed list has its objects transformed, and a plain one does not.
	streamed, err := cache.TransformingStore(c.slices).Transformer()(slice(3, "a"))
	expect(errors.Join(err, c.slices.Replace([]any{streamed, slice(1, "a"), slice(4, "b"), slice(2, "a")}, "")), "123")
	expect(c.slices.Update(slice(2, "b")), "13")
	expect(c.slices.Update(slice(4, "a")), "134")
	expect(c.slices.Delete(slice(1, "a")), "34")
	if err := c.slices.Add(&corev1.Pod{}); err == nil {
		t.Error("a pod was taken for a slice")
	}
}
