package controlplane_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/throughline/throughline/controlplane"
	"github.com/throughline/throughline/controlplane/subset"
)

func execute(ctx context.Context, cmd *cobra.Command, input string, args ...string) (string, error) {
	var out strings.Builder
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetIn(strings.NewReader(input))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func TestSubsetTakesEveryVectorAsItIs(t *testing.T) {
	data, err := os.ReadFile("subset/testdata/gke-vectors.json")
	var file struct{ Cases []json.RawMessage }
	if err != nil || json.Unmarshal(data, &file) != nil || len(file.Cases) == 0 {
		t.Fatalf("read %d cases: %v", len(file.Cases), err)
	}
	for _, text := range file.Cases {
		var c struct {
			Name      string
			Got, Want subset.Zones
		}
		out, err := execute(t.Context(), controlplane.SubsetCommand(), string(text), "--strategy", "gke")
		if json.Unmarshal(text, &c) != nil || json.Unmarshal([]byte(out), &c.Got) != nil || !reflect.DeepEqual(c.Got, c.Want) {
			t.Errorf("%s: got %s, want %v: %v", c.Name, out, c.Want, err)
		}
	}
}

func TestSubsetReadsAFileAndIsSteadyByDefault(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in.json")
	input := `{"salt": "web/default", "limit": 1, "nodes": {"a": ["a1"], "b": ["b1", "b2"], "c": []}, "current": {"a": ["a1"]}}`
	if err := os.WriteFile(path, []byte(input), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := execute(t.Context(), controlplane.SubsetCommand(), "", path)
	if got := strings.Join(strings.Fields(out), ""); err != nil || got != `{"a":["a1"],"b":[],"c":[]}` {
		t.Errorf("got %s: %v", got, err)
	}
}

func TestSubsetRefusesBadInput(t *testing.T) {
	const start = `{"salt": "s", "limit": 1, `
	for input, want := range map[string]string{
		"":                           "empty, but a JSON object",
		`{"salt": `:                  "line 1",
		`[]`:                         "cannot be a JSON array",
		`{"limit": 1, "nodes": {}}`:  `"salt" is missing`,
		`{"salt": "s", "nodes": {}}`: `"limit" is missing`,
		`{"salt": "s", "limit": -1, "nodes": {}}`:          "cannot be negative",
		`{"salt": "s", "limit": 1.5, "nodes": {}}`:         "field limit",
		`{"salt": "s", "limit": 1}`:                        `"nodes" is missing`,
		start + `"nodes": ["n"]}`:                          "field nodes",
		start + `"nodes": {}, "members": {}}`:              `unknown field "members"`,
		start + `"nodes": {"a": [], "a": []}}`:             "duplicate field",
		start + `"nodes": {"": ["n"]}}`:                    "zone with no name",
		start + `"nodes": {"a": [""]}}`:                    "node with no name",
		start + `"nodes": {"a": ["n", "n"]}}`:              `"n" twice`,
		start + `"nodes": {"a": ["n"], "b": ["n"]}}`:       "in two zones",
		start + `"nodes": {}, "current": {"a": [null]}}`:   `"current" has a node with no name`,
		start + `"nodes": {}} ` + start + `"nodes": {}}  `: "after top-level value",
	} {
		if out, err := execute(t.Context(), controlplane.SubsetCommand(), input); err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s: got %q and the error %v, want %q", input, out, err, want)
		}
	}
	if _, err := execute(t.Context(), controlplane.SubsetCommand(), "", "--strategy", "best"); err == nil || !strings.Contains(err.Error(), "gke or steady") {
		t.Errorf("an unknown strategy: %v", err)
	}
}
