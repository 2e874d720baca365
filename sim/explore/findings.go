package explore

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/throughline/throughline/conformance/engine"
	"github.com/throughline/throughline/internal/files"
	"github.com/throughline/throughline/reports"
	"github.com/throughline/throughline/scenarios"
	"github.com/throughline/throughline/scenarios/timeline"
	"github.com/throughline/throughline/sim/explore/internal/program"
	"github.com/throughline/throughline/sim/explore/internal/shrink"
)

// Finding is the seeds that went wrong in one way.
type Finding struct {
	Symptom Symptom
	// Seeds are in order. The first is the one that is shrunk.
	Seeds []uint64
	// Shrunk is the result of the smallest timeline. It is nil if shrinking was off or the failure did not come again.
	Shrunk *reports.Result
	// Steps are those of that timeline, and Source is its Go file, by its path from the report's folder.
	Steps  []string
	Source string
	// Note says how shrinking went.
	Note string
}

// findings groups the seeds by their first symptom that is not known.
func (x *explorer) findings() (findings []Finding) {
	for _, seed := range slices.Sorted(maps.Keys(x.results)) {
		symptom, novel := x.known.novelty(x.results[seed])
		if !novel {
			continue
		}
		if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Symptom == symptom }); i >= 0 {
			findings[i].Seeds = append(findings[i].Seeds, seed)
		} else {
			findings = append(findings, Finding{Symptom: symptom, Seeds: []uint64{seed}})
		}
	}
	return findings
}

// shrink looks for the smallest timeline with the finding's symptom, and saves it as data and as Go.
func (x *explorer) shrink(ctx context.Context, f *Finding) error {
	seed := f.Seeds[0]
	if x.Progress != nil {
		x.Progress.Shrinking(nameOf(seed))
	}
	name, description := nameOf(seed)+"-shrunk", fmt.Sprintf("What is left of seed %d, which showed %s, keeps every promise.", seed, f.Symptom)
	run := func(t *timeline.Timeline, keep bool) (reports.Result, bool) {
		result, err := x.engine.Run(ctx, engine.Case{
			Name: name, Scenario: scenarios.FromTimeline(t), Seed: seed, Keep: func(r reports.Result) bool { return keep && f.Symptom.shownBy(r) },
		}, func(int, string) {})
		return result, err == nil && f.Symptom.shownBy(result)
	}
	shrinker := shrink.Shrinker{
		Admit: func(p program.Program) (*timeline.Timeline, error) { return x.target.Admit(p, name, description) },
		Fails: func(t *timeline.Timeline) bool {
			_, fails := run(t, false)
			return fails
		},
		Workers: x.engine.Workers(), Budget: x.ShrinkRuns,
	}
	whole, err := x.target.Generate(seed)
	if err != nil {
		return err
	}
	t, err := shrinker.Admit(whole)
	if err != nil {
		return err
	}
	if !shrinker.Fails(t) {
		f.Note = unrepeated(ctx, "It did not come again, so it depends on timing and was not shrunk.")
		return nil
	}
	before, smallest := len(t.Steps), shrinker.Shrink(whole)
	if t, err = shrinker.Admit(smallest.Program); err != nil {
		return err
	}
	result, fails := run(t, true)
	if !fails {
		f.Note = unrepeated(ctx, "Its shrunk timeline did not fail a second time, so it depends on timing.")
		return nil
	}
	f.Note = fmt.Sprintf("Shrunk from %d steps to %d in %d runs.", before, len(t.Steps), smallest.Runs)
	if !smallest.Minimal {
		f.Note += " More runs might shrink it further."
	}
	for _, step := range t.Steps {
		f.Steps = append(f.Steps, step.Text)
	}
	result.Notes, f.Shrunk = append(slices.Clip(result.Notes), f.Note), &result
	if x.Out == "" {
		return nil
	}
	source, err := smallest.Program.Source(name, description)
	if err != nil {
		return err
	}
	f.Source = path.Join("scenarios", name, "scenario.go")
	result.Files.Evidence = append(result.Files.Evidence, f.Source)
	return files.Write(filepath.Join(x.Out, filepath.FromSlash(f.Source)), source)
}

func unrepeated(ctx context.Context, note string) string {
	if ctx.Err() != nil {
		return "Shrinking was interrupted."
	}
	return note
}
