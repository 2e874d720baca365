package program_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/generate"
	"github.com/throughline/throughline/sim/explore/internal/program"
)

var (
	s, call, ref = program.Script(), program.Call, program.Var
	start        = program.Program{
		{Defines: []string{"a"}, Call: call((*scenarios.Script).Node, s, "a")},
		{Defines: []string{"pods"}, Call: call((*scenarios.Script).Pods, s, "pods", 2)},
		{Defines: []string{"app"}, Call: call((*scenarios.Script).Service, s, "app", call(scenarios.Port.To, call(scenarios.TCP, 80), ref("pods")))},
		{Call: call((*scenarios.Script).Hold, s, ref("a"), ref("app"))},
	}
)

func then(calls ...program.Expr) program.Program {
	p := start[:len(start):len(start)]
	for _, c := range calls {
		p = append(p, program.Statement{Call: c})
	}
	return p
}

// The printed files are compiled into one program, which prints their timelines.
func TestTheSourceCompilesToTheSameTimeline(t *testing.T) {
	programs := []program.Program{then(
		call((*scenarios.Script).Together, s, "a closure defines", program.Func(program.Program{
			{Defines: []string{"first"}, Call: call((*scenarios.Pods).Pod, ref("pods"), 0)},
			{Call: call((*scenarios.Pods).Set, ref("pods"), timeline.Unready, call((*scenarios.Pods).All, ref("pods")))},
		})),
		call((*scenarios.Pods).Remove, ref("pods"), ref("first")),
		call((*scenarios.Script).Wait, s, 1500*time.Microsecond),
		call((*scenarios.Script).Apply, s, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: one}\n"),
		call((*scenarios.Script).Apply, s, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "immutable": new(true), "metadata": map[string]any{"name": "two", "finalizers": []string{"x"}}}),
		call((*scenarios.Script).Delete, s, program.Of(timeline.ObjectRef{APIVersion: "v1", Kind: "ConfigMap"}).With("Name", "one")),
	)}
	target := generate.Target{Features: timeline.Features(), Unsupported: func(*timeline.Timeline) string { return "" }}
	for seed := range uint64(80) {
		p, err := target.Generate(seed)
		if err != nil {
			t.Fatal(err)
		}
		programs = append(programs, p)
	}
	here, err := filepath.Abs("printed")
	if err != nil {
		t.Fatal(err)
	}
	dir, overlay := t.TempDir(), map[string]string{}
	add := func(name, text string) {
		overlay[filepath.Join(here, name)] = filepath.Join(dir, name)
		if err := files.Write(filepath.Join(dir, name), []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	var want, names []string
	for i, p := range programs {
		line, err := p.Timeline("explore/test", "It holds.")
		source, sourceErr := p.Source("explore/test", "It holds.")
		if err != nil || sourceErr != nil {
			t.Fatal(err, sourceErr)
		}
		text, _ := json.Marshal(line)
		want, names = append(want, string(text)), append(names, fmt.Sprint("Scenario", i))
		add(names[i]+".go", strings.NewReplacer("package found", "package main", "var Scenario", "var "+names[i]).Replace(string(source)))
	}
	add("main.go", fmt.Sprintf(printer, strings.Join(names, ", ")))
	if err := files.WriteJSON(filepath.Join(dir, "overlay.json"), map[string]any{"Replace": overlay}); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "go", "run", "-buildvcs=false", "-overlay", filepath.Join(dir, "overlay.json"), "./printed").CombinedOutput()
	got := strings.Split(strings.TrimSpace(string(output)), "\n")
	if err != nil || len(got) != len(want) {
		t.Fatalf("%v\n%.3000s", err, output)
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("program %d runs as\n%s\nand compiles to\n%s", i, want[i], got[i])
		}
	}
}

const printer = `package main

import (
	"encoding/json"
	"os"

	"github.com/throughline/throughline/scenarios"
)

func main() {
	for _, scenario := range []*scenarios.Scenario{%s} {
		t, err := scenario.Timeline()
		if err != nil {
			panic(err)
		}
		for i := range t.Steps {
			t.Steps[i].Source = ""
		}
		_ = json.NewEncoder(os.Stdout).Encode(t)
	}
}
`

func TestWhatGoWouldRefuseIsAnError(t *testing.T) {
	for want, mistake := range map[string]program.Expr{
		"b is not defined":            call((*scenarios.Script).Restart, s, ref("b")),
		"is not a *scenarios.Node":    call((*scenarios.Script).Restart, s, ref("pods")),
		"a int is not a string":       call((*scenarios.Script).Pin, s, 65),
		"does not take 1 arguments":   call((*scenarios.Script).Wait, s),
		"there is no element 2":       call((*scenarios.Script).KillPod, s, program.Index(call((*scenarios.Pods).All, ref("pods")), 2)),
		"has no field Colour":         call((*scenarios.Script).Delete, s, program.Of(timeline.ObjectRef{}).With("Colour", "red")),
		"target on node a is already": call((*scenarios.Script).Start, s),
	} {
		if _, err := then(mistake).Timeline("explore/test", ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("wanted %q, got %v", want, err)
		}
	}
}
