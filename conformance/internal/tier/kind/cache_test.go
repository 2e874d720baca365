package kind

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/throughline/throughline/topology/kubeapi"
)

func TestTheHistoryHasTheScenariosObjectsUnderItsOwnNames(t *testing.T) {
	var got []string
	c := newCache(func(c kubeapi.Change) { got = append(got, c.Name+" "+string(c.Object)) }, map[string]string{"worker": "a", "worker2": "b"})
	for _, text := range []string{
		`{"kind":"Node","metadata":{"name":"worker2","managedFields":[{}]}}`,
		`{"kind":"Node","metadata":{"name":"control-plane"}}`,
		`{"kind":"Service","metadata":{"name":"kubernetes","namespace":"default"}}`,
		`{"kind":"Pod","metadata":{"name":"etcd","namespace":"kube-system"}}`,
		`{"kind":"Pod","metadata":{"name":"p"},"spec":{"nodeName":"worker"}}`,
	} {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON([]byte(text)); err != nil {
			t.Fatal(err)
		}
		c.take(&object, false)
	}
	want := []string{`b {"kind":"Node","metadata":{"name":"b"}}`, `p {"kind":"Pod","metadata":{"name":"p"},"spec":{"nodeName":"a"}}`}
	if !slices.Equal(got, want) {
		t.Errorf("recorded %q, want %q", got, want)
	}
}
