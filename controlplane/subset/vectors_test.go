package subset_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/throughline/throughline/controlplane/subset"
)

type vector struct {
	Name, Salt           string
	Limit                int
	Nodes, Current, Want subset.Zones
}

func vectors(t *testing.T) []vector {
	t.Helper()
	data, err := os.ReadFile("testdata/gke-vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Cases []vector }
	if err := json.Unmarshal(data, &file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("read %d cases: %v", len(file.Cases), err)
	}
	return file.Cases
}

func (v vector) input() input { return input{v.Salt, v.Limit, v.Nodes, v.Current} }

func TestGKEReproducesTheVectors(t *testing.T) {
	for _, v := range vectors(t) {
		if got := v.input().choose(subset.GKE{}); !same(got, v.Want) || len(got) != len(v.Want) {
			t.Errorf("%s: got %v, want %v", v.Name, got, v.Want)
		}
	}
}

func TestSteadyEvictsTheMinimumOnTheVectors(t *testing.T) {
	spared := 0
	for _, v := range vectors(t) {
		in := v.input()
		got := in.evictions(in.choose(subset.Steady{}))
		if least := in.leastEvictions(); got != least {
			t.Errorf("%s: %d evictions, where %d would do", v.Name, got, least)
		}
		spared += in.evictions(v.Want) - got
	}
	if spared <= 0 {
		t.Errorf("steady spared %d members that gke evicts", spared)
	}
}
