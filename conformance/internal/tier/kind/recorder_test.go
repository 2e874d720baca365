package kind

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throughline/throughline/conformance/history"
	"github.com/throughline/throughline/topology/kubeclient"
)

func TestTheHistoryHasTheScenariosObjectsInItsOwnWords(t *testing.T) {
	var now history.Time
	r := newRecorder(func() history.Time { return now }, map[string]string{"worker": "a", "worker2": "b"})
	hear := func(kind, namespace, name, body string) {
		now += time.Second
		r.take(kubeclient.Event{Kind: kind, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Body: []byte(body)})
	}
	hear("Node", "", "worker2", `{"metadata":{"name":"worker2","managedFields":[{}]}}`)
	hear("Node", "", "control-plane", `{}`)
	hear("Service", "default", "kubernetes", `{}`)
	hear("Pod", "kube-system", "etcd", `{}`)
	r.begin()
	hear("Pod", "default", "p", `{"spec":{"nodeName":"worker"}}`)
	hear("EndpointSlice", "default", "s", `{}`)
	r.end()
	hear("Pod", "default", "p", `{}`)

	want := []struct {
		name, body string
		at         history.Time
	}{
		{"b", `{"metadata":{"name":"b"}}`, time.Second},
		// The target may have seen these from the action's start on.
		{"p", `{"spec":{"nodeName":"a"}}`, 4 * time.Second},
		{"s", `{}`, 4*time.Second + 1},
		{"p", `{}`, 7 * time.Second},
	}
	got, err := r.history()
	if err != nil || len(got) != len(want) {
		t.Fatalf("recorded %v, %v", got, err)
	}
	for i, o := range got {
		if o.Name != want[i].name || string(o.Body) != want[i].body || o.At != want[i].at {
			t.Errorf("version %d is %s %s at %s, want %v", i, o.Name, o.Body, o.At, want[i])
		}
	}
}
