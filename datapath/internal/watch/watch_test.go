package watch

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestChangesNameEveryServiceThatAnEventTouches(t *testing.T) {
	c := New("node", func() {})
	sliceOf := func(service string) *discoveryv1.EndpointSlice {
		return &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "slice", Labels: map[string]string{discoveryv1.LabelServiceName: service}}}
	}
	expect := func(err error, want string) {
		t.Helper()
		sources, complete := c.Changes()
		var names []string
		for _, s := range sources {
			names = append(names, s.Name)
		}
		slices.Sort(names)
		if got := strings.Join(names, " "); err != nil || got != want || complete != (want != "") {
			t.Fatalf("got %q, %t and %v, want %q", got, complete, err, want)
		}
	}
	expect(errors.Join(c.services.Replace([]any{&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}, ""), c.pods.Replace(nil, "")), "")
	expect(c.slices.Replace([]any{sliceOf("b")}, ""), "a b")
	expect(c.slices.Update(sliceOf("c")), "b c")
	expect(c.slices.Replace(nil, ""), "c")
	if len(c.slices.objects)+len(c.slices.bySource) != 0 {
		t.Errorf("a relist left %v behind", c.slices.bySource)
	}
}
