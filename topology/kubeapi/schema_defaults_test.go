package kubeapi

import (
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestACustomResourceGetsItsDefaults(t *testing.T) {
	s, err := newSchema(schema.GroupVersionKind{Group: "example.test", Version: "v1", Kind: "Defaulted"}, []byte(`{"type": "object", "properties": {
		"nested": {"type": "object", "default": {}, "properties": {"weight": {"type": "integer", "default": 1}}},
		"plain": {"type": "string"},
		"optional": {"type": "string", "nullable": true, "default": "x"},
		"list": {"type": "array", "items": {"type": "object", "default": {"kind": "Item"}, "properties": {"kind": {"type": "string", "default": "Service"}}}},
		"byName": {"type": "object", "additionalProperties": {"type": "string"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		`{}`: `{"nested":{"weight":1},"optional":"x"}`,
		`{"nested":null,"plain":null,"optional":null,"unknown":1}`:           `{"nested":{"weight":1},"optional":null}`,
		`{"nested":{"weight":0},"optional":"","list":[{},null,{"kind":""}]}`: `{"list":[{"kind":"Service"},{"kind":"Item"},{"kind":""}],"nested":{"weight":0},"optional":""}`,
		`{"byName":{"a":"b","c":null}}`:                                      `{"byName":{"a":"b"},"nested":{"weight":1},"optional":"x"}`,
	} {
		var object map[string]any
		if err := json.Unmarshal([]byte(given), &object); err != nil {
			t.Fatal(err)
		}
		if s.coerce(object); string(mustJSON(object)) != want {
			t.Errorf("%s became %s, want %s", given, mustJSON(object), want)
		}
	}
}
