package files_test

import (
	"strings"
	"testing"

	"github.com/throughline/throughline/internal/files"
)

func TestDecodeStrict(t *testing.T) {
	var v struct {
		Limit int `json:"limit"`
	}
	if err := files.DecodeStrict([]byte(`{"limit": 3}`), &v); err != nil || v.Limit != 3 {
		t.Errorf("got %+v and the error %v", v, err)
	}
	for text, want := range map[string]string{
		"{\n\"limit\": \"3\"}":     "line 2, column 12: field limit cannot be a JSON string",
		`{"limit": 3} {}`:          "line 1, column 14: invalid character",
		`{"Limit": 3}`:             `unknown field "Limit"`,
		`{"limit": 3, "limit": 4}`: `duplicate field "limit"`,
	} {
		if err := files.DecodeStrict([]byte(text), &v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %v, want %q", text, err, want)
		}
	}
}
